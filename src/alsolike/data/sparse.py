"""Rows of (column, value) entries: a matrix, a set of items per user, or ranked lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from alsolike.kernels import rows as kernels
from alsolike.kernels.executor import balanced_spans, spans
from alsolike.kernels.jit import Bools, Doubles, Floats, Ints, Longs

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BLOCK = 1 << 18  # entries summed at a time, since NumPy first widens them all to 64 bits


def starts_of(sizes: Sequence[int] | NDArray[np.integer[Any]]) -> Longs:
    """Where each of some runs begins, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=starts[1:])
    return starts


def pair_keys(rows: NDArray[np.integer[Any]], columns: NDArray[np.integer[Any]] | int) -> Longs:
    """One number for each pair, which sorts by row and then by column. Neither may be negative."""
    return rows.astype(np.int64) << 32 | columns


def offsets_fit(offsets: Longs, entries: int) -> bool:
    """Whether `offsets` cut exactly that many entries into rows."""
    ends_match = offsets.ndim == 1 and len(offsets) > 0 and offsets[0] == 0 and offsets[-1] == entries
    return bool(ends_match and (np.diff(offsets) >= 0).all())


def within(numbers: Ints, limit: int) -> bool:
    """Whether every number can index an array of `limit` elements."""
    return bool(numbers.size == 0 or (numbers.min() >= 0 and numbers.max() < limit))


@dataclass(frozen=True)
class Sparse:
    """Compressed rows. Zero is a real value, and a row keeps its entries in the order given."""

    offsets: Longs
    columns: Ints
    values: Floats
    width: int

    @classmethod
    def empty(cls, rows: int, width: int) -> "Sparse":
        return cls(np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32), width)

    @classmethod
    def of(cls, row: Ints, column: Ints, value: Floats, shape: tuple[int, int]) -> "Sparse":
        """From entries in any order."""
        offsets, entries = kernels.group(row, shape[0])
        return cls(offsets, column[entries], value[entries], shape[1])

    @classmethod
    def singles(cls, columns: Ints, width: int) -> "Sparse":
        """A row for each of `columns`, with a 1 there."""
        return cls(np.arange(len(columns) + 1), columns, np.ones(len(columns), np.float32), width)

    @classmethod
    def from_scipy(cls, matrix: "csr_array[np.float32]") -> "Sparse":
        offsets, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        return cls(offsets, columns, matrix.data.astype(np.float32), matrix.shape[1])

    @classmethod
    def stack(cls, parts: Sequence["Sparse"]) -> "Sparse":
        """One part below the other."""
        if len(parts) == 1:
            return parts[0]
        offsets = starts_of(np.concatenate([part.lengths for part in parts]))
        columns = np.concatenate([part.columns for part in parts])
        return cls(offsets, columns, np.concatenate([part.values for part in parts]), parts[0].width)

    @classmethod
    def unite(cls, parts: Sequence["Sparse"]) -> "Sparse":
        """Each row's distinct columns in any of the parts, in the order met, with zeros for values."""
        offsets, columns = np.array([part.offsets for part in parts]), [part.columns for part in parts]
        offsets, united = kernels.unite(offsets, np.concatenate(columns), parts[0].width)
        return cls(offsets, united, np.zeros(len(united), np.float32), parts[0].width)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def arrays(self) -> tuple[Longs, Ints, Floats]:
        """As a kernel takes them."""
        return self.offsets, self.columns, self.values

    @property
    def lengths(self) -> Longs:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def rows(self) -> Ints:
        """The row of each entry."""
        return np.arange(len(self), dtype=np.int32).repeat(self.lengths)

    @property
    def places(self) -> Longs:
        """The place of each entry in its row, from 0."""
        return np.arange(len(self.columns)) - self.offsets[:-1].repeat(self.lengths)

    def row_sums(self) -> Doubles:
        if len(self.columns) > BLOCK and len(parts := balanced_spans(self.offsets, BLOCK)) > 1:
            return np.concatenate([self.span(*span).row_sums() for span in parts])
        return np.bincount(self.rows, self.values, len(self)).astype(np.float64, copy=False)

    def column_sums(self) -> Doubles:
        sums = (np.bincount(self.columns[a:b], self.values[a:b], self.width) for a, b in self._runs)
        return np.asarray(sum(sums), np.float64)

    def column_counts(self) -> Longs:
        counts = (np.bincount(self.columns[a:b], minlength=self.width) for a, b in self._runs)
        return sum(counts, np.zeros(self.width, np.int64))

    @property
    def _runs(self) -> list[tuple[int, int]]:
        return spans(len(self.columns), max(BLOCK, 4 * self.width))

    def among(self, other: "Sparse") -> Bools:
        """For each entry, whether the same row of `other` has its column."""
        ours, theirs = (pair_keys(side.rows, side.columns) for side in (self, other))
        return np.isin(ours, theirs)

    def with_values(self, values: Floats | Doubles) -> "Sparse":
        return Sparse(self.offsets, self.columns, values.astype(np.float32, copy=False), self.width)

    def divided(self, by_row: NDArray[np.number[Any]]) -> "Sparse":
        return self.with_values(self.values / by_row.astype(np.float32).repeat(self.lengths))

    def head(self, counts: int | Longs) -> "Sparse":
        """Each row's first entries."""
        lengths = np.minimum(self.lengths, counts)
        offsets = starts_of(lengths)
        if offsets[-1] == len(self.columns):
            return self
        entries = np.arange(offsets[-1]) + (self.offsets[:-1] - offsets[:-1]).repeat(lengths)
        return Sparse(offsets, self.columns[entries], self.values[entries], self.width)

    def where(self, keep: Bools) -> "Sparse":
        if keep.all():
            return self
        return Sparse(kernels.thin(self.offsets, keep), self.columns[keep], self.values[keep], self.width)

    def span(self, start: int, stop: int) -> "Sparse":
        """Rows `start` to `stop`, sharing this one's entries."""
        entries = slice(self.offsets[start], self.offsets[stop])
        offsets = self.offsets[start : stop + 1] - self.offsets[start]
        return Sparse(offsets, self.columns[entries], self.values[entries], self.width)

    def take(self, rows: Ints) -> "Sparse":
        """The given rows; -1 gives an empty one."""
        offsets, entries = kernels.gather(self.offsets, rows)
        return Sparse(offsets, self.columns[entries], self.values[entries], self.width)

    def beside(self, other: "Sparse") -> "Sparse":
        """Each row followed by the same row of `other`."""
        columns, values = np.append(self.columns, other.columns), np.append(self.values, other.values)
        return Sparse.of(np.append(self.rows, other.rows), columns, values, (len(self), self.width))

    def transposed(self) -> "Sparse":
        return Sparse(*kernels.transpose(*self.arrays, self.width), len(self))

    def to_scipy(self) -> "csr_array[np.float32]":
        from scipy.sparse import csr_array

        # A copy, since SciPy sorts rows in place.
        return csr_array((self.values, self.columns, self.offsets), shape=(len(self), self.width), copy=True)

    def fits(self, rows: int, width: int) -> bool:
        """Whether it has this shape and is safe to hand to a kernel."""
        shaped = (len(self), self.width) == (rows, width) and self.columns.shape == self.values.shape
        return shaped and offsets_fit(self.offsets, len(self.columns)) and within(self.columns, width)
