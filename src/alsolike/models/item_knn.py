"""Item neighbourhoods: an item is wanted as far as it resembles the items in a history.

Lists come from likes, so purchases and good ratings both count, and poor ratings do not:

    score(u, j) = Σ_i x_ui sim(i, j)        sim(i, j) = Σ_u w_u x_ui x_uj / (‖x_i‖ ‖x_j‖ + shrink)

Each item keeps its k nearest. The weight w, which the norms include, is the usual length of a history over
this user's. Ratings are predicted by a `Vote` of the k nearest items that the user rated.
"""

from dataclasses import dataclass

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Doubles, Floats, Ints
from alsolike.kernels.neighbours import admit, deal, matches
from alsolike.kernels.rows import group
from alsolike.models.protocol import Allowed
from alsolike.models.vote import Amount, Count, Vote, VoteParams, Voters
from alsolike.models.weights import ItemWeights, top_cosines, top_products


class Params(VoteParams, frozen=True):
    shrink: Amount = 25
    max_pairs: Count = 30_000  # per item, the co-occurrences that are counted, from the shortest histories up


@dataclass(frozen=True)
class ItemKnn:
    weights: ItemWeights

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        return self.weights.best(query.tastes.likes, allowed, k)

    def score(self, query: Query, items: Sparse) -> Floats:
        return self.weights.at(query.tastes.likes, items)

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        return self.weights.similar(items, allowed, k)

    def fits(self, items: int) -> bool:
        return self.weights.fits(items)


@dataclass(frozen=True)
class RatingItemKnn(ItemKnn):
    vote: Vote
    nearest: Sparse  # by item, the others that are rated alike, nearest first

    def predict(self, query: Query, items: Sparse, times: Doubles) -> Floats:
        return self.vote.predict(query, items, self._voters)

    def fits(self, items: int) -> bool:
        return super().fits(items) and self.vote.fits(items) and self.nearest.fits(items, items)

    def _voters(self, ratings: Sparse, items: Sparse) -> Voters:
        own, width = self.vote.baseline.residuals(ratings), len(self.nearest)
        sims, residuals = matches(own.arrays, self.nearest.arrays, width, *items.arrays[:2], self.vote.k)
        return Sparse(*sims, width), residuals


def fit(data: Dataset, params: Params) -> ItemKnn:
    weights, ratings = _like_weights(data.tastes.likes, params), data.tastes.ratings
    if not len(ratings.values):
        return ItemKnn(weights)
    vote = Vote.of(ratings, params, params.k or 25)
    by_user = vote.centre.residuals(ratings).where(ratings.places < params.max_ratings)
    sims = top_cosines(by_user.transposed(), by_user, vote.depth + 1, vote.shrink)
    return RatingItemKnn(weights, vote, sims.where((sims.values > 0) & (sims.columns != sims.rows)))


def _like_weights(likes: Sparse, params: Params) -> ItemWeights:
    by_item, norms = _witnesses(likes, params.max_pairs)
    k = params.k or 100
    return ItemWeights(
        top_products(by_item, likes, k, diagonal=False, norms=(norms, norms), shrink=params.shrink)
    )


def _witnesses(likes: Sparse, max_pairs: int) -> tuple[Sparse, Doubles]:
    """By item, w · x for the users through whom it is compared, and its norm.

    Long histories cost the most and count the least, so a popular item is compared through its shortest ones,
    scaled up to stand for the rest.
    """
    lengths = np.maximum(likes.lengths, 2).astype(np.int32)  # a lone item weighs as much as one of a pair
    several = lengths[likes.lengths > 1]
    weights = ((np.median(several) if len(several) else 2) / lengths).astype(np.float32)
    order = group(lengths, int(lengths.max(initial=0)) + 1)[1].astype(np.int32)
    counts, (taken, left_out, alone) = admit(likes.arrays, order, weights, likes.width, max_pairs)
    scales, size = (1 + left_out / np.where(taken > 0, taken, 1)).astype(np.float32), counts.sum()
    by_item = np.append(0, counts.cumsum()), np.empty(size, np.int32), np.empty(size, np.float32)
    deal(likes.arrays, order, weights, scales, by_item)
    return Sparse(*by_item, len(likes)), np.sqrt(taken + left_out + alone)
