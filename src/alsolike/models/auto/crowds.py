"""What kinds of people choose each item, going by their tastes and by their attributes."""

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Floats
from alsolike.kernels.triangle import combine_rows
from alsolike.models import als
from alsolike.models.auto.links import FAST, faded_likes
from alsolike.models.weights import ItemWeights

TRAIT_ITEMS = 2_000


def directions(data: Dataset) -> Floats:
    """Items by ALS factors, at unit length."""
    return _unit(
        als.fit(data, als.Params(factors=64, iterations=6, regularization=20, alpha=8)).factors.vectors
    )


def audiences(data: Dataset, factors: Floats) -> Floats:
    """For each item, the shrunk mean direction of the users who chose it recently."""
    users = _unit(combine_rows(*data.tastes.likes.arrays, factors))
    recent = faded_likes(data, FAST).transposed()
    return combine_rows(*recent.divided(recent.row_sums() + 1).arrays, users)


def trait_lifts(data: Dataset) -> ItemWeights:
    """The shrunk log of how often users with a trait chose each of the most popular items, over chance."""
    likes = data.tastes.likes
    if not len(data.traits.values):
        return ItemWeights(Sparse.empty(data.traits.width, likes.width))
    common = np.argsort(-likes.column_counts(), kind="stable")[:TRAIT_ITEMS].astype(np.int32)
    votes = likes.divided(np.sqrt(likes.row_sums())).to_scipy()[:, common]
    seen = (data.traits.to_scipy().T @ votes).toarray()
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / (seen.sum() or 1)
    lift = np.log((seen + 0.5) / (expected + 0.5), dtype=np.float32)
    offsets = np.arange(len(lift) + 1) * len(common)
    return ItemWeights(Sparse(offsets, np.tile(common, len(lift)), lift.ravel(), likes.width))


def _unit(vectors: Floats) -> Floats:
    """In place."""
    vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None] + np.float32(1e-6)
    return vectors
