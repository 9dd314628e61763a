"""Matrix factorization of the known ratings, by stochastic gradient descent.

    rating ≈ mean + user's bias + item's bias + p·q

Biases ride in the vectors: a user is (p, bias, 1) and an item is (q, 1, bias).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import isfinite, isqrt
from typing import Annotated

import numpy as np
from msgspec import Meta

from alsolike.data.dataset import Dataset
from alsolike.data.feedback import Feedback
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.errors import InputError
from alsolike.kernels.executor import run
from alsolike.kernels.jit import Bools, Doubles, Floats, Ints, Longs
from alsolike.kernels.rows import group
from alsolike.kernels.sgd import step_through
from alsolike.kernels.vectors import blank, holds_vectors, lanes
from alsolike.models.als import least_squares
from alsolike.models.factors import ItemFactors
from alsolike.models.protocol import Allowed, Settings
from alsolike.progress import track

Tile = tuple[Ints, Ints, Floats]  # users, items and ratings


class Params(Settings, frozen=True):
    factors: Annotated[int, Meta(ge=1, le=1024)] = 64
    epochs: Annotated[int, Meta(ge=1)] = 20
    rate: Annotated[float, Meta(gt=0)] = 0.015
    regularization: Annotated[float, Meta(ge=0)] = 0.06
    biases: bool = True


@dataclass(frozen=True)
class MF:
    """A user is found by ridge regression, around the average user of the fit.

    The ridge is the fit's own, `regularization` for each rating, plus `caution`, which stands in for the
    shrinking that descent gets from stopping early.
    """

    factors: ItemFactors
    tastes: int  # how many columns come before the biases
    rated: Bools  # by item
    usual: Floats  # the average user
    stiffness: Floats  # by column, a multiple of the ridge: high where users hardly differ
    regularization: float
    caution: float
    mean: float
    unit: float  # a quarter of the rating scale, so that one rate suits any scale

    def users(self, query: Query) -> Floats:
        """The vector of each row; zeros if it has rated nothing that the model knows."""
        ratings = query.tastes.ratings.where(self.rated[query.tastes.ratings.columns])
        counts = ratings.lengths
        usual = np.where(counts[:, None] > 0, self.usual, np.float32(0))
        surprise = (ratings.values - self.mean) / self.unit - self.factors.at(usual, ratings)
        weights = ratings.with_values((1 / (self.caution + self.regularization * counts)).repeat(counts))
        targets = weights.values * surprise
        return usual + least_squares(weights, targets, self.factors.vectors, self.stiffness, 1e-3)

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        best = self.factors.best(self.users(query), allowed, k)
        return best.with_values(self.mean + self.unit * best.values)

    def score(self, query: Query, items: Sparse) -> Floats:
        return self.mean + self.unit * self.factors.at(self.users(query), items)

    def predict(self, query: Query, items: Sparse, times: Doubles) -> Floats:
        users = self.users(query)
        ratings = self.mean + self.unit * self.factors.at(users, items)
        ratings[~(np.asarray(users.any(axis=1))[items.rows] & self.rated[items.columns])] = np.nan
        return ratings.clip(query.feedback.low, query.feedback.high)

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        return self._unbiased.similar(items, allowed, k)

    def fits(self, items: int) -> bool:
        vectors = self.factors.vectors
        columns_match = self.stiffness.shape == self.usual.shape == vectors.shape[1:]
        return holds_vectors(vectors, items) and columns_match and self.rated.shape == (items,)

    @cached_property
    def _unbiased(self) -> ItemFactors:
        return ItemFactors(self.factors.vectors[:, : self.tastes].copy())


def fit(data: Dataset, params: Params) -> MF:
    ratings = data.tastes.ratings
    mean, unit = rating_scale(ratings, data.feedback, "mf")
    users, items, noise = descend(ratings.with_values((ratings.values - mean) / unit), params)
    users, rated = users[ratings.lengths > 0], ratings.column_counts() > 0
    items[~rated] = 0
    variances = users.var(axis=0) + np.float32(1e-6)
    variance = float(variances[: params.factors].mean())
    ridge = variance / variances, params.regularization, max(0.2 * noise / variance, 1e-3)
    return MF(ItemFactors(items), params.factors, rated, users.mean(axis=0), *ridge, mean, unit)


def rating_scale(ratings: Sparse, feedback: Feedback, model: str) -> tuple[float, float]:
    """The mean rating, and what one star is worth."""
    if not len(ratings.values):
        raise InputError(
            f"The {model} model learns from ratings, and these events have none. "
            "Name their column with --column rating=HEADER, or choose a model for events, such as als."
        )
    return float(ratings.values.mean(dtype=np.float64)), (feedback.high - feedback.low) / 4


def descend(ratings: Sparse, params: Params) -> tuple[Floats, Floats, float]:
    """The vectors of users and of items, and the mean squared error in the last epoch."""
    random, f, rates = np.random.default_rng(0), params.factors, (params.rate, params.regularization)
    users, items = (blank(rows, f + 2 * params.biases) for rows in (len(ratings), ratings.width))
    for vectors in (users, items):
        vectors[:, :f] = 0.1 * random.standard_normal((len(vectors), f), np.float32)
    if params.biases:
        users[:, f + 1] = items[:, f] = 1

    def visit(tile: Tile) -> float:
        errors = np.empty_like(tile[2])
        step_through(*tile, errors, users, items, f * params.biases, *rates, lanes(items))
        return float(np.einsum("i,i", errors, errors))

    rounds = deal(ratings, random)
    for _ in track(range(params.epochs), "mf", params.epochs):
        squares = sum(sum(run(visit, tiles)) for tiles in rounds)
        if not isfinite(squares):
            raise InputError(f"mf diverged at rate={params.rate}. Try a lower rate.")
    return users, items, squares / len(ratings.values)


def deal(ratings: Sparse, random: np.random.Generator) -> list[list[Tile]]:
    """Shuffle the ratings into rounds of tiles that share no user and no item.

    A round's tiles run side by side. No two threads write to one vector, so their number changes nothing.
    """
    size = 2 * isqrt(len(ratings.values) // 200_000) or 1

    def bands(counts: Longs) -> Ints:
        """Neighbours stay together, or threads would fight over cache lines."""
        return np.asarray((counts.cumsum() - 1) * size // counts.sum(), np.int32)

    user, item = ratings.rows, ratings.columns
    across, down = bands(ratings.lengths)[user], bands(ratings.column_counts())[item]
    offsets, order = group((across + down) % size * size + across, size**2)
    for start, stop in pairwise(offsets):
        random.shuffle(order[start:stop])
    user, item, rating = user[order], item[order], ratings.values[order]
    tiles = [(user[a:b], item[a:b], rating[a:b]) for a, b in pairwise(offsets)]
    return [tiles[first : first + size] for first in range(0, len(tiles), size)]
