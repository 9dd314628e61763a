"""Item neighbourhoods: an item is wanted as far as it resembles the items in a history.

Lists come from likes, so purchases and good ratings both count, and poor ratings do not:

    score(u, j) = Σ_i x_ui sim(i, j)        sim(i, j) = Σ_u w_u x_ui x_uj / (‖x_i‖ ‖x_j‖ + shrink)

Each item keeps its k nearest. The weight w, which the norms include, is the usual length of a history over
this user's. Ratings are predicted by a `Vote` of the k nearest items that the user rated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import balanced_spans, run
from alsolike.kernels.jit import Doubles, Floats, Ints
from alsolike.kernels.neighbours import admit, deal, matches
from alsolike.kernels.rows import group
from alsolike.models.protocol import Allowed, Settings
from alsolike.models.weights import ItemWeights, top_cosines, top_products

Count = Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Voters = tuple[Sparse, Floats]  # a row of similarities for each prediction, and the residual of each voter

BIAS_PENALTY = 5.0  # a bias is estimated as if from this many more ratings that show none
DAMPING = 0.1
BLOCK = 4096  # predictions


class VoteParams(Settings, frozen=True):
    k: Count | None = None  # unless given, lists and ratings each have their own
    centred: bool = True  # false compares raw ratings
    baselines: bool = True  # false centres on each user's mean, and predicts Σ sim · r / Σ sim
    rating_shrink: Amount = 300
    depth: Count = 500  # the nearest neighbours among which a prediction looks for its k
    max_ratings: Count = 1000  # of each user's, the newest that are compared


class Params(VoteParams, frozen=True):
    shrink: Amount = 25
    max_pairs: Count = 30_000  # per item, the co-occurrences that are counted, from the shortest histories up


@dataclass(frozen=True)
class Baseline:
    """b_ui = by_item[i] + the user's mean deviation from that, shrunk by `penalty`. None omits the user."""

    by_item: Floats
    penalty: float | None

    @classmethod
    def of(cls, ratings: Sparse) -> "Baseline":
        """Alternates between the users' biases and the items'."""
        mean, counts = ratings.values.mean(dtype=np.float64), ratings.column_counts()
        baseline = cls(np.full(ratings.width, mean, np.float32), BIAS_PENALTY)
        for _ in range(3):
            sums = baseline.residuals(ratings).column_sums() + counts * (baseline.by_item - mean)
            baseline = cls((mean + sums / (counts + BIAS_PENALTY)).astype(np.float32), BIAS_PENALTY)
        return baseline

    def at(self, ratings: Sparse, items: Sparse) -> Floats:
        if self.penalty is None:
            return self.by_item.take(items.columns)
        sums = ratings.with_values(ratings.values - self.by_item.take(ratings.columns)).row_sums()
        by_user: Floats = (sums / np.maximum(ratings.lengths + self.penalty, 1)).astype(np.float32)
        return self.by_item.take(items.columns) + by_user.repeat(items.lengths)

    def residuals(self, ratings: Sparse) -> Sparse:
        return ratings.with_values(ratings.values - self.at(ratings, ratings))


@dataclass(frozen=True)
class Vote:
    """r̂ = b + Σ sim · (r − b) / (Σ sim + damping), over the k nearest voters with a positive similarity.

    sim is the cosine of the n ≥ 2 centred ratings that two neighbours share, times n / (n + shrink).
    """

    centre: Baseline  # taken from ratings before they are compared
    baseline: Baseline  # b
    damping: float
    shrink: float
    k: int
    depth: int

    @classmethod
    def of(cls, ratings: Sparse, params: VoteParams, k: int) -> "Vote":
        zero = Baseline(np.zeros(ratings.width, np.float32), None)
        if params.baselines:
            centre = baseline = Baseline.of(ratings)
        else:
            centre, baseline = Baseline(zero.by_item, 0.0), zero
        damping, depth = DAMPING if params.baselines else 0.0, max(params.depth, k)
        return cls(centre if params.centred else zero, baseline, damping, params.rating_shrink, k, depth)

    def predict(self, query: Query, items: Sparse, find: Callable[[Sparse, Sparse], Voters]) -> Floats:
        """`find` gives the voters for some rows' ratings and the items asked of them."""

        def block(span: tuple[int, int]) -> Doubles:
            rated, asked = ratings.span(*span), items.span(*span)
            sims, residuals = find(rated, asked)
            total, weight = (
                sims.with_values(sims.values * residuals).row_sums(),
                sims.row_sums() + self.damping,
            )
            shift: Doubles = np.divide(total, weight, out=np.full(len(total), np.nan), where=weight > 0)
            return self.baseline.at(rated, asked) + shift

        ratings = query.tastes.ratings
        predicted = np.concatenate(run(block, balanced_spans(items.offsets, BLOCK)))
        return predicted.clip(query.feedback.low, query.feedback.high).astype(np.float32)

    def fits(self, items: int) -> bool:
        return (
            self.centre.by_item.shape == self.baseline.by_item.shape == (items,) and 0 < self.k <= self.depth
        )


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
