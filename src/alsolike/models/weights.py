"""Scoring by sparse weights from sources to items, and finding such weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from alsolike.data.sparse import Sparse
from alsolike.kernels import top
from alsolike.kernels.executor import run, spans
from alsolike.kernels.jit import Doubles, Floats, Ints, Longs
from alsolike.models.protocol import Allowed

Norms = tuple[Floats | Doubles, Floats | Doubles]  # of the rows, and of the columns

BLOCK = 512  # rows
KEYS = 2**17  # a block has fewer rows where k would make it hold more entries than this
NO_NORMS = np.empty(0, np.float32)


@dataclass(frozen=True)
class ItemWeights:
    """score(row, item) = Σ profile[row, source] · matrix[source, item].

    A source is whatever a profile is made of: an item, a feature or another user.
    """

    matrix: Sparse

    def best(self, profiles: Sparse, allowed: Allowed, k: int) -> Sparse:
        """Only positive scores count as evidence."""
        return _best_products(profiles, self.matrix, allowed, k)

    def at(self, profiles: Sparse, items: Sparse) -> Floats:
        if len(profiles) > BLOCK:
            parts = spans(len(profiles), BLOCK)
            return np.concatenate(run(lambda span: self.at(profiles.span(*span), items.span(*span)), parts))
        matrix = self.matrix
        return top.products_at(profiles.arrays, matrix.arrays, matrix.width, items.offsets, items.columns)

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        """The best of each item's own row."""
        return self.best(Sparse.singles(items, len(self.matrix)), allowed, k)

    def fits(self, items: int, sources: int | None = None) -> bool:
        """The sources are the items themselves, unless their number is given."""
        return self.matrix.fits(items if sources is None else sources, items)


def top_products(
    left: Sparse,
    right: Sparse,
    k: int,
    *,
    diagonal: bool = True,
    norms: Norms | None = None,
    shrink: float = 0,
    first: int = 0,
) -> Sparse:
    """The k largest positive entries in each row of left @ right, which is never held whole.

    With `norms`, each is first divided by row_norm · column_norm + shrink.
    The diagonal starts in column `first`.
    """
    rows, width = len(left), right.width
    own = np.arange(first, first + rows, dtype=np.int32)
    barred = Sparse.empty(rows, width) if diagonal else Sparse.singles(own, width).where(own < width)
    return _best_products(left, right, Allowed(np.ones(width, bool), barred), k, norms, shrink)


def top_cosines(
    left: Sparse, right: Sparse, k: int, shrink: float, norms: Norms | None = None, sizes: Longs | None = None
) -> Sparse:
    """For each row of `left`, its k largest cosines with columns of `right`, negative ones included.

    A cosine over n shared entries is shrunk by n / (n + shrink). Without `norms` only the shared entries
    count, and there must be two. Given the `sizes` of the columns, one with no other entries is left out.
    """
    by_row, by_column = _floats(norms)
    whole = np.zeros(right.width, np.int64) if sizes is None else sizes

    def fill(best: Longs, start: int, stop: int) -> None:
        scale = by_row[start:stop], by_column, np.float32(shrink)
        top.among_cosines(best, left.span(start, stop).arrays, right.arrays, whole, scale)

    return _choose(fill, len(left), right.width, k)


def best_entries(items: Sparse, k: int) -> Sparse:
    """Each row's k best entries. -inf and NaN are never chosen."""

    def fill(best: Longs, start: int, stop: int) -> None:
        top.among_entries(best, items.offsets[start : stop + 1], items.columns, items.values)

    return _choose(fill, len(items), items.width, min(k, len(items.columns)), block=KEYS)


def _best_products(
    left: Sparse, right: Sparse, allowed: Allowed, k: int, norms: Norms | None = None, shrink: float = 0
) -> Sparse:
    by_row, by_column = _floats(norms)

    def fill(best: Longs, start: int, stop: int) -> None:
        rules = allowed.items, allowed.barred.offsets[start : stop + 1], allowed.barred.columns
        rows = left.offsets[start : stop + 1], left.columns, left.values
        scale = by_row[start:stop], by_column, np.float32(shrink)
        top.among_products(best, rows, right.arrays, *rules, scale)

    return _choose(fill, len(left), right.width, k)


def _choose(
    fill: Callable[[Longs, int, int], None], rows: int, width: int, k: int, block: int = BLOCK
) -> Sparse:
    """The k best of each row, given a way to `fill` the table of one block of rows."""
    if (k := min(k, width)) == 0:
        return Sparse.empty(rows, width)

    def choose(span: tuple[int, int]) -> Sparse:
        best = top.vacant(span[1] - span[0], k)
        fill(best, *span)
        return Sparse(*top.ranked(best), width)

    return Sparse.stack(run(choose, spans(rows, min(block, 1 + KEYS // k))))


def _floats(norms: Norms | None) -> tuple[Floats, Floats]:
    if norms is None:
        return NO_NORMS, NO_NORMS
    return np.asarray(norms[0], np.float32), np.asarray(norms[1], np.float32)
