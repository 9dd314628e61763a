"""Composing one list under pins, caps, boosts and the two dials."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Bools, Doubles, Floats, Ints, Longs
from alsolike.ranking.lists import PINNED, Ranked
from alsolike.ranking.shelf import Shelf

POOL = 100  # the most relevant items, among which a list is composed


def relevance(places: Longs | Doubles) -> Doubles:
    """Scores are only ordinal, so pull comes from place: twice the pull is a quarter of the rank."""
    return (places + 1.0) ** -0.5


class Pick(NamedTuple):
    item: int
    score: float
    source: int
    probability: float = np.nan  # of the objective's event


@dataclass
class Composer:
    """One row's list in the making."""

    shelf: Shelf
    free: Bools  # what may still be added; narrowed as the list grows
    fetch: Callable[[Bools, int], Ranked]  # the row's most relevant among some items
    likeness: Callable[[int, Ints], Floats]  # of one item to others, from 0 to 1
    lean: Callable[[Ints], Doubles]  # of some items, from boosts and damping
    picks: list[Pick] = field(default_factory=list)

    def compose(self, pool: Ranked, n: int, pins: bool) -> Ranked:
        ranks = self._pin(n) if pins else []
        self._extend(pool, n)
        picks = self.picks[len(ranks) :]
        for rank, pick in zip(ranks, self.picks, strict=False):
            picks.insert(rank - 1, pick)
        item, score, source, probability = np.array(picks, np.float64).reshape(-1, 4).T
        items = Sparse(
            np.array([0, len(picks)]), item.astype(np.int32), score.astype(np.float32), len(self.free)
        )
        extras = {"probability": probability.astype(np.float32)} if pool.extras else {}
        return Ranked(items, source.astype(np.uint8), extras)

    def _pin(self, n: int) -> list[int]:
        """Take the pins that the rules allow, and give their ranks. A pin breaks no rule, not even a cap."""
        ranks: list[int] = []
        for name, rank in sorted(self.shelf.rules.pins.items(), key=lambda pin: pin[1]):
            item = self.shelf.catalog.number(name)
            if item >= 0 and self.free[item] and max(rank, len(ranks) + 1) <= n:
                self._take(
                    Pick(item, self.fetch(np.arange(len(self.free)) == item, 1).items.values[0], PINNED)
                )
                ranks.append(max(rank, ranks[-1] + 1) if ranks else rank)
        return ranks

    def _extend(self, pool: Ranked, n: int) -> None:
        """Greedily up to `n` picks. If the caps leave nothing of a pool, the next most relevant follow."""
        while len(self.picks) < n and len(pool.source):
            probability = pool.extras.get("probability", np.full(len(pool.source), np.nan))
            columns = (pool.items.columns, pool.items.values, pool.source, probability)
            entries = list(zip(*(column.tolist() for column in columns), strict=True))
            for entry in self._preferences(pool.items.columns):
                self._take(Pick(*entries[entry]))
                if len(self.picks) == n:
                    return
            pool = self.fetch(self.free, POOL)

    def _preferences(self, items: Ints) -> Iterator[int]:
        """Again and again, the place of the best that is still free.

        With diversity d, that maximises (1 − d) · log pull + 2d · log(1 − likeness to the nearest pick).
        """
        variety = self.shelf.rules.diversity
        pull = np.log(relevance(np.arange(len(items))) * self.lean(items))
        if not variety:
            yield from (
                place for place in np.argsort(-pull, kind="stable").tolist() if self.free[items[place]]
            )
            return
        nearest, compared = np.zeros(len(items), np.float32), 0
        while (free := self.free[items]).any():
            for pick in self.picks[compared:]:
                nearest = np.maximum(nearest, self.likeness(pick.item, items))
            compared = len(self.picks)
            worth = (1 - 0.99 * variety) * pull + 2 * variety * np.log(1.02 - nearest)
            yield int(np.where(free, worth, -np.inf).argmax())

    def _take(self, pick: Pick) -> None:
        self.picks.append(pick)
        self.free[pick.item] = False
        for values, most in self.shelf.caps:
            value = values[pick.item]
            if value and sum(values[other.item] == value for other in self.picks) >= most:
                self.free &= values != value
