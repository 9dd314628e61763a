"""Content: score(u, i) = profile(u) · x_i, where x is an item's features and a profile sums those liked.

It needs no events on i, so it finds new items.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.errors import InputError
from alsolike.kernels.jit import Floats, Ints
from alsolike.models.protocol import Allowed, Settings
from alsolike.models.weights import ItemWeights, top_products

PROFILE_TERMS = 100


class Params(Settings, frozen=True):
    pass


@dataclass(frozen=True)
class Content:
    vectors: Sparse  # items by terms

    @cached_property
    def index(self) -> ItemWeights:
        """Terms by items."""
        return ItemWeights(self.vectors.transposed())

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        return self.index.best(self._profiles(query), allowed, k)

    def score(self, query: Query, items: Sparse) -> Floats:
        return self.index.at(self._profiles(query), items)

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        return self.index.best(self.vectors.take(items), allowed, k)

    def fits(self, items: int) -> bool:
        return self.vectors.fits(items, self.vectors.width)

    def cosines(self, item: int, others: Ints) -> Floats:
        """From their own terms, since a common term's entry in the index is as long as the catalogue."""
        own, theirs = self.vectors.span(item, item + 1), self.vectors.take(others)
        weights = np.empty(own.width, np.float32)
        weights[theirs.columns], weights[own.columns] = 0, own.values
        return theirs.with_values(theirs.values * weights[theirs.columns]).row_sums().astype(np.float32)

    def _profiles(self, query: Query) -> Sparse:
        return top_products(query.tastes.likes, self.vectors, PROFILE_TERMS)


def fit(data: Dataset, params: Params) -> Content:
    if not data.features.columns:
        raise InputError(
            "content needs titles, categories or other attributes. Give a catalogue with --items."
        )
    return Content(data.features.matrix)
