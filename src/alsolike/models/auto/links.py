"""Ways in which one item leads to another. Each is a sparse item-by-item matrix."""

from collections.abc import Callable
from operator import call

import numpy as np

from alsolike.data.dataset import Dataset, piecewise
from alsolike.data.pieces import Piece
from alsolike.data.sparse import Sparse, pair_keys, starts_of
from alsolike.kernels.executor import balanced_spans, run, spans
from alsolike.kernels.jit import Bytes
from alsolike.models.auto.lookalikes import lookalikes
from alsolike.models.auto.regression import ONE_BLOCK, regress
from alsolike.models.weights import top_products

LINKS = (
    "regression",  # EASE on whole histories
    "fresh",  # the same, with old events faded
    "together",  # the same, on orders and visits
    "walk",  # from an item to its users, and on to their other items
    "ahead",  # the same, on to what they chose recently
    "hop",  # two walks in a row
    "next",  # what comes soon after it
    "previous",  # what comes just before it
    "content",  # what is described alike
)
K = 100  # links from each item
REACH = 6  # steps over which one item can lead to another
SLOW, FAST = 4, 16  # halvings of an event's worth over the length of the data
CROWDED = 5_000  # items in a row beyond which it links none: it would cost their square, and say little


def find_links(data: Dataset) -> Sparse:
    """For each item in turn, a row for each of `LINKS`. A typical item's strongest link of each kind is 1."""
    log, likes, items = data.histories, data.tastes.likes, len(data.catalog)
    walked, timed = walk(likes, likes), data.period[1] > data.period[0]
    room = 1 if timed else 2  # without times there are far fewer regressions to solve
    jobs: dict[str, Callable[[], Sparse]] = {"regression": lambda: regression(likes, walked, room)}
    if timed:
        jobs["fresh"] = lambda: regression(faded_likes(data, SLOW), walked)
        jobs["ahead"] = lambda: walk(likes, faded_likes(data, FAST))
    if log.basket.max(initial=-1) >= 0:
        jobs["together"] = lambda: regression(Sparse.stack(piecewise(data, _baskets)), walked)
    if data.features.columns:
        jobs["content"] = lambda: lookalikes(data.features.matrix, K)
    jobs |= {"hop": lambda: twice(walked), "walk": lambda: walked}
    # A small catalogue is solved in one block, so its jobs go side by side; a large one's blocks do.
    small = np.count_nonzero(likes.column_counts()) <= ONE_BLOCK
    found = dict(
        zip(jobs, run(call, list(jobs.values())) if small else map(call, jobs.values()), strict=True)
    )
    if log.step.any():
        found["next"], found["previous"] = sequences(data)
    kinds = [_scaled(found.pop(name, Sparse.empty(items, items))) for name in LINKS]

    def interleaved(span: tuple[int, int]) -> Sparse:
        rows = Sparse.stack([kind.span(*span) for kind in kinds])
        return rows.take(np.arange(len(rows), dtype=np.int32).reshape(len(kinds), -1).T.ravel())

    parts = run(interleaved, spans(items, 1024))
    kinds.clear()
    return Sparse.stack(parts)


def regression(likes: Sparse, related: Sparse, room: int = 1) -> Sparse:
    """EASE in which long rows count for less and popular items are penalised more."""
    by_item = _uncrowded(likes.divided(likes.lengths**0.25)).transposed()
    mass = by_item.with_values(by_item.values**2).row_sums()
    return regress(
        by_item, 3 * mass + 1.5 * mass.sum() / max(np.count_nonzero(mass), 1), related, 2 * K, room
    )


def walk(there: Sparse, back: Sparse) -> Sparse:
    """RP3β: the chance of stepping from an item to a row with it and on to another, over popularity^β."""
    norms = np.maximum(there.column_sums(), 1) ** 0.8, np.maximum(back.column_sums(), 1) ** 0.3
    onward = _uncrowded(back.divided(np.maximum(back.row_sums(), 1)))
    return top_products(there.transposed(), onward, K, diagonal=False, norms=norms)


def twice(links: Sparse) -> Sparse:
    """Two steps along the strongest links, which reaches items that share no user."""
    near = links.head(30)
    near = near.divided(near.row_sums())
    return top_products(near, near, K, diagonal=False)


def sequences(data: Dataset) -> tuple[Sparse, Sparse]:
    """What follows each item, and what precedes it: Σ 1 / the steps between, with popular items damped."""
    parts, *room = zip(*piecewise(data, _steps), strict=True)
    steps = Sparse.stack(parts)
    del parts
    by_item, degree = steps.transposed(), steps.column_sums() + 1
    damping, lags = degree**0.2, np.arange(1, REACH + 1, dtype=np.int32)

    def links(reach: Bytes, direction: int) -> Sparse:
        def block(span: tuple[int, int]) -> Sparse:
            met = by_item.span(*span)
            within = lags <= reach[met.columns, None]
            offsets = starts_of(reach[met.columns])[met.offsets]
            near = (met.columns[:, None] + direction * lags)[within]
            weight = np.divide(met.values[:, None], lags, dtype=np.float32)[within]
            norms = degree[slice(*span)] ** 0.7, damping
            left = Sparse(offsets, near, weight, len(steps))
            return top_products(left, steps, K, diagonal=False, norms=norms, first=span[0])

        return Sparse.stack(run(block, balanced_spans(by_item.offsets, 1 << 17)))

    return links(np.concatenate(room[0]), 1), links(np.concatenate(room[1]), -1)


def faded_likes(data: Dataset, halvings: float) -> Sparse:
    """A row for each history, in which old events count for less."""
    return Sparse.stack(piecewise(data, lambda piece: piece.grouped(piece.rows, piece.faded(halvings))))


def _steps(piece: Piece) -> tuple[Sparse, Bytes, Bytes]:
    """A row for each step of each history; and how many of its own steps are in reach, after and before."""
    steps = piece.grouped(piece.steps, piece.faded(SLOW))
    steps = steps.with_values(np.sqrt(steps.divided(steps.lengths).values))  # large steps count for less
    owner = piece.rows[np.diff(piece.steps, prepend=-1) != 0]
    counts = np.bincount(owner)
    after = counts.cumsum()[owner] - np.arange(len(owner)) - 1
    ahead, behind = (np.minimum(n, REACH).astype(np.uint8) for n in (after, counts[owner] - after - 1))
    return _uncrowded(steps), ahead, behind


def _baskets(piece: Piece) -> Sparse:
    """A row for each order and visit."""
    basket = np.unique(pair_keys(piece.rows, piece.log.basket + 1), return_inverse=True)[1]
    return piece.grouped(basket, piece.faded(SLOW) * (piece.log.basket >= 0))


def _uncrowded(rows: Sparse) -> Sparse:
    crowded = rows.lengths > CROWDED
    return rows.where(~crowded.repeat(rows.lengths)) if crowded.any() else rows


def _scaled(links: Sparse) -> Sparse:
    strongest = np.abs(links.values[links.offsets[:-1][links.lengths > 0]])
    return links.with_values(links.values / np.median(strongest)) if len(strongest) else links
