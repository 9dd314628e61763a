"""Any model, widened to items that arrived after it was fitted. Each follows the known item most like it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Floats, Ints
from alsolike.models.protocol import Allowed, Model
from alsolike.models.weights import best_entries, top_products

DEPTH = 50  # a newcomer is placed by where its twin stands among this many


@dataclass(frozen=True)
class Newcomers:
    model: Model
    twins: Sparse  # for each new item, its nearest known item with their cosine, if any is near

    @classmethod
    def of(cls, model: Model, known: Sparse, new: Sparse) -> "Newcomers":
        """From the content vectors of both."""
        return cls(model, top_products(new, known.transposed(), 1))

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        best = self.model.candidates(self.narrow(query), self._known(allowed), max(k, DEPTH))
        return self._joined(best, allowed, k)

    def score(self, query: Query, items: Sparse) -> Floats:
        twins = np.maximum(self._stand_in[items.columns], 0)
        return self.model.score(self.narrow(query), replace(items, columns=twins, width=self.twins.width))

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        """Nothing for a new item, whose content then speaks for it."""
        known = items < self.twins.width
        best = self.model.similar(items * known, self._known(allowed), max(k, DEPTH))
        top = np.append(best.values, np.float32(0))[best.offsets[:-1]]
        # The item itself heads its row, so that its own newcomers follow it. It is barred, and drops out.
        best = Sparse.singles(items, best.width).with_values(top + np.abs(top) / 4).beside(best)
        return self._joined(best.where(known[best.rows]), allowed, k)

    def fits(self, items: int) -> bool:
        return self.twins.fits(items - self.twins.width, self.twins.width) and self.model.fits(
            self.twins.width
        )

    def narrow(self, query: Query) -> Query:
        """With new items in histories replaced by their twins."""
        twins = self._stand_in[query.histories.item]
        return replace(
            query, histories=replace(query.histories, item=twins).where(twins >= 0), items=self.twins.width
        )

    @cached_property
    def _stand_in(self) -> Ints:
        twins = np.full(len(self.twins), -1, np.int32)
        twins[self.twins.rows] = self.twins.columns
        return np.append(np.arange(self.twins.width, dtype=np.int32), twins)

    @cached_property
    def _followers(self) -> Sparse:
        return self.twins.transposed()

    def _known(self, allowed: Allowed) -> Allowed:
        known, barred = self.twins.width, allowed.barred
        return Allowed(allowed.items[:known], replace(barred.where(barred.columns < known), width=known))

    def _joined(self, best: Sparse, allowed: Allowed, k: int) -> Sparse:
        """A newcomer scores between its twin and the last of `best`: the nearer they are, the closer."""
        followers, width = self._followers.take(best.columns), len(allowed.items)
        row, twin = best.rows[followers.rows], best.values[followers.rows]
        last = best.values[best.offsets[row + 1] - 1]
        item = followers.columns + np.int32(self.twins.width)
        score = (last + 0.9 * (twin - last) * followers.values**2).astype(np.float32)
        both = replace(best, width=width).beside(Sparse.of(row, item, score, (len(best), width)))
        return best_entries(both.where(allowed.items[both.columns] & ~both.among(allowed.barred)), k)
