"""Item neighbourhoods: an item is wanted as far as it resembles the items in a history.

Lists come from likes, so purchases and good ratings both count, and poor ratings do not:

    score(u, j) = Σ_i x_ui sim(i, j)        sim(i, j) = Σ_u w_u x_ui x_uj / (‖x_i‖ ‖x_j‖ + shrink)

Each item keeps its k nearest. The weight w, which the norms include, is the usual length of a history over
this user's. Ratings are predicted by a `Vote` of the k nearest items that the user rated.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.runs import Span, by_runs
from alsolike.data.shards import Shards
from alsolike.data.sparse import Sparse, starts_of
from alsolike.kernels.jit import Doubles, Floats, Ints, Longs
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
    weights = _like_weights(data.shards.map(lambda shard: shard.tastes.likes), params)
    if not data.rated:
        return ItemKnn(weights)
    ratings = data.shards.map(lambda shard: shard.tastes.ratings)
    vote = Vote.of(ratings, params, params.k or 25)
    by_user = ratings.map(lambda rows: vote.centre.residuals(rows).head(params.max_ratings))
    return RatingItemKnn(weights, vote, by_runs(by_user, partial(_rated_alike, vote)))


def _rated_alike(vote: Vote, span: Span, by_user: Sparse) -> Sparse:
    sims = top_cosines(by_user.transposed().span(*span), by_user, vote.depth + 1, vote.shrink)
    return sims.where((sims.values > 0) & (sims.columns != span[0] + sims.rows))


def _like_weights(likes: Shards[Sparse], params: Params) -> ItemWeights:
    lengths = np.concatenate(likes.each(lambda rows: rows.lengths[rows.lengths > 1].astype(np.int32)))
    admitted = partial(_admitted, float(np.median(lengths)) if len(lengths) else 2, params.max_pairs)
    whole = likes.sum(lambda rows: admitted(rows).squares) if len(likes) > 1 else None

    def nearest(span: Span, rows: Sparse) -> Sparse:
        by_item, norms = _witnesses(rows, span, admitted(rows), whole)
        scale = norms[span[0] : span[1]], norms
        k, shrink = params.k or 100, params.shrink
        return top_products(by_item, rows, k, diagonal=False, norms=scale, shrink=shrink, first=span[0])

    return ItemWeights(by_runs(likes, nearest, params.max_pairs))


class _Admission(NamedTuple):
    order: Ints  # the rows, shortest first
    weights: Floats  # by row
    counts: Longs  # by item, as `admit` gives them
    squares: Doubles


def _admitted(usual: float, max_pairs: int, likes: Sparse) -> _Admission:
    lengths = np.maximum(likes.lengths, 2).astype(np.int32)  # a lone item weighs as much as one of a pair
    weights = (usual / lengths).astype(np.float32)
    order = group(lengths, int(lengths.max(initial=0)) + 1)[1].astype(np.int32)
    return _Admission(order, weights, *admit(likes.arrays, order, weights, likes.width, max_pairs))


def _witnesses(
    likes: Sparse, span: Span, admitted: _Admission, whole: Doubles | None
) -> tuple[Sparse, Doubles]:
    """For a run of items, w · x for the users through whom each is compared; and every item's norm.

    Long histories cost the most and count the least, so a popular item is compared through its shortest ones,
    scaled up to stand for the rest. `whole` has the squares of all rows, if `likes` are only some.
    """
    order, weights, counts, (taken, left_out, alone) = admitted
    if whole is not None:
        left_out, alone = whole[0] + whole[1] - taken, whole[2]
    counts[: span[0]] = counts[span[1] :] = 0
    scales, size = (1 + left_out / np.where(taken > 0, taken, 1)).astype(np.float32), counts.sum()
    by_item = starts_of(counts), np.empty(size, np.int32), np.empty(size, np.float32)
    deal(likes.arrays, order, weights, scales, by_item)
    return Sparse(*by_item, len(likes)).span(*span), np.sqrt(taken + left_out + alone)
