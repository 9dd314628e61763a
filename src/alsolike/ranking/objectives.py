"""Ranking for something other than relevance: the probability of an event, times its value."""

from dataclasses import dataclass

from alsolike.data.query import Query
from alsolike.kernels.jit import Doubles, Floats
from alsolike.ranking.lists import Ranked
from alsolike.ranking.shelf import Shelf


@dataclass(frozen=True)
class Objectives:
    def weigh(self, pool: Ranked, query: Query, shelf: Shelf, n: int) -> tuple[Doubles, Floats]:
        """For each entry of the pool, its positive utility and the probability of the objective's event."""
        raise NotImplementedError

    def fits(self, items: int) -> bool:
        return True
