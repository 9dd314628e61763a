"""Giving new and rarely shown items a chance."""

from dataclasses import dataclass

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.kernels.jit import Bools, Doubles, Ints
from alsolike.models.popular import DAY

DEFAULT_SLOTS = 1  # in each list of the service
POOL = 30  # the untried items that suit a user best, among which one is drawn
RARE = 0.2  # the share of the shelf, by events, that is tried whatever its age
OLD = 0.25  # the weight of an item that is no longer young
SHOWINGS = 20  # an item fades once it has had more showings than this for each event


@dataclass(frozen=True)
class Exposure:
    """By product."""

    events: Doubles
    new: Bools  # it has no event older than a month, or than a tenth of a shorter period
    young: Bools  # or none older than three times that
    shown: Doubles  # how often it was in a list, where that is known

    @classmethod
    def of(cls, data: Dataset) -> "Exposure":
        log, items, (first, last) = data.histories, len(data.catalog), data.period
        events = np.bincount(data.catalog.product_of, data.catalog.table["sold"].to_numpy(), items)
        new = young = events == 0
        if last > first:
            month = min(30 * DAY, (last - first) / 10)
            new, young = (
                np.bincount(log.item[log.time < last - age], minlength=items) == 0
                for age in (month, 3 * month)
            )
        return cls(events.astype(np.float64), new, young, np.zeros(items))

    def widened(self, items: int) -> "Exposure":
        """With products that arrived since."""
        more, unseen = (0, items - len(self.new)), (0, items - len(self.shown))
        new, young = (np.pad(flags, more, constant_values=True) for flags in (self.new, self.young))
        return Exposure(np.pad(self.events, more), new, young, np.pad(self.shown, unseen))

    def fits(self, items: int) -> bool:
        return self.events.shape == self.new.shape == self.young.shape == (items,) and self.shown.ndim == 1

    def untried(self, offered: Bools) -> Bools:
        """The new and the rarely chosen. A young item stays until it has more events than most."""
        if not offered.any():
            return offered
        rare, usual = np.quantile(self.events[offered], [RARE, 0.5])
        few: Bools = self.events <= np.where(self.young, usual, rare)
        return offered & (self.new | few)

    def chances(self, items: Ints) -> Doubles:
        """Of drawing each of `items`, which come best first. An item fades if it is shown and not chosen."""
        promise = np.minimum((1 + self.events[items]) / (1 + self.shown[items] / SHOWINGS), 1)
        weight: Doubles = promise**3 * np.where(self.young[items], 1, OLD) / np.arange(1, len(items) + 1)
        return weight / float(weight.sum())
