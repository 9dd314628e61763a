from dataclasses import replace

import numpy as np
import pytest
from planted import anything, ask, dataset, grid, planted
from scipy.sparse import csr_array

from alsolike.data.sparse import Sparse
from alsolike.errors import InputError
from alsolike.kernels.als import improve
from alsolike.kernels.executor import limit_threads
from alsolike.kernels.vectors import blank, lanes
from alsolike.models import als
from alsolike.models.factors import ItemFactors

PARAMS = als.Params(factors=5, regularization=2, alpha=4)


@pytest.fixture(scope="module")
def data():
    stars = planted()[0]
    stars[:, -1] = np.nan
    return dataset(stars)


def system(size):
    """Random rows, from empty to several batches long, with the matrix of each one's equations."""
    rng = np.random.default_rng(size)
    weights = rng.uniform(1, 9, (20, 150)) * (rng.random((20, 150)) < np.linspace(0, 1, 20)[:, None])
    fixed, diagonal = rng.normal(0, 0.3, (150, size)).astype("f"), rng.uniform(1, 20, size).astype("f")
    matrices = np.diag(diagonal) + np.einsum("ri,ia,ib->rab", weights, fixed, fixed)
    return Sparse.from_scipy(csr_array(weights)), fixed, diagonal, matrices, (weights + (weights > 0)) @ fixed


def exact(likes, fixed):
    """One half of textbook alternating least squares."""
    confidence = 1 + PARAMS.alpha * likes
    matrices = np.einsum("ri,ia,ib->rab", confidence, fixed, fixed) + 2 * np.eye(fixed.shape[1])
    return np.linalg.solve(matrices, ((confidence * (likes > 0)) @ fixed)[..., None])[..., 0]


def loss(likes, items):
    users = exact(likes, items)
    misfit = (1 + PARAMS.alpha * likes) * ((likes > 0) - users @ items.T) ** 2
    return misfit.sum() + 2 * ((users**2).sum() + (items**2).sum())


@pytest.mark.parametrize("size", [8, 24])
def test_least_squares_solves_each_row(size):
    weights, fixed, diagonal, matrices, rights = system(size)
    solved = als.least_squares(weights, 1 + weights.values, fixed, diagonal, 1e-6)
    assert solved == pytest.approx(np.linalg.solve(matrices, rights[..., None])[..., 0], abs=1e-4)


@pytest.mark.parametrize("stretch", [1.0, 1.7])
def test_a_step_heads_for_the_best_point_in_its_plane(stretch):
    weights, fixed, diagonal, matrices, rights = system(8)
    start = np.random.default_rng(0).normal(size=(20, 8)).astype("f")
    moved = start.copy()
    improve(*weights.arrays, fixed, diagonal, moved, stretch, lanes(fixed))
    for x, matrix, right, found in zip(start, matrices, rights, moved, strict=True):
        residual = right - matrix @ x
        plane = np.column_stack([x, residual / diagonal**1.6])
        step = plane @ np.linalg.lstsq(plane.T @ matrix @ plane, plane.T @ residual, rcond=1e-6)[0]
        assert found == pytest.approx(x + stretch * step, abs=1e-3)


def test_blank_rows_are_padded_and_aligned():
    assert blank(3, 9).shape == (3, 16)
    assert all(blank(rows, 8).ctypes.data % 64 == 0 for rows in range(1, 9))


def test_the_fit_reaches_the_loss_of_exact_alternation(data):
    likes, items = data.tastes.likes.to_scipy().toarray(), np.random.default_rng(0).normal(size=(60, 5))
    for _ in range(15):
        items = exact(likes.T, exact(likes, items))
    assert loss(likes, als.fit(data, PARAMS).factors.vectors) < 1.002 * loss(likes, items)


def test_fold_in_minimises_the_loss_alone_or_in_a_batch(data):
    model = als.fit(data, PARAMS)
    users = model.users(ask(data))
    assert users == pytest.approx(
        exact(data.tastes.likes.to_scipy().toarray(), model.factors.vectors), abs=0.01
    )
    assert np.array_equal(model.users(ask(data, [7])), users[[7]])


def test_lists_need_evidence_and_agree_with_scores(data):
    model, query = als.fit(data, PARAMS), ask(data, [0, -1, 1])
    found = model.candidates(query, anything(query), 100)
    assert found.lengths.tolist() == [59, 0, 59]
    assert 59 not in found.columns
    assert model.score(query, found) == pytest.approx(found.values, abs=1e-5)
    assert np.isfinite(model.score(query, grid(query))).all()


@pytest.mark.parametrize("users", [6, 300])
def test_the_defaults_keep_two_crowds_apart(users):
    stars = np.where(np.add.outer(np.arange(users), np.arange(8)) % 2, np.nan, 5)
    stars[0, 2] = np.nan
    data = dataset(stars)
    model, query = als.fit(data, als.Params(factors=8)), ask(data, [0])
    assert set(model.candidates(query, anything(query), 4).columns) == {0, 2, 4, 6}
    assert set(model.similar(np.array([1], np.int32), anything(query), 4).columns) == {1, 3, 5, 7}


@pytest.mark.parametrize("regularization", [None, 0, 1e-9, 1e6])
@pytest.mark.parametrize("alpha", [0, 40, 1e6])
def test_tiny_data_with_many_factors_stays_finite(regularization, alpha):
    data = dataset(np.array([[5, 5, np.nan], [np.nan, 5, 5], [5, np.nan, np.nan]]))
    model = als.fit(data, als.Params(32, 100, regularization, alpha))
    assert np.isfinite(model.factors.vectors).all()
    assert np.isfinite(model.users(ask(data))).all()


def test_nothing_liked_gives_no_lists():
    data = dataset(np.full((3, 3), 2.0))
    assert not als.fit(data, PARAMS).candidates(ask(data), anything(ask(data)), 3).lengths.any()


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_fit_that_diverges_is_an_error(data, monkeypatch):
    monkeypatch.setattr(als, "STRETCH", 1e30)
    with pytest.raises(InputError, match="diverged"):
        als.fit(data, PARAMS)


def test_threads_and_row_order_change_nothing():
    data = dataset(planted(9000, 60)[0])
    with limit_threads(1):
        one = als.fit(data, PARAMS)
    with limit_threads(3):
        three = als.fit(replace(data, events=data.events.reverse()), PARAMS)
    assert np.array_equal(one.factors.vectors, three.factors.vectors)


def test_arrays_of_the_wrong_shape_do_not_fit(data):
    model = als.fit(data, PARAMS)
    assert model.fits(60)
    assert not model.fits(61)
    assert not replace(model, diagonal=model.diagonal[:4]).fits(60)
    assert not als.ALS(ItemFactors(np.ones((60, 5), "f")), np.ones(5, "f"), 1).fits(60)
