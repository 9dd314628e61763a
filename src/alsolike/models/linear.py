"""A ridge regression per user on item features: minimise ½ Σ (w·x + b − y)² + ½ λ ‖w‖², with b free.

With ratings, y is the user's ratings. Without, y is their weight on every item of the catalogue, mostly 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.errors import InputError
from alsolike.kernels.jit import Doubles, Floats, Ints
from alsolike.models.factors import ItemFactors
from alsolike.models.protocol import Allowed, Settings

TERMS = 200  # the most common ones are kept


class Params(Settings, frozen=True):
    regularization: Annotated[float, msgspec.Meta(gt=0)] = 1.0


@dataclass(frozen=True)
class Linear:
    features: ItemFactors
    regularization: float
    rated: bool
    low: float
    high: float

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        return self._with_intercept.best(self.weights(query), allowed, k)

    def score(self, query: Query, items: Sparse) -> Floats:
        return self._with_intercept.at(self.weights(query), items)

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        return self.features.similar(items, allowed, k)

    def predict(self, query: Query, items: Sparse, times: Doubles) -> Floats:
        known = (query.tastes.ratings.lengths > 0)[items.rows]
        return np.where(known, self.score(query, items).clip(self.low, self.high), np.float32(np.nan))

    def fits(self, items: int) -> bool:
        return self.features.fits(items)

    def weights(self, query: Query) -> Floats:
        """(w, b) for each row; zeros for a row with nothing to learn from."""
        x = self.features.vectors
        if not self.rated:
            likes = query.tastes.likes
            w = np.asarray(likes.to_scipy() @ self._projection)
            return np.column_stack([w, likes.row_sums() / len(x) - w @ x.mean(axis=0)]).astype(np.float32)
        ratings = query.tastes.ratings
        fitted = np.zeros((len(query), x.shape[1] + 1), np.float32)
        for row in np.flatnonzero(ratings.lengths).tolist():
            own = ratings.span(row, row + 1)
            w = own.values @ _projection(x[own.columns], self.regularization)
            fitted[row] = *w, own.values.mean() - w @ x[own.columns].mean(axis=0)
        return fitted

    @cached_property
    def _with_intercept(self) -> ItemFactors:
        x = self.features.vectors
        return ItemFactors(np.column_stack([x, np.ones(len(x), np.float32)]))

    @cached_property
    def _projection(self) -> Doubles:
        return _projection(self.features.vectors, self.regularization)


def _projection(features: Floats, regularization: float) -> Doubles:
    """P with w = y·P. For centred X it is X(XᵀX + λI)⁻¹ = (XXᵀ + λI)⁻¹X: the smaller one is solved."""
    x = features - features.mean(axis=0, dtype=np.float64)
    rows, width = x.shape
    if rows < width:
        return np.linalg.solve(x @ x.T + regularization * np.eye(rows), x).astype(np.float64)
    return np.linalg.solve(x.T @ x + regularization * np.eye(width), x.T).T.astype(np.float64)


def fit(data: Dataset, params: Params) -> Linear:
    """Numbers enter as they are, scaled into −1..1 if they exceed it; words and labels as TF-IDF."""
    table, features = data.catalog.faces, data.features
    numeric = [name for name, edges in zip(features.columns, features.edges, strict=True) if len(edges)]
    numbers = table.select(numeric).fill_null(strategy="mean").to_numpy().reshape(len(table), len(numeric))
    words = features.transform(table.drop(numeric))
    counts = words.column_counts()
    common = np.argsort(-counts, kind="stable")[: min(TERMS, np.count_nonzero(counts > 1))]
    x = np.column_stack(
        [numbers / np.abs(numbers).max(axis=0, initial=1), words.to_scipy()[:, common].toarray()]
    )
    if not x.shape[1]:
        raise InputError("linear needs attributes that items share. Give a catalogue with --items.")
    rated, scale = len(data.tastes.ratings.values) > 0, data.feedback
    return Linear(
        ItemFactors(np.ascontiguousarray(x, np.float32)), params.regularization, rated, scale.low, scale.high
    )
