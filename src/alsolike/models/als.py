"""Matrix factorization for implicit feedback, by alternating least squares (Hu, Koren and Volinsky, 2008).

    minimise  Σ (1 + alpha·weight) (liked − user·item)²  +  regularization (Σ ‖user‖² + Σ ‖item‖²)

The first sum runs over every user and item; `liked` is 1 where the weight is positive and 0 elsewhere.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels.als import descend
from alsolike.kernels.executor import balanced_spans, run
from alsolike.kernels.jit import Floats, Ints
from alsolike.kernels.vectors import blank, holds_vectors, lanes
from alsolike.models.factors import ItemFactors
from alsolike.models.protocol import Allowed, Settings


class Params(Settings, frozen=True):
    factors: Annotated[int, Meta(ge=1, le=1024)] = 64
    iterations: Annotated[int, Meta(ge=1)] = 15
    regularization: Annotated[float, Meta(ge=0)] = 10.0
    alpha: Annotated[float, Meta(ge=0)] = 10.0


@dataclass(frozen=True)
class ALS:
    factors: ItemFactors  # turned so that their Gram matrix is diagonal
    diagonal: Floats  # that diagonal, plus the regularization
    alpha: float

    def users(self, query: Query) -> Floats:
        """The vector that minimises the loss for each row's history."""
        likes = query.tastes.likes
        extra = likes.values * np.float32(self.alpha)
        return least_squares(likes.with_values(extra), 1 + extra, self.factors.vectors, self.diagonal, 0.01)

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
    solved = np.zeros((len(weights), fixed.shape[1]), np.float32)

    def block(span: tuple[int, int]) -> None:
        offsets, rows = weights.offsets[span[0] : span[1] + 1], solved[span[0] : span[1]]
        descend(offsets, *weights.arrays[1:], targets, fixed, diagonal, rows, 200, error, 1.0, lanes(fixed))

    run(block, balanced_spans(weights.offsets, 2**16))
    return solved


def fit(data: Dataset, params: Params) -> ALS:
    A = data.tastes.likes
    A = A.with_values(A.values * params.alpha)
    B = A.transposed()
    X, Y = blank(len(A), params.factors), blank(len(B), params.factors)
    Y[B.lengths > 0, : params.factors] = np.random.default_rng(0).normal(
        0, 0.01, ((B.lengths > 0).sum(), params.factors)
    )
    for h in range(2 * params.iterations + 1):
        M, x, y = (B, Y, X) if h % 2 else (A, X, Y)
        d, Q = np.linalg.eigh(y.T @ y)
        x[:], y[:] = x @ Q, y @ Q
        d = np.maximum(d, 1e-6) + np.float32(params.regularization)
        descend(*M.arrays, M.values + 1, y, d, x, 2, 0.0, 1.0, lanes(x))
    return ALS(ItemFactors(Y), d, params.alpha)
