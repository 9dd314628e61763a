"""The shrunk average: score(i) = (Σ ratings + m · prior) / (count + m)."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.errors import InputError
from alsolike.kernels.jit import Doubles, Floats
from alsolike.models.popular import Chart
from alsolike.models.protocol import Settings

M_RANGE = (1.0, 100.0)


class Params(Settings, frozen=True):
    m: Annotated[float, msgspec.Meta(ge=0)] | None = None  # estimated from the data unless given
    prior: float | None = None  # the mean rating unless given


@dataclass(frozen=True)
class TopRated(Chart):
    m: float
    prior: float

    def predict(self, query: Query, items: Sparse, times: Doubles) -> Floats:
        return self.score(query, items)


def fit(data: Dataset, params: Params) -> TopRated:
    if not data.rated:
        raise InputError("top-rated needs ratings, and the events have none. Try --model popular.")
    counts, sums, squares = data.shards.sum(_moments)
    prior = float(sums.sum() / counts.sum()) if params.prior is None else params.prior
    m = _estimate_m(counts[counts > 0], sums[counts > 0], squares) if params.m is None else params.m
    scores = np.divide(sums + m * prior, counts + m, out=np.full(len(sums), prior), where=counts > 0)
    return TopRated(scores.astype(np.float32), m, prior)


def _moments(shard: Dataset) -> tuple[Doubles, Doubles, float]:
    ratings = shard.tastes.ratings
    squares = np.einsum("i,i", ratings.values, ratings.values, dtype=np.float64)
    return ratings.column_counts().astype(np.float64), ratings.column_sums(), squares


def _estimate_m(counts: Doubles, sums: Doubles, squares: float) -> float:
    """The variance within items over the variance between them, by one-way analysis of variance."""
    total, groups = counts.sum(), len(counts)
    if groups < 2 or total == groups:
        return M_RANGE[1]
    explained = (sums**2 / counts).sum()
    within = (squares - explained) / (total - groups)
    spread = explained - sums.sum() ** 2 / total - (groups - 1) * within
    between = spread / (total - (counts**2).sum() / total)
    return float(np.clip(within / between, *M_RANGE)) if between > 0 else M_RANGE[1]
