"""The ways in which kernels save work on large inputs, against plain NumPy."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from alsolike.data.sparse import Sparse
from alsolike.kernels import bordering, signals, top, triangle


def sparse(dense):
    return Sparse.from_scipy(csr_array(dense))


def panels_of(matrix):
    tops = range(0, len(matrix), triangle.ROWS)
    return [matrix[at : at + triangle.ROWS, : at + triangle.ROWS].astype(np.float32) for at in tops]


@pytest.mark.parametrize(
    ("size", "density", "penalty", "late"),
    [(257, 0.02, 2, True), (800, 0.02, 2, True), (600, 0.2, 20, False), (600, 0.02, 0.01, False)],
)
def test_bordering_inverts_what_is_sparse_and_well_conditioned(size, density, penalty, late):
    x = np.random.default_rng(0).random((400, size)) < density
    matrix = x.T.astype(float) @ x + penalty * np.eye(size)
    panels, inverse = panels_of(matrix), np.linalg.inv(matrix)
    assert bordering.pays(panels, penalty) == late
    triangle.invert(panels, penalty)
    condition = matrix.sum(axis=1).max() / penalty
    for found, expected in zip(panels, panels_of(-inverse), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-7 * condition * inverse.max())


@pytest.mark.parametrize("usable", [1, 0.02, 0])
def test_a_long_list_is_the_head_of_a_full_sort(usable):
    rng, best = np.random.default_rng(0), top.vacant(1, 40)
    scores = rng.integers(-50, 50, 1_003).astype(np.float32)
    unusable = rng.random(len(scores)) >= usable
    scores[unusable] = rng.choice([np.nan, -np.inf], unusable.sum())
    top.among_entries(best, np.array([0, len(scores)]), np.arange(len(scores), dtype=np.int32), scores)
    expected = np.argsort(-scores, kind="stable")[: min(40, (~unusable).sum())]
    np.testing.assert_array_equal(top.ranked(best)[1], expected)


def test_follow_tells_apart_candidates_that_share_a_slot():
    items, candidates = 4_096, np.int32([3, 1_027, 3, 2_051, 700])
    weights = np.random.default_rng(0).random(items, np.float32)
    links = np.append(0, np.full(items, items)), np.arange(items, dtype=np.int32), weights
    ones = np.ones((1, 4), np.float32)
    found = signals.follow(
        (np.array([0, 1]), np.int32([0]), ones), ones, links, 1, np.array([0, 5]), candidates
    )
    np.testing.assert_allclose(found, weights[candidates, None].repeat(5, axis=1), rtol=1e-5)


def test_resemble_in_a_large_vocabulary():
    rng = np.random.default_rng(0)
    vectors = rng.random((8, 2_000)) * (rng.random((8, 2_000)) < 0.002)
    vectors[::2, 0] = 1
    vectors[1::2, 1] = 1
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    history = np.array([0, 1, 2]), np.int32([0, 1]), np.ones((2, 4), np.float32)
    asked = np.array([0, 8, 16]), np.tile(np.arange(8, dtype=np.int32), 2)
    found = signals.resemble(history, sparse(vectors).arrays, 2_000, *asked)
    np.testing.assert_allclose(found.T, np.tile((vectors[:2] @ vectors.T).ravel(), (4, 1)), atol=1e-6)
