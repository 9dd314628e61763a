"""What each row remembers of its history."""

from dataclasses import dataclass

from alsolike.data.feedback import Kind
from alsolike.data.histories import Histories
from alsolike.kernels import memory as kernels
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
    outline: Floats  # rows by `kernels.OUTLINE`

    @classmethod
    def of(cls, log: Histories, counted: Floats, now: Doubles, span: float, items: int) -> "Memory":
        """`span` is the length of the training period in seconds, which sets how fast memories fade."""
        quantity = log.value * (log.kind == Kind.PURCHASE)
        events = (log.offsets, log.item, log.time, log.step, counted, quantity)
        return cls(*kernels.remember(*events, now, span, MOST, items))

    @property
    def arrays(self) -> tuple[Longs, Ints, Floats]:
        return self.offsets, self.item, self.strength

    def habit(self, name: str) -> Floats:
        return self.habits[:, kernels.HABITS.index(name)]
