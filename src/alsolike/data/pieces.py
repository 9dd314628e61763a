"""The histories a piece at a time, so that what is worked out for each event is never held for them all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alsolike.data.histories import Histories
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Floats, Ints, Longs


@dataclass(frozen=True)
class Piece:
    """Some whole rows of a data set's histories."""

    log: Histories
    counted: Floats  # by event
    known: int  # the rows from here on are guests'
    items: int
    period: tuple[float, float]  # of the whole data set

    @cached_property
    def rows(self) -> Ints:
        return self.log.rows

    @cached_property
    def steps(self) -> Ints:
        """For each event, its step, counted through all the rows."""
        begins = (np.diff(self.rows, prepend=-1) != 0) | (np.diff(self.log.step, prepend=-1) != 0)
        return np.cumsum(begins, dtype=np.int32) - 1

    def faded(self, halvings: float) -> Floats:
        """What each event counts for, halved that many times on the way from the last back to the first."""
        first, last = self.period
        if not last > first:
            return self.counted
        age = (last - np.fmax(self.log.time, first)) / (last - first)
        return self.counted * np.exp2(-halvings * age).astype(np.float32)

    def grouped(self, row: Ints | Longs, worth: Floats) -> Sparse:
        """Events summed into the given rows. Above 1, a sum grows only as log₂(1 + sum)."""
        from scipy.sparse import csr_array

        keep, shape = worth > 0, (int(row.max(initial=-1)) + 1, self.items)
        summed = Sparse.from_scipy(csr_array((worth[keep], (row[keep], self.log.item[keep])), shape))
        return summed.with_values(np.minimum(summed.values, np.log2(1 + summed.values)))
