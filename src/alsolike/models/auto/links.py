"""Ways in which one item leads to another. Each is a sparse item-by-item matrix."""

from collections.abc import Callable
from operator import call

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import run
from alsolike.kernels.jit import Floats, Ints, Longs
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


def find_links(data: Dataset) -> dict[str, Sparse]:
    """By `LINKS`, empty where the data has none. A typical item's strongest link of each kind is 1."""
    log, likes, items = data.histories, data.tastes.likes, len(data.catalog)
    walked, worth = walk(likes, likes), faded(data, SLOW)
    timed = data.period[1] > data.period[0]
    room = 1 if timed else 2  # without times there are far fewer regressions to solve
    jobs: dict[str, Callable[[], Sparse]] = {"regression": lambda: regression(likes, walked, room)}
    if timed:
        jobs["fresh"] = lambda: regression(grouped(data, log.rows, worth), walked)
        jobs["ahead"] = lambda: walk(likes, grouped(data, log.rows, faded(data, FAST)))
    if log.basket.max(initial=-1) >= 0:
        basket = np.unique(log.rows.astype(np.int64) << 32 | log.basket + 1, return_inverse=True)[1]
        jobs["together"] = lambda: regression(grouped(data, basket, worth * (log.basket >= 0)), walked)
    if log.step.any():
        steps, before = _steps(data, worth)
        jobs["next"] = lambda: sequence(before, steps, steps)
        jobs["previous"] = lambda: sequence(steps, before, steps)
    if data.features.columns:
        vectors = data.features.matrix
        jobs["content"] = lambda: top_products(vectors, vectors.transposed(), K, diagonal=False)
    jobs |= {"hop": lambda: twice(walked), "walk": lambda: walked}
    # A small catalogue is solved in one block, so its jobs go side by side; a large one's blocks do.
    small = np.count_nonzero(likes.column_counts()) <= ONE_BLOCK
    found = dict(
        zip(jobs, run(call, list(jobs.values())) if small else map(call, jobs.values()), strict=True)
    )
    return {name: _scaled(found[name]) if name in found else Sparse.empty(items, items) for name in LINKS}


def regression(likes: Sparse, related: Sparse, room: int = 1) -> Sparse:
    """EASE in which long rows count for less and popular items are penalised more."""
    by_item = likes.with_values(likes.values / likes.lengths[likes.rows] ** 0.25).transposed()
    mass = by_item.with_values(by_item.values**2).row_sums()
    return regress(
        by_item, 3 * mass + 1.5 * mass.sum() / max(np.count_nonzero(mass), 1), related, 2 * K, room
    )


def walk(there: Sparse, back: Sparse) -> Sparse:
    """RP3β: the chance of stepping from an item to a row with it and on to another, over popularity^β."""
    onward = back.with_values(back.values / np.maximum(back.row_sums(), 1)[back.rows])
    norms = np.maximum(there.column_sums(), 1) ** 0.8, np.maximum(back.column_sums(), 1) ** 0.3
    return top_products(there.transposed(), onward, K, diagonal=False, norms=norms)


def twice(links: Sparse) -> Sparse:
    """Two steps along the strongest links, which reaches items that share no user."""
    near = links.where(links.places < 30)
    near = near.with_values(near.values / near.row_sums()[near.rows])
    return top_products(near, near, K, diagonal=False)


def sequence(sources: Sparse, targets: Sparse, steps: Sparse) -> Sparse:
    """How often a source and a target meet at a step, with popular items damped."""
    degree = steps.column_sums() + 1
    return top_products(sources.transposed(), targets, K, diagonal=False, norms=(degree**0.7, degree**0.2))


def faded(data: Dataset, halvings: float) -> Floats:
    """What each event counts for, halved that many times on the way from the last back to the first."""
    first, last = data.period
    if not last > first:
        return data.tastes.counted
    age = (last - np.fmax(data.histories.time, first)) / (last - first)
    return data.tastes.counted * np.exp2(-halvings * age).astype(np.float32)


def grouped(data: Dataset, row: Ints | Longs, worth: Floats) -> Sparse:
    """Events summed into the given rows. Above 1, a sum grows only as log₂(1 + sum)."""
    from scipy.sparse import csr_array

    keep, shape = worth > 0, (int(row.max()) + 1, len(data.catalog))
    summed = Sparse.from_scipy(csr_array((worth[keep], (row[keep], data.histories.item[keep])), shape))
    return summed.with_values(np.minimum(summed.values, np.log2(1 + summed.values)))


def step_numbers(data: Dataset) -> Ints:
    """For each event, its step, counted through all the histories."""
    log = data.histories
    begins = (np.diff(log.rows, prepend=-1) != 0) | (np.diff(log.step, prepend=-1) != 0)
    return np.cumsum(begins, dtype=np.int32) - 1


def _steps(data: Dataset, worth: Floats) -> tuple[Sparse, Sparse]:
    """A row for each step of each history: its items, and the items of the steps just before it."""
    from scipy.sparse import diags_array

    steps = grouped(data, step := step_numbers(data), worth)
    steps = steps.with_values(np.sqrt(steps.values / steps.lengths[steps.rows]))  # large steps count for less
    owner = data.histories.rows[np.diff(step, prepend=-1) != 0]
    lags = range(1, min(REACH + 1, len(owner)))
    bands = [(owner[lag:] == owner[:-lag]) / np.float32(lag) for lag in lags]
    earlier = diags_array(bands, offsets=[-lag for lag in lags]).tocsr()
    return steps, Sparse.from_scipy(earlier @ steps.to_scipy())


def _scaled(links: Sparse) -> Sparse:
    strongest = np.abs(links.values[links.offsets[:-1][links.lengths > 0]])
    return links.with_values(links.values / np.median(strongest)) if len(strongest) else links
