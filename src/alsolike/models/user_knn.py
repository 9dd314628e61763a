"""User neighbourhoods: an item is wanted as far as people with a similar history wanted it.

    score(u, j) = Σ_v sim(u, v) x_vj        sim(u, v) = cos(x_u, x_v) · n / (n + shrink)

The sum is over the k users whose likes are nearest, where n counts the likes in common. They are found when a
history is scored. One who has nothing that the history lacks is passed over, which includes the stored copy
of the same user. Ratings are predicted by a `Vote` of the k nearest users who rated the item.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.shards import Shards
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Doubles, Floats, Ints, Longs
from alsolike.kernels.neighbours import matches
from alsolike.models.protocol import Allowed
from alsolike.models.vote import Amount, Vote, VoteParams, Voters
from alsolike.models.weights import ItemWeights, best_entries, top_cosines


class Params(VoteParams, frozen=True):
    shrink: Amount = 1


@dataclass(frozen=True)
class UserKnn:
    by_user: ItemWeights  # likes
    by_item: Sparse  # the same, transposed
    k: int
    shrink: float

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        return self.by_user.best(self._neighbours(query.tastes.likes), allowed, k)

    def score(self, query: Query, items: Sparse) -> Floats:
        return self.by_user.at(self._neighbours(query.tastes.likes), items)

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        """The list for someone who likes only that item."""
        return self.by_user.best(self._neighbours(Sparse.singles(items, len(self.by_item))), allowed, k)

    def fits(self, items: int) -> bool:
        users = self.by_item.width
        return self.by_user.fits(items, users) and self.by_item.fits(items, users) and self.k > 0

    def _neighbours(self, likes: Sparse) -> Sparse:
        sizes, norms = self._extents
        return top_cosines(likes, self.by_item, self.k, self.shrink, (_norms(likes), norms), sizes)

    @cached_property
    def _extents(self) -> tuple[Longs, Floats]:
        return self.by_user.matrix.lengths, _norms(self.by_user.matrix)


@dataclass(frozen=True)
class RatingUserKnn(UserKnn):
    vote: Vote
    centred: Sparse  # by item, each rater's rating less the vote's centre
    residuals: Floats  # the same ratings less the vote's baseline

    def predict(self, query: Query, items: Sparse, times: Doubles) -> Floats:
        return self.vote.predict(query, items, self._voters)

    def fits(self, items: int) -> bool:
        stored = (
            self.centred.fits(items, self.by_item.width) and self.residuals.shape == self.centred.values.shape
        )
        return super().fits(items) and self.vote.fits(items) and stored

    def _voters(self, ratings: Sparse, items: Sparse) -> Voters:
        vote, raters = self.vote, self.centred.with_values(self.residuals)
        sims = top_cosines(
            vote.centre.residuals(ratings), self.centred, vote.depth, vote.shrink, sizes=self._sizes
        )
        sims = sims.where(sims.values > 0)
        (offsets, _, residuals), weights = matches(
            sims.arrays, raters.arrays, sims.width, *items.arrays[:2], vote.depth
        )
        entries = np.arange(len(weights), dtype=np.int32)
        nearest = best_entries(Sparse(offsets, entries, weights, len(entries)), vote.k)
        return nearest, residuals[nearest.columns]

    @cached_property
    def _sizes(self) -> Longs:
        return self.centred.column_counts()


def fit(data: Dataset, params: Params) -> UserKnn:
    likes, ratings = data.tastes.likes, data.tastes.ratings
    lists = ItemWeights(likes), likes.transposed(), params.k or 100, params.shrink
    if not len(ratings.values):
        return UserKnn(*lists)
    vote, newest = Vote.of(Shards([ratings]), params, params.k or 50), ratings.places < params.max_ratings
    centred, residuals = (
        less.residuals(ratings).where(newest).transposed() for less in (vote.centre, vote.baseline)
    )
    return RatingUserKnn(*lists, vote, centred, residuals.values)


def _norms(rows: Sparse) -> Floats:
    return np.sqrt(rows.with_values(rows.values**2).row_sums()).astype(np.float32)
