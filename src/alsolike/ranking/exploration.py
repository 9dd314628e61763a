"""Giving new and rarely shown items a chance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import blake2b

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.histories import Histories
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Bools, Doubles, Floats, Longs
from alsolike.models.popular import DAY
from alsolike.models.protocol import Allowed
from alsolike.ranking.lists import EXPLORE, PINNED, Offer, Ranked, fill
from alsolike.ranking.shelf import Shelf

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
        items, (first, last) = len(data.catalog), data.period
        new = young = data.catalog.sold == 0
        if last > first:
            month = min(30 * DAY, (last - first) / 10)
            new, young = (data.tally(partial(_before, last - age, items)) == 0 for age in (month, 3 * month))
        return cls(data.catalog.sold, new, young, np.zeros(items))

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

    def draw(self, pools: Sparse, luck: Doubles) -> tuple[Sparse, Doubles]:
        """One entry of each row, and the chance that it had: its appeal over its rank. `luck` is by row."""
        rows, places, weights = pools.rows, pools.places, np.zeros((len(pools), POOL))
        weights[rows, places] = weight = self._appeal[pools.columns] / (places + 1)
        sums = weights.cumsum(axis=1)
        drawn = places == (sums <= luck[:, None] * sums[:, -1:]).sum(axis=1)[rows]
        return pools.where(drawn), weight[drawn] / sums[rows[drawn], -1]

    @cached_property
    def _appeal(self) -> Doubles:
        """An item fades if it is shown and not chosen."""
        promise = np.minimum((1 + self.events) / (1 + self.shown / SHOWINGS), 1)
        appeal: Doubles = promise**3 * np.where(self.young, 1, OLD)
        return appeal


def _before(moment: float, items: int, log: Histories, _: Floats) -> Longs:
    return np.bincount(log.item[log.time < moment], minlength=items)


def explored(
    ranked: Ranked,
    n: int,
    exposure: Exposure,
    offers: Mapping[int, Offer],
    untried: Allowed,
    shelf: Shelf,
    keys: Sequence[object],
) -> Ranked:
    """Give the last unpinned places of each full list to untried items, in place. Keys seed the draws."""
    items, source, rows = ranked.items, ranked.source, ranked.items.rows
    propensity = np.ones(len(source), np.float32)
    for slot in range(min(shelf.rules.explore, n // 3)):
        open_places = np.flatnonzero((items.lengths == n)[rows] & (source != PINNED) & (source != EXPLORE))
        place = np.full(len(items), -1)
        np.maximum.at(place, rows[open_places], open_places)
        choice = fill(offers, untried.without(items), POOL).items
        fits = place[choice.rows] >= 0
        for values, most in shelf.caps:
            others = np.take(
                values[items.columns], items.offsets[choice.rows, None] + np.arange(n), mode="clip"
            )
            value = values[choice.columns]
            sharing = (others == value[:, None]).sum(axis=1) - (
                values[items.columns[place[choice.rows]]] == value
            )
            fits &= (value == 0) | (sharing < most)
        drawn, chance = exposure.draw(choice.where(fits), np.array([_luck(key, slot) for key in keys]))
        at = place[drawn.rows]
        items.columns[at], items.values[at], source[at], propensity[at] = (
            drawn.columns,
            drawn.values,
            EXPLORE,
            chance,
        )
        for extra in ranked.extras.values():
            extra[at] = np.nan
    return Ranked(items, source, {"propensity": propensity, **ranked.extras})


def _luck(*keys: object) -> float:
    """A uniform number that depends on the keys alone. Seeding a generator for each list is far slower."""
    return (int.from_bytes(blake2b(repr(keys).encode(), digest_size=8).digest()) >> 12) / 2**52
