"""Scoring by dot products with item vectors, and choosing from dense scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alsolike.data.sparse import Sparse
from alsolike.kernels import top
from alsolike.kernels.executor import run, spans
from alsolike.kernels.jit import Bools, Floats, Ints
from alsolike.models.protocol import Allowed


def best_of(scores: Floats, allowed: Allowed, k: int) -> Sparse:
    """The k best allowed items by a row of scores for each row, or one for all. -inf is never chosen."""
    barred, width = allowed.barred, scores.shape[-1]
    if (k := min(k, width)) == 0:
        return Sparse.empty(len(barred), width)
    scores = np.ascontiguousarray(scores, np.float32)
    if scores.ndim == 1 and len(barred) != 1:
        anyone = Allowed(allowed.items, Sparse.empty(1, width))
        head = best_of(scores, anyone, k + int(barred.lengths.max(initial=0)))
        return Sparse(*top.first_free(head.columns, head.values, k, allowed.items, *barred.arrays[:2]), width)
    heaps, items = top.vacant(len(barred), k), np.arange(width, dtype=np.int32)
    top.offer_tile(heaps, scores.reshape(-1, width), items, allowed.items, *barred.arrays[:2])
    return Sparse(*top.ranked(heaps), width)


@dataclass(frozen=True)
class ItemFactors:
    """score(user, item) = user · vectors[item]. A vector of zeros, on either side, stands for no evidence."""

    vectors: Floats

    def best(self, users: Floats, allowed: Allowed, k: int) -> Sparse:
        return _best(users, self.vectors, allowed.items & self._known, allowed.barred, k)

    def at(self, users: Floats, items: Sparse) -> Floats:
        return top.dots_at(users, self.vectors, items.offsets, items.columns)

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        """By cosine."""
        return self._directions.best(self._directions.vectors[items], allowed, k)

    def fits(self, items: int) -> bool:
        return self.vectors.ndim == 2 and len(self.vectors) == items and self.vectors.dtype == np.float32

    @cached_property
    def _known(self) -> Bools:
        return np.asarray(self.vectors.any(axis=1))

    @cached_property
    def _directions(self) -> "ItemFactors":
        norms = np.linalg.norm(self.vectors, axis=1, keepdims=True)
        return ItemFactors(self.vectors / np.where(norms > 0, norms, 1))


def _best(users: Floats, vectors: Floats, free: Bools, barred: Sparse, k: int) -> Sparse:
    width = len(vectors)
    if (k := min(k, width)) == 0:
        return Sparse.empty(len(users), width)

    def block(span: tuple[int, int]) -> Sparse:
        rows, bars = users[span[0] : span[1]], barred.span(*span)
        heaps = top.vacant(len(rows), k)
        for start, stop in spans(width, 2**19 // max(len(rows), 1)):
            items = np.arange(start, stop, dtype=np.int32)
            top.offer_tile(heaps, rows @ vectors[start:stop].T, items, free, bars.offsets, bars.columns)
        heaps[~rows.any(axis=1)] = top.VACANT
        return Sparse(*top.ranked(heaps), width)

    return Sparse.stack(run(block, spans(len(users), 128)))
