"""The histories a piece at a time, so that what is worked out for each event is never held for them all."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.histories import Histories
from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import balanced_spans, run
from alsolike.kernels.jit import Floats, Ints, Longs

Result = TypeVar("Result")

EVENTS = 1 << 18  # in a piece; more for a large catalogue, since each piece gives figures for every item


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


def piecewise(data: Dataset, work: Callable[[Piece], Result]) -> list[Result]:
    log, counted, users, items = data.histories, data.tastes.counted, len(data.users), len(data.catalog)
    period = data.period

    def piece(span: tuple[int, int]) -> Result:
        events = slice(log.offsets[span[0]], log.offsets[span[1]])
        return work(Piece(log.span(*span), counted[events], users - span[0], items, period))

    return run(piece, balanced_spans(log.offsets, max(EVENTS, 12 * items)))


def faded_likes(data: Dataset, halvings: float) -> Sparse:
    """A row for each history, in which old events count for less."""
    return Sparse.stack(piecewise(data, lambda piece: piece.grouped(piece.rows, piece.faded(halvings))))
