"""Giving new and rarely shown items a chance."""

from dataclasses import dataclass

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.kernels.jit import Bools, Doubles, Ints
from alsolike.models.popular import DAY

DEFAULT_SLOTS = 1  # in each list of the service
POOL = 30  # the untried items that suit a user best, among which one is drawn
RARE = 0.2  # the share of the shelf that counts as rarely shown
SHOWINGS = 20  # how many showings teach as much as one event


@dataclass(frozen=True)
class Exposure:
    """By product."""

    events: Doubles
    new: Bools
    shown: Doubles  # how often it was in a list, where that is known

    @classmethod
    def of(cls, data: Dataset) -> "Exposure":
        """An item is new if it has no event older than a month, or than a tenth of a shorter period."""
        log, items, (first, last) = data.histories, len(data.catalog), data.period
        events = np.bincount(data.catalog.product_of, data.catalog.table["sold"].to_numpy(), items).astype(
            np.float64
        )
        new = events == 0
        if last > first:
            new = (
                np.bincount(log.item[log.time < last - min(30 * DAY, (last - first) / 10)], minlength=items)
                == 0
            )
        return cls(events, new, np.zeros(items))

    def widened(self, items: int) -> "Exposure":
        """With products that arrived since."""
        more, unseen = (0, items - len(self.new)), (0, items - len(self.shown))
        return Exposure(
            np.pad(self.events, more),
            np.pad(self.new, more, constant_values=True),
            np.pad(self.shown, unseen),
        )

    def fits(self, items: int) -> bool:
        return self.events.shape == self.new.shape == (items,) and self.shown.ndim == 1

    def untried(self, offered: Bools) -> Bools:
        tried = self.events + self.shown / SHOWINGS
        return (
            offered & (self.new | (tried <= np.quantile(tried[offered], RARE))) if offered.any() else offered
        )

    def chances(self, items: Ints) -> Doubles:
        """Of drawing each of `items`, which come best first. An item fades if it is shown and not chosen."""
        promise = (1 + self.events[items]) / (1 + self.events[items] + self.shown[items] / SHOWINGS)
        weight: Doubles = promise * np.arange(1, len(items) + 1) ** -0.5
        return weight / float(weight.sum())
