"""Predicting a rating from neighbours' ratings, be they like items or like users."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from alsolike.data.query import Query
from alsolike.data.shards import Shards
from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import balanced_spans, run
from alsolike.kernels.jit import Doubles, Floats
from alsolike.models.protocol import Settings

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


@dataclass(frozen=True)
class Baseline:
    """b_ui = by_item[i] + the user's mean deviation from that, shrunk by `penalty`. None omits the user."""

    by_item: Floats
    penalty: float | None

    @classmethod
    def of(cls, ratings: Shards[Sparse]) -> "Baseline":
        """Alternates between the users' biases and the items'."""
        counts, sums = ratings.sum(lambda rows: (rows.column_counts(), rows.column_sums()))
        mean = sums.sum() / counts.sum()
        baseline = cls(np.full(len(counts), mean, np.float32), BIAS_PENALTY)
        for _ in range(3):
            sums = ratings.sum(baseline._misses) + counts * (baseline.by_item - mean)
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

    def _misses(self, ratings: Sparse) -> Doubles:
        return self.residuals(ratings).column_sums()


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
    def of(cls, ratings: Shards[Sparse], params: VoteParams, k: int) -> "Vote":
        zero = Baseline(np.zeros(ratings.values[0].width, np.float32), None)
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
            shift: Doubles = np.divide(total, weight, out=np.full(len(total), np.nan), where=sims.lengths > 0)
            return self.baseline.at(rated, asked) + shift

        ratings = query.tastes.ratings
        predicted = np.concatenate(run(block, balanced_spans(items.offsets, BLOCK)))
        return predicted.clip(query.feedback.low, query.feedback.high).astype(np.float32)

    def fits(self, items: int) -> bool:
        return (
            self.centre.by_item.shape == self.baseline.by_item.shape == (items,) and 0 < self.k <= self.depth
        )
