"""Each item's nearest by content, at a cost that grows only as the catalogue does.

Comparing all items that share a term costs the square of the catalogue, since some terms are on most of them.
So a large catalogue is put in an order that keeps like items together, and a term counts only between
items that are near each other among its own holders. A rare term thus counts in full.
"""

import numpy as np

from alsolike.data.sparse import Sparse, pair_keys, starts_of
from alsolike.kernels.executor import run, spans
from alsolike.kernels.jit import Ints
from alsolike.models.weights import top_products

EXACT = 4e9  # products of two weights, up to which all are counted
BLOCK, MARGIN = 256, 256  # items that are matched together; a term's holders that count on each side of them


def lookalikes(vectors: Sparse, k: int) -> Sparse:
    """The k largest cosines in each row, from items by terms at unit length."""
    if np.square(vectors.column_counts(), dtype=np.float64).sum() <= EXACT:
        return top_products(vectors, vectors.transposed(), k, diagonal=False)
    order = _like_with_like(vectors)
    placed = vectors.take(order)
    holders = placed.transposed()
    keys = pair_keys(holders.rows, holders.columns)

    def block(span: tuple[int, int]) -> Sparse:
        own = placed.span(*span)
        terms, term = np.unique(own.columns.astype(np.int64), return_inverse=True)
        start = np.maximum(keys.searchsorted(pair_keys(terms, span[0])) - MARGIN, holders.offsets[terms])
        stop = np.minimum(keys.searchsorted(pair_keys(terms, span[1])) + MARGIN, holders.offsets[terms + 1])
        offsets = starts_of(stop - start)
        entries = np.arange(offsets[-1]) + (start - offsets[:-1]).repeat(stop - start)
        # Numbered among those that the block meets, the sums stay in cache.
        met, place = np.unique(
            np.append(holders.columns[entries], np.arange(*span)).astype(np.int32), return_inverse=True
        )
        near = Sparse(offsets, place[: len(entries)].astype(np.int32), holders.values[entries], len(met))
        own = Sparse(own.offsets, term.astype(np.int32), own.values, len(terms))
        best = top_products(own, near, k, diagonal=False, first=int(met.searchsorted(span[0])))
        return Sparse(best.offsets, order[met[best.columns]], best.values, len(vectors))

    return Sparse.stack(run(block, spans(len(vectors), BLOCK))).take(order.argsort().astype(np.int32))


def _like_with_like(vectors: Sparse) -> Ints:
    """Split again and again along the direction in which the items differ most."""
    from scipy.sparse import csr_array

    def arranged(items: Ints, rows: "csr_array[np.float32]") -> Ints:
        if len(items) <= BLOCK:
            return items
        level = np.random.default_rng(0).standard_normal(len(items), np.float32)
        for _ in range(4):
            level = rows @ (rows.T @ (level - level.mean()))
            level /= np.abs(level).max() + np.float32(1e-30)
        ranked, size = level.argsort(kind="stable"), len(items)
        # The cut that parts the two sides' means the most, which seldom runs through a cluster.
        sums, counts = (level[ranked] - level.mean()).cumsum(dtype=np.float64), np.arange(1.0, size + 1)
        middle = slice(size // 8, size - size // 8)
        cut = middle.start + 1 + (sums[middle] ** 2 / (counts * (size - counts))[middle]).argmax()
        halves = np.split(ranked, [cut])
        return np.concatenate(run(lambda half: arranged(items[half], rows[half]), halves))

    return arranged(np.arange(len(vectors), dtype=np.int32), vectors.to_scipy())
