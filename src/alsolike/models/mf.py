"""Matrix factorization of the known ratings, by stochastic gradient descent (Koren, Bell and Volinsky, 2009).

    rating ≈ mean + user's bias + item's bias + p·q

Biases ride in the vectors: a user is (p, bias, 1) and an item is (q, 1, bias).
"""

from dataclasses import dataclass
from math import isfinite, isqrt
from typing import Annotated

import numpy as np
from msgspec import Meta

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.errors import InputError
from alsolike.kernels.executor import run
from alsolike.kernels.jit import Doubles, Floats, Ints
from alsolike.kernels.rows import group
from alsolike.kernels.sgd import step_through
from alsolike.kernels.vectors import blank, holds_vectors, lanes
from alsolike.models.als import least_squares
from alsolike.models.factors import ItemFactors
from alsolike.models.protocol import Allowed, Settings
from alsolike.progress import track


class Params(Settings, frozen=True):
    factors: Annotated[int, Meta(ge=1, le=1024)] = 62
    epochs: Annotated[int, Meta(ge=1)] = 30
    rate: Annotated[float, Meta(gt=0)] = 0.01
    regularization: Annotated[float, Meta(ge=0)] = 0.06
    biases: bool = True


@dataclass(frozen=True)
class MF:
    """A user is fitted by ridge regression, around the users that training found."""

    factors: ItemFactors
    usual: Floats  # the average user
    diagonal: Floats  # the ridge on each column: the ratings' noise over the users' variance in it
    mean: float
    unit: float

    def users(self, query: Query) -> Floats:
        """The vector of each row; zeros if it has rated nothing that the model knows."""
        ratings = query.tastes.ratings
        ratings = ratings.where(self.factors.vectors[ratings.columns].any(axis=1))
        usual = np.outer(ratings.lengths > 0, self.usual)
        surprise = (ratings.values - self.mean) / self.unit - self.factors.at(usual, ratings)
        ones = ratings.with_values(np.ones_like(surprise))
        return usual + least_squares(ones, surprise, self.factors.vectors, self.diagonal, 1e-3)

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        best = self.factors.best(self.users(query), allowed, k)
        return best.with_values(self.mean + self.unit * best.values)

    def score(self, query: Query, items: Sparse) -> Floats:
        return self.mean + self.unit * self.factors.at(self.users(query), items)

    def predict(self, query: Query, items: Sparse, times: Doubles) -> Floats:
        return self.score(query, items).clip(query.feedback.low, query.feedback.high)

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        return self.factors.similar(items, allowed, k)

    def fits(self, items: int) -> bool:
        vectors = self.factors.vectors
        return holds_vectors(vectors, items) and self.diagonal.shape == self.usual.shape == vectors.shape[1:]


def fit(data: Dataset, params: Params) -> MF:
    ratings = data.tastes.ratings
    if not len(ratings.values):
        raise InputError(
            "mf learns from ratings, and these events have none. Use als, or name the rating column."
        )
    mean, unit = float(ratings.values.mean(dtype=np.float64)), (data.feedback.high - data.feedback.low) / 4
    users, items, noise = descend(ratings.with_values((ratings.values - mean) / unit), params)
    return MF(
        ItemFactors(items), users.mean(axis=0), noise / (users.var(axis=0) + np.float32(1e-9)), mean, unit
    )


def descend(ratings: Sparse, params: Params) -> tuple[Floats, Floats, float]:
    """The vectors of users and of items, and the mean squared error in the last epoch.

    Users and items are each dealt into groups. Tiles that share neither group run side by side, so threads
    never write to the same vector and their number changes nothing.
    """
    random, f, size = np.random.default_rng(0), params.factors, len(ratings.values)
    users, items, rates = (blank(rows, f + 2 * params.biases) for rows in (len(ratings), ratings.width, 2))
    for vectors in (users, items):
        vectors[:, :f] = 0.1 * random.standard_normal((len(vectors), f), np.float32)
    rates[:, :f] = params.rate
    if params.biases:
        users[:, f + 1] = items[:, f] = 1
        rates[0, f] = rates[1, f + 1] = params.rate

    groups = 2 * isqrt(size // 200_000) or 1
    order = random.permutation(size)
    user, item = ratings.rows[order], ratings.columns[order]
    offsets, tiled = group((user + item) % groups * groups + user % groups, groups**2)
    tiles = list(
        zip(
            *(np.split(column[tiled], offsets[1:-1]) for column in (user, item, ratings.values[order])),
            strict=True,
        )
    )

    def visit(tile: tuple[Ints, Ints, Floats]) -> float:
        return step_through(*tile, users, items, rates, params.regularization, lanes(rates))

    for _ in track(range(params.epochs), "mf", params.epochs):
        squares = sum(sum(run(visit, tiles[at : at + groups])) for at in range(0, len(tiles), groups))
        if not isfinite(squares):
            raise InputError(f"mf diverged at rate={params.rate}. Try a lower rate.")
    items[ratings.column_counts() == 0] = 0
    return users, items, squares / size
