"""What events mean: how much each kind counts, and where a rating turns into a like."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alsolike.kernels.jit import Bools, Bytes, Floats, Longs
from alsolike.kernels.settle import Kind, worth

__all__ = ["WEIGHTS", "Census", "Feedback", "Kind"]

WEIGHTS = {
    Kind.VIEW: 0.2,
    Kind.WISH: 0.4,
    Kind.CART: 0.5,
    Kind.PURCHASE: 1.0,
    Kind.LIKE: 1.0,
    Kind.RATING: 1.0,
}
FEW = 3  # rows
LIKED = 0.7  # share of the scale from which a rating is a success: 4 of 5, 8 of 10


class Census(NamedTuple):
    """Of some events: how many there are of each kind, and their lowest and highest rating."""

    counts: Longs
    low: float
    high: float

    @classmethod
    def of(cls, kinds: Bytes, values: Floats) -> "Census":
        counts = np.array([np.count_nonzero(kinds == np.uint8(kind)) for kind in Kind])
        ratings = values[kinds == np.uint8(Kind.RATING)] if counts[Kind.RATING] else values[:0]
        return cls(counts, float(ratings.min(initial=np.inf)), float(ratings.max(initial=-np.inf)))


@dataclass(frozen=True)
class Feedback:
    weights: Floats  # by kind; the strongest kind in the data counts 1
    low: float  # the ends of the rating scale
    high: float
    browsing: bool  # nothing was bought or rated, so having looked at an item counts as having it

    @classmethod
    def of(cls, kinds: Bytes, values: Floats, weights: Mapping[Kind, float]) -> "Feedback":
        return cls.given(Census.of(kinds, values), weights)

    @classmethod
    def given(cls, census: Census, weights: Mapping[Kind, float]) -> "Feedback":
        counts, present = census.counts, census.counts > 0
        table = np.array([{**WEIGHTS, **weights}.get(kind, 0) for kind in Kind], np.float32)
        low, high = (min(census.low, 1), census.high) if present[Kind.RATING] else (1.0, 5.0)
        # Stars go to at least five, even if nobody gave five. Thumbs end at 1, and a rating that is 1 on
        # every one of more than a few rows only marks that something happened.
        thumbs = high == 1 and (low < 1 or counts[Kind.RATING] == counts.sum() > FEW)
        low, high = (min(low, 0), 1) if thumbs else (low, max(high, 5))
        browsing = not present[[Kind.PURCHASE, Kind.RATING]].any()
        return cls(table / (table[present].max(initial=0) or 1), low, high, browsing)

    @cached_property
    def owning(self) -> Bools:
        """By kind, whether one such event means that the user has the item. Purchases are netted first."""
        owning = np.full(len(Kind), self.browsing)
        owning[Kind.RETURN :] = True
        owning[[Kind.PURCHASE, Kind.CANCEL]] = False
        return owning

    @property
    def liked_from(self) -> float:
        return self.low + LIKED * (self.high - self.low)

    @property
    def top_from(self) -> float:
        """Where "five stars" begins: the top tenth of the scale."""
        return self.high - (self.high - self.low) / 10

    def worth(self, kinds: Bytes, values: Floats) -> Floats:
        """What each event counts for. A rating rises from ¼ at mid-scale to 1, and is 0 below that."""
        return worth(kinds, values, self.weights, self.low, self.high)
