"""What each row remembers of its history."""

from dataclasses import dataclass
from functools import cached_property

from alsolike.data.feedback import Kind
from alsolike.data.histories import Histories
from alsolike.data.sparse import Sparse
from alsolike.kernels import signals as kernels
from alsolike.kernels.jit import Doubles, Floats, Ints, Longs

MOST = 300  # a longer history is read from its newest end


@dataclass(frozen=True)
class Memory:
    """An entry for each item that a row liked, newest first."""

    offsets: Longs
    item: Ints
    strength: Floats  # entries by `kernels.MEMORIES`
    habits: Floats  # entries by `kernels.HABITS`
    mass: Floats  # rows by memories: the sum of their strengths
    steps: Floats  # by row

    @classmethod
    def of(cls, log: Histories, counted: Floats, now: Doubles, span: float, items: int) -> "Memory":
        """`span` is the length of the training period in seconds, which sets how fast memories fade."""
        quantity = log.value * (log.kind == Kind.PURCHASE)
        events = (log.offsets, log.item, log.time, log.step, counted, quantity)
        return cls(*kernels.remember(*events, now, span / 8, MOST, items))

    @property
    def arrays(self) -> tuple[Longs, Ints, Floats]:
        return self.offsets, self.item, self.strength

    @cached_property
    def rows(self) -> Ints:
        return self.weighted(self.strength[:, 0], 0).rows

    def weighted(self, values: Floats, items: int) -> Sparse:
        return Sparse(self.offsets, self.item, values, items)
