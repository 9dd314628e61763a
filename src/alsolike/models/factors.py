"""Scoring by dot products with item vectors, and choosing from dense scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alsolike.data.sparse import Sparse
from alsolike.kernels import top
from alsolike.kernels.executor import run, spans
from alsolike.kernels.jit import Floats, Ints
from alsolike.models.protocol import Allowed

BLOCK = 256  # rows
TILE = 2**17  # scores held at once, which stay in cache
SLACK = 1.001  # keeps a bound above the rounding error of a dot product


def best_of(scores: Floats, allowed: Allowed, k: int) -> Sparse:
    """The k best allowed items by a row of scores for each row, or one for all. -inf is never chosen."""
    barred, width = allowed.barred, scores.shape[-1]
    if (k := min(k, width)) == 0:
        return Sparse.empty(len(barred), width)
    if scores.ndim == 1 and len(barred) != 1:
        anyone = Allowed(allowed.items, Sparse.empty(1, width))
        return first_of(best_of(scores, anyone, k + int(barred.lengths.max(initial=0))), allowed, k)
    best, tile = top.vacant(len(barred), k), np.ascontiguousarray(scores, np.float32).reshape(-1, width)
    rows, items = np.arange(len(barred), dtype=np.int32), np.arange(width, dtype=np.int32)
    top.among_tile(best, rows, tile, items, allowed.items, barred.offsets, barred.columns)
    return Sparse(*top.ranked(best), width)


def first_of(ranking: Sparse, allowed: Allowed, k: int) -> Sparse:
    """For each row, the first k allowed items of one ranked row. Reads no further down it than it must."""
    barred, k = allowed.barred, min(k, len(ranking.columns))
    chosen = top.first_free(ranking.columns, ranking.values, k, allowed.items, barred.offsets, barred.columns)
    return Sparse(*chosen, ranking.width)


@dataclass(frozen=True)
class ItemFactors:
    """score(user, item) = user · vectors[item]. A vector of zeros, on either side, stands for no evidence."""

    vectors: Floats

    def best(self, users: Floats, allowed: Allowed, k: int) -> Sparse:
        """Exact, though it seldom scores every item.

        No score exceeds ‖user‖ · ‖item‖. Items are tried longest first, and a user is done once that bound
        falls below their k-th score.
        """
        items, norms, vectors = self._longest_first
        if (k := min(k, len(items))) == 0:
            return Sparse.empty(len(users), len(self.vectors))

        def block(span: tuple[int, int]) -> Sparse:
            some, barred = users[span[0] : span[1]], allowed.barred.span(*span)
            best, reach, stop = top.vacant(len(some), k), SLACK * _norms(some), 0
            rows = reach.nonzero()[0].astype(np.int32)
            while len(rows):
                start, stop = stop, stop + min(TILE // len(rows), max(stop, 4096))
                tile = some.take(rows, axis=0) @ vectors[start:stop].T, items[start:stop]
                floors = top.among_tile(best, rows, *tile, allowed.items, barred.offsets, barred.columns)
                if stop >= len(items):
                    break
                rows = rows[reach[rows] * norms[stop] >= floors]
            return Sparse(*top.ranked(best), len(self.vectors))

        return Sparse.stack(run(block, spans(len(users), BLOCK)))

    def at(self, users: Floats, items: Sparse) -> Floats:
        return top.dots_at(users, self.vectors, items.offsets, items.columns)

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        """By cosine."""
        return self._directions.best(self._directions.vectors[items], allowed, k)

    def fits(self, items: int) -> bool:
        return self.vectors.ndim == 2 and len(self.vectors) == items and self.vectors.dtype == np.float32

    @cached_property
    def _longest_first(self) -> tuple[Ints, Floats, Floats]:
        norms = _norms(self.vectors)
        items = np.argsort(-norms, kind="stable")[: np.count_nonzero(norms)].astype(np.int32)
        return items, norms[items], self.vectors.take(items, axis=0)

    @cached_property
    def _directions(self) -> "ItemFactors":
        norms = _norms(self.vectors)
        return ItemFactors(self.vectors / norms.clip(top.TINY)[:, None])


def _norms(vectors: Floats) -> Floats:
    norms: Floats = np.sqrt(np.vecdot(vectors, vectors))
    return norms
