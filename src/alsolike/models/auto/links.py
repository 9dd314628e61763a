"""Ways in which one item leads to another. Each is a sparse item-by-item matrix."""

from collections.abc import Callable

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import run
from alsolike.kernels.jit import Floats, Ints
from alsolike.models.auto.regression import ONE_BLOCK, regress
from alsolike.models.weights import top_products

LINKS = ("regression", "fresh", "together", "walk", "next", "previous", "content", "codes")
K = 100  # links from each item
REACH = 6  # steps over which one item can lead to another


def find_links(data: Dataset) -> tuple[Sparse, ...]:
    """In the order of `LINKS`, empty where the data has none. A typical item's strongest link is 1."""
    log, likes, items = data.histories, data.tastes.likes, len(data.catalog)
    first, last = data.period
    worth, walked = data.tastes.counted, walk(likes)
    jobs: dict[str, Callable[[], Sparse]] = {"regression": lambda: regression(likes, walked)}
    if last > first:
        worth = worth * np.exp2(4 * (np.fmax(log.time, first) - last) / (last - first)).astype(np.float32)
        jobs["fresh"] = lambda: regression(_grouped(data, log.rows, worth), walked)
    if log.basket.max(initial=-1) >= 0:
        basket = np.unique(log.rows.astype(np.int64) << 32 | log.basket + 1, return_inverse=True)[1]
        baskets = _grouped(data, basket.astype(np.int32), worth * (log.basket >= 0))
        jobs["together"] = lambda: regression(baskets, walked)
    if log.step.any():
        steps, before = _steps(data, worth)
        jobs["next"] = lambda: sequence(before, steps, steps)
        jobs["previous"] = lambda: sequence(steps, before, steps)
    if data.features.columns:
        vectors = data.features.matrix
        jobs["content"] = lambda: top_products(vectors, vectors.transposed(), K, diagonal=False)
    # A small catalogue is solved in one block, so its jobs go side by side; a large one's blocks do.
    small = np.count_nonzero(likes.column_counts()) <= ONE_BLOCK
    done = (
        run(lambda job: job(), [*jobs.values(), lambda: walked])
        if small
        else [job() for job in jobs.values()]
    )
    links = dict(zip(jobs, done, strict=False)) | {"walk": walked, "codes": codes(items)}
    return tuple(_scaled(links[name]) if name in links else Sparse.empty(items, items) for name in LINKS)


def walk(likes: Sparse) -> Sparse:
    """RP3β: the chance of stepping from an item to one of its users and on to another, over popularity^β."""
    by_item = likes.transposed()
    onward = likes.with_values(likes.values / likes.row_sums()[likes.rows])
    degree = np.maximum(by_item.row_sums(), 1)
    return top_products(by_item, onward, K, diagonal=False, norms=(degree**0.8, degree**0.3))


def regression(likes: Sparse, related: Sparse) -> Sparse:
    """EASE in which long rows count for less and popular items are penalised more."""
    by_item = likes.with_values(likes.values / likes.lengths[likes.rows] ** 0.25).transposed()
    mass = by_item.with_values(by_item.values**2).row_sums()
    return regress(by_item, 3 * mass + 1.5 * mass.sum() / max(np.count_nonzero(mass), 1), related, 2 * K)


def sequence(sources: Sparse, targets: Sparse, steps: Sparse) -> Sparse:
    """How often a source and a target meet at a step, with popular items damped."""
    degree = steps.column_sums() + 1
    return top_products(sources.transposed(), targets, K, diagonal=False, norms=(degree**0.7, degree**0.2))


def codes(items: int) -> Sparse:
    """Neighbours in the order of ids: shops tend to number a range of products in one run."""
    gaps = np.array([gap for size in range(1, 13) for gap in (-size, size)], np.int32)
    targets = (np.arange(items, dtype=np.int32)[:, None] + gaps).ravel()
    weights = np.tile(np.abs(gaps).astype(np.float32) ** -0.7, items)
    return Sparse(np.arange(items + 1) * len(gaps), targets, weights, items).where(
        (targets >= 0) & (targets < items)
    )


def _steps(data: Dataset, worth: Floats) -> tuple[Sparse, Sparse]:
    """A row for each step of each history: its items, and the items of the steps just before it."""
    from scipy.sparse import diags_array

    rows = data.histories.rows
    begins = (np.diff(rows, prepend=-1) != 0) | (np.diff(data.histories.step, prepend=-1) != 0)
    steps = _grouped(data, np.cumsum(begins, dtype=np.int32) - 1, worth)
    steps = steps.with_values(np.sqrt(steps.values / steps.lengths[steps.rows]))  # large steps count for less
    owner = rows[begins]
    lags = range(1, min(REACH + 1, len(owner)))
    bands = [(owner[lag:] == owner[:-lag]) / np.float32(lag) for lag in lags]
    earlier = diags_array(bands, offsets=[-lag for lag in lags]).tocsr()
    return steps, Sparse.from_scipy(earlier @ steps.to_scipy())


def _grouped(data: Dataset, row: Ints, worth: Floats) -> Sparse:
    """Events summed into the given rows. Above 1, a sum grows only as log₂(1 + sum)."""
    from scipy.sparse import csr_array

    keep, shape = worth > 0, (int(row.max()) + 1, len(data.catalog))
    summed = Sparse.from_scipy(csr_array((worth[keep], (row[keep], data.histories.item[keep])), shape))
    return summed.with_values(np.minimum(summed.values, np.log2(1 + summed.values)))


def _scaled(links: Sparse) -> Sparse:
    strongest = np.abs(links.values[links.offsets[:-1][links.lengths > 0]])
    return links.with_values(links.values / np.median(strongest)) if len(strongest) else links
