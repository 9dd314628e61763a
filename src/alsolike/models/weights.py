"""Scoring by sparse weights from sources to items, and finding such weights."""

from dataclasses import dataclass

import numpy as np

from alsolike.data.sparse import Sparse
from alsolike.kernels import top
from alsolike.kernels.executor import run, spans
from alsolike.kernels.jit import Doubles, Floats, Ints
from alsolike.models.protocol import Allowed

BLOCK = 512  # rows
KEYS = 2**20  # a block has fewer rows where k would make it hold more than this
UNSCALED = np.empty(0, np.float32)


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
    norms: tuple[Floats | Doubles, Floats | Doubles] | None = None,
    shrink: float = 0,
) -> Sparse:
    """The k largest positive entries in each row of left @ right, which is never held whole.

    With `norms`, of the rows and of the columns, each is first divided by row_norm · column_norm + shrink.
    """
    rows, width = len(left), right.width
    own = np.arange(rows, dtype=np.int32)
    barred = Sparse.empty(rows, width) if diagonal else Sparse.singles(own, width).where(own < width)
    by_row, by_column = (side.astype(np.float32) for side in norms or (UNSCALED, UNSCALED))
    return _best_products(left, right, Allowed(np.ones(width, bool), barred), k, by_row, by_column, shrink)


def best_entries(items: Sparse, k: int) -> Sparse:
    """Each row's k best entries. -inf and NaN are never chosen."""
    if (k := min(k, int(items.lengths.max(initial=0)))) == 0:
        return Sparse.empty(len(items), items.width)
    best = top.vacant(len(items), k)
    top.among_entries(best, *items.arrays)
    return Sparse(*top.ranked(best), items.width)


def _best_products(
    left: Sparse,
    right: Sparse,
    allowed: Allowed,
    k: int,
    by_row: Floats = UNSCALED,
    by_column: Floats = UNSCALED,
    shrink: float = 0,
) -> Sparse:
    if (k := min(k, right.width)) == 0:
        return Sparse.empty(len(left), right.width)

    def block(span: tuple[int, int]) -> Sparse:
        rows, barred = left.span(*span), allowed.barred.span(*span)
        best, scale = top.vacant(len(rows), k), (by_row[span[0] : span[1]], by_column, np.float32(shrink))
        top.among_products(best, rows.arrays, right.arrays, allowed.items, *barred.arrays[:2], *scale)
        return Sparse(*top.ranked(best), right.width)

    return Sparse.stack(run(block, spans(len(left), min(BLOCK, 1 + KEYS // k))))
