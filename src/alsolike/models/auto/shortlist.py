"""The first stage of `auto`: a couple of hundred items for each row that are worth a closer look."""

from dataclasses import dataclass

import numpy as np

from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Floats
from alsolike.kernels.signals import locate
from alsolike.models.auto.links import LINKS
from alsolike.models.auto.memory import Memory
from alsolike.models.popular import Chart
from alsolike.models.protocol import Allowed
from alsolike.models.weights import ItemWeights, best_entries, top_products

BESTSELLERS, OWN, BY_TRAITS = 50, 50, 20  # places on a shortlist; bestsellers also fill what links do not
REACHED = 200  # by each item
# For a customer, and in an open cart or visit: places for linked items, and how memories mix to find them.
LINKED = np.array([100, 170])
MIX = np.array([[0.4, 0.6, 0.3, 0.05], [0.1, 0.2, 0.5, 0.6]], np.float32)


@dataclass(frozen=True)
class Shortlister:
    reach: ItemWeights  # all the links in one, leaning to what sells now
    sellers: Chart
    traits: ItemWeights

    @classmethod
    def of(cls, links: Sparse, selling: Floats, traits: ItemWeights, timed: bool) -> "Shortlister":
        """`links` has a row for each of `LINKS`, for each item in turn."""
        weights = np.array([0.5 if name in ("previous", "content") else 1 for name in LINKS], np.float32)
        items, rows = len(selling), np.arange(len(links), dtype=np.int32)
        mixer = Sparse(np.arange(items + 1) * len(LINKS), rows, np.tile(weights, items), len(links))
        lean = (selling + 0.1 * selling.mean() + 1e-9) ** (0.3 if timed else 0.1)
        reach = top_products(mixer, links, REACHED, norms=(np.ones(items), 1 / lean))
        return cls(ItemWeights(reach), Chart(selling), traits)

    def __call__(self, query: Query, memory: Memory, allowed: Allowed, k: int) -> Sparse:
        """Linked items, bestsellers and the row's own: at least `k`, if that many are allowed."""
        live = query.live.view(np.uint8)
        mix = MIX[live] / (memory.mass + np.float32(1e-9))
        weight = np.vecdot(memory.strength, mix.repeat(memory.offsets[1:] - memory.offsets[:-1], axis=0))
        profile = Sparse(memory.offsets, memory.item, weight, query.items)
        places = np.maximum(LINKED[live], k)
        linked = self.reach.best(profile, allowed, most := int(places.max(initial=0))).head(places)
        sellers = self.sellers.candidates(query, allowed, most + BESTSELLERS)
        sellers = sellers.head(places + BESTSELLERS - linked.lengths * (k <= BESTSELLERS))
        parts = [linked, sellers]
        barred = locate(*allowed.barred.arrays[:2], memory.offsets, memory.item, query.items) >= 0
        if (free := allowed.items[memory.item] & ~barred).any():
            own = memory.strength[:, 1] * (self.sellers.scores[memory.item] + 1e-4) ** 0.25
            parts.append(best_entries(profile.with_values(own).where(free), OWN))
        if len(query.traits.values) and len(self.traits.matrix):
            parts.append(self.traits.best(query.traits, allowed, BY_TRAITS))
        return Sparse.unite(parts)

    def fits(self, items: int) -> bool:
        traits = self.traits.fits(items, len(self.traits.matrix))
        return traits and self.reach.fits(items) and self.sellers.fits(items)
