"""The two scorers against plain NumPy. Small whole numbers make sums exact and ties common."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from alsolike.data.sparse import Sparse
from alsolike.models.factors import ItemFactors, best_of
from alsolike.models.protocol import Allowed
from alsolike.models.weights import ItemWeights, best_entries, top_products

SHAPES = [(0, 5), (1, 1), (1, 3000), (3, 20_000), (7, 70), (1100, 300), (150, 6000)]
shapes = pytest.mark.parametrize(("rows", "items"), SHAPES)
sizes = pytest.mark.parametrize("k", [0, 1, 10, 400])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def whole(rng, shape, density=1.0):
    return (rng.integers(-3, 6, shape) * (rng.random(shape) < density)).astype(np.float32)


def shuffled(rng, dense):
    row, column = (side.astype(np.int32) for side in rng.permutation(np.argwhere(dense)).T)
    return Sparse.of(row, column, dense[row, column].astype(np.float32), dense.shape)


def some_allowed(rng, rows, items):
    """Rules with repeated bars, and the same as a mask."""
    free, barred = rng.random(items) < 0.9, rng.random((rows, items)) < 0.1
    return Allowed(free, shuffled(rng, barred).beside(shuffled(rng, barred))), free & ~barred


def assert_best(found, scores, eligible, k):
    order = np.argsort(np.where(eligible, -scores, np.inf), axis=1, kind="stable")[:, :k]
    kept = np.take_along_axis(eligible, order, axis=1)
    assert found.fits(*scores.shape)
    np.testing.assert_array_equal(found.lengths, kept.sum(axis=1))
    np.testing.assert_array_equal(found.columns, order[kept])
    np.testing.assert_allclose(found.values, np.take_along_axis(scores, order, axis=1)[kept], rtol=1e-6)


@shapes
@sizes
@pytest.mark.parametrize("shared", [False, True])
def test_best_of_dense_scores(rng, rows, items, k, shared):
    scores = whole(rng, items if shared else (rows, items), 0.7)  # holds both 0 and -0
    scores[scores == 2], scores[scores == 3] = -np.inf, np.nan
    allowed, eligible = some_allowed(rng, rows, items)
    full = np.broadcast_to(scores, (rows, items))
    assert_best(best_of(scores, allowed, k), full, eligible & np.isfinite(full), k)


@shapes
@sizes
def test_best_by_factors(rng, rows, items, k):
    users = whole(rng, (rows, 5), 0.5)
    vectors = whole(rng, (items, 5), 0.5) * rng.geometric(0.3, (items, 1)).astype(np.float32) ** 2
    allowed, eligible = some_allowed(rng, rows, items)
    eligible &= np.outer(users.any(axis=1), vectors.any(axis=1))
    assert_best(ItemFactors(vectors).best(users, allowed, k), users @ vectors.T, eligible, k)


@shapes
@sizes
@pytest.mark.parametrize("density", [0.01, 0.5])
def test_best_by_weights(rng, rows, items, k, density):
    profiles, matrix = whole(rng, (rows, 40), 0.2), whole(rng, (40, items), density)
    allowed, eligible = some_allowed(rng, rows, items)
    found = ItemWeights(shuffled(rng, matrix)).best(shuffled(rng, profiles), allowed, k)
    assert_best(found, profiles @ matrix, eligible & (profiles @ matrix > 0), k)


@shapes
def test_scores_of_given_items(rng, rows, items):
    left, right = whole(rng, (rows, 20), 0.3), whole(rng, (20, items), 0.3)
    asked = some_allowed(rng, rows, items)[0].barred
    expected = (left @ right)[asked.rows, asked.columns]
    np.testing.assert_array_equal(ItemWeights(shuffled(rng, right)).at(shuffled(rng, left), asked), expected)
    np.testing.assert_array_equal(ItemFactors(right.T.copy()).at(left, asked), expected)


@shapes
@sizes
@pytest.mark.parametrize("density", [0.01, 0.5])
def test_top_products_scaled_and_off_the_diagonal(rng, rows, items, k, density):
    left, right = whole(rng, (rows, 30), 0.2), whole(rng, (30, items), density)
    norms = rng.integers(1, 5, rows).astype(float), rng.integers(1, 5, items).astype(float)
    found = top_products(shuffled(rng, left), shuffled(rng, right), k, diagonal=False, norms=norms, shrink=2)
    scores = left @ right / (np.outer(*norms) + 2)
    assert_best(found, scores, (scores > 0) & ~np.eye(rows, items, dtype=bool), k)


@shapes
@sizes
def test_best_entries(rng, rows, items, k):
    dense = whole(rng, (rows, items), 0.2)
    assert_best(best_entries(shuffled(rng, dense), k), dense, dense != 0, k)


def test_similar_items():
    vectors = np.array([[1, 0], [30, 40], [4, 3], [0, 0]], np.float32)
    items = np.array([0, 3], np.int32)
    allowed = Allowed(np.ones(4, bool), Sparse(np.arange(3), items, np.ones(2, np.float32), 4))
    by_angle = ItemFactors(vectors).similar(items, allowed, 9)
    assert (by_angle.lengths.tolist(), by_angle.columns.tolist()) == ([2, 0], [2, 1])
    assert by_angle.values == pytest.approx([0.8, 0.6])
    by_row = ItemWeights(Sparse.from_scipy(csr_array(vectors @ vectors.T))).similar(items, allowed, 9)
    assert (by_row.lengths.tolist(), by_row.columns.tolist()) == ([2, 0], [1, 2])
