"""Matrix factorization for implicit feedback, by alternating least squares (Hu, Koren and Volinsky, 2008).

    minimise  Σ (1 + alpha·weight) (liked − user·item)²  +  regularization (Σ ‖user‖² + Σ ‖item‖²)

The first sum runs over every user and item; `liked` is 1 where the weight is positive and 0 elsewhere.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta
from threadpoolctl import threadpool_limits

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.errors import InputError
from alsolike.kernels.als import improve, solve
from alsolike.kernels.executor import balanced_spans, run, spans
from alsolike.kernels.jit import Floats, Ints
from alsolike.kernels.vectors import blank, holds_vectors, lanes
from alsolike.models.factors import ItemFactors
from alsolike.models.protocol import Allowed, Settings
from alsolike.progress import track

STRETCH = 1.7  # overshooting each half step (over-relaxation) saves iterations


class Params(Settings, frozen=True):
    factors: Annotated[int, Meta(ge=1, le=1024)] = 64
    iterations: Annotated[int, Meta(ge=1)] = 10
    regularization: Annotated[float, Meta(ge=0, le=1e9)] | None = None  # 20, or less on little data
    alpha: Annotated[float, Meta(ge=0, le=1e9)] | None = None  # from 2 on dense data to 50 on sparse


@dataclass(frozen=True)
class ALS:
    factors: ItemFactors  # turned so that their Gram matrix is diagonal
    diagonal: Floats  # that diagonal, plus the regularization
    alpha: float

    def users(self, query: Query) -> Floats:
        """The vector that minimises the loss for each row's history."""
        likes = query.tastes.likes
        extra = likes.values * np.float32(self.alpha)
        return least_squares(likes.with_values(extra), 1 + extra, self.factors.vectors, self.diagonal, 0.005)

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        return self.factors.best(self.users(query), allowed, k)

    def score(self, query: Query, items: Sparse) -> Floats:
        return self.factors.at(self.users(query), items)

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        return self.factors.similar(items, allowed, k)

    def fits(self, items: int) -> bool:
        vectors = self.factors.vectors
        return holds_vectors(vectors, items) and self.diagonal.shape == vectors.shape[1:]


def least_squares(weights: Sparse, targets: Floats, fixed: Floats, diagonal: Floats, error: float) -> Floats:
    """For each row, the x with (diagonal + Σ weight·yyᵀ) x = Σ target·y, to a relative `error`."""
    solved = np.empty((len(weights), fixed.shape[1]), np.float32)

    def block(span: tuple[int, int]) -> None:
        offsets, rows = weights.offsets[span[0] : span[1] + 1], solved[span[0] : span[1]]
        solve(offsets, weights.columns, weights.values, targets, fixed, diagonal, rows, error, lanes(fixed))

    run(block, balanced_spans(weights.offsets, 2**16))
    return solved


class Side:
    """The users or the items, during a fit."""

    def __init__(self, extra: Sparse, factors: int) -> None:
        self.extra, self.factors = extra, factors  # confidence above 1
        self.vectors = blank(len(extra), factors)
        self.gram = np.zeros((factors, factors))
        work = extra.offsets + np.arange(len(extra) + 1) * (16 + factors // 4)  # in entries
        self.blocks = balanced_spans(work, max(int(work[-1]) // 64, 2**17))

    def turn(self, basis: Floats, span: tuple[int, int]) -> None:
        for start, stop in spans(span[1] - span[0], 512):
            rows = self.vectors[span[0] : span[1]][start:stop, : self.factors]
            rows[:] = rows @ basis

    def align(self, other: "Side", regularization: float) -> tuple[Floats, Floats]:
        """Change basis so that the Gram matrix is diagonal and each factor is as large here as in `other`.

        That changes no score and can only lower the penalty. Returns the diagonal with the regularization
        added, and the change that `other` must make.
        """
        mine, axes = np.linalg.eigh(self.gram)
        mine, theirs = mine.clip(0), ((other.gram @ axes) * axes).sum(axis=0).clip(0)
        floor = 1e-6 * max(mine[-1], theirs.max()) + 1e-20  # more factors than the data has leaves some empty
        scale = ((mine + floor) / (theirs + floor)) ** 0.25 if theirs.any() else 1
        run(partial(self.turn, (axes / scale).astype(np.float32)), spans(len(self.vectors), 8192))
        self.gram = np.diag(mine / scale**2)
        diagonal = np.ones(self.vectors.shape[1], np.float32)
        diagonal[: self.factors] = mine / scale**2 + regularization + floor
        return diagonal, (axes * scale).astype(np.float32)

    def follow(self, other: "Side", regularization: float, stretch: float) -> None:
        """Lower the loss with `other` held still."""
        diagonal, basis = other.align(self, regularization)

        def block(span: tuple[int, int]) -> Floats:
            self.turn(basis, span)
            offsets, rows = self.extra.offsets[span[0] : span[1] + 1], self.vectors[span[0] : span[1]]
            improve(offsets, *self.extra.arrays[1:], other.vectors, diagonal, rows, stretch, lanes(rows))
            return rows[:, : self.factors].T @ rows[:, : self.factors]

        self.gram = np.array(run(block, self.blocks), np.float64).sum(axis=0)
        if not np.isfinite(self.gram).all():
            raise InputError("als diverged. Try a lower alpha or a higher regularization.")


def fit(data: Dataset, params: Params) -> ALS:
    likes, alpha, regularization = data.tastes.likes, params.alpha, params.regularization
    if alpha is None:
        cells = np.count_nonzero(likes.lengths) * np.count_nonzero(likes.column_counts())
        alpha = float(np.clip(0.03 * cells / max(len(likes.values), 1), 2, 50))
    if regularization is None:
        regularization = min(20, len(likes.values) ** 0.5 / 8)
    extra = likes.with_values(likes.values * alpha)
    users, items = Side(extra, params.factors), Side(extra.transposed(), params.factors)
    start = np.random.default_rng(0).random((extra.width, params.factors), np.float32) - 0.5
    start *= (items.extra.lengths > 0)[:, None] * np.float32(0.3)
    with threadpool_limits(1):
        items.vectors[:, : params.factors], items.gram = start, (start.T @ start).astype(np.float64)
        for iteration in track(range(params.iterations), "als", params.iterations):
            stretch = STRETCH if 0 < iteration < params.iterations - 1 else 1.0
            users.follow(items, regularization, stretch)
            items.follow(users, regularization, stretch)
        diagonal, _ = items.align(users, regularization)
    return ALS(ItemFactors(items.vectors), diagonal, alpha)
