from dataclasses import replace

import numpy as np
import pytest
from planted import NOISE, ask, dataset, grid, planted, predicted, rmse
from scipy.sparse import csr_array
from shops import GEAR, shop

from alsolike.data.sparse import Sparse
from alsolike.errors import InputError
from alsolike.kernels.executor import limit_threads
from alsolike.kernels.gibbs import draw_effects, draw_path
from alsolike.kernels.vectors import lanes
from alsolike.models import bayes
from alsolike.models.protocol import Rater

PARAMS = bayes.Params(sweeps=80)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_vectors_are_drawn_from_their_posterior(rng):
    seen = rng.random((12, 150)) < np.linspace(0, 1, 12)[:, None]
    ratings = Sparse.from_scipy(csr_array(rng.normal(size=seen.shape) * seen))
    weights, precisions = rng.uniform(1, 3, seen.sum()).astype("f"), rng.uniform(1, 9, 8).astype("f")
    others, means, noise = (rng.normal(size=(rows, 8)).astype("f") for rows in (150, 12, 12))
    drawn, errors = bayes.vectors_for(ratings, weights, others, means, precisions, lambda _: noise)
    for row, x in enumerate(drawn):
        mine = ratings.rows == row
        y, w, r = others[ratings.columns[mine]].astype("d"), weights[mine], ratings.values[mine]
        precision = np.diag(precisions) + y.T * w @ y
        mean = np.linalg.solve(precision, precisions * means[row] + y.T @ (w * r))
        assert x == pytest.approx(
            mean + np.linalg.solve(np.linalg.cholesky(precision).T, noise[row]), abs=1e-4
        )
        assert errors[mine] == pytest.approx(r - y @ x, abs=1e-4)


def test_effects_are_drawn_one_feature_at_a_time(rng):
    amounts = rng.normal(size=(5, 30)) * (rng.random((5, 30)) < 0.4)
    vectors, effects, noise = (rng.normal(size=(rows, 8)).astype("f") for rows in (30, 5, 5))
    precisions, shrinkage = rng.uniform(1, 9, (2, 8)).astype("f")
    rests, expected = (vectors - amounts.T @ effects).astype("f"), effects.astype("d")
    for feature, amount in enumerate(amounts):
        expected[feature] = 0
        precision = amount @ amount * precisions + shrinkage
        mean = amount @ (vectors - amounts.T @ expected) * precisions / precision
        expected[feature] = mean + noise[feature] / np.sqrt(precision)
    holders = Sparse.from_scipy(csr_array(amounts))
    draw_effects(*holders.arrays, rests, precisions, shrinkage, noise, effects, lanes(rests))
    assert effects == pytest.approx(expected, abs=1e-4)
    assert rests == pytest.approx(vectors - amounts.T @ expected, abs=1e-4)


def test_a_path_has_the_mean_and_covariance_of_its_gaussian_process(rng):
    times, weights = np.array([0, 0.5, 0.5, 0.7, 3, 99, 99.1]), np.array([2, 1, 3, 0, 1, 0, 4], "f")
    memory, targets = np.exp(-np.diff(times, prepend=-np.inf)).astype("f"), rng.normal(size=7).astype("f")
    prior = np.exp(-abs(times - times[:, None]))
    covariance = np.linalg.solve(np.eye(7) + prior * weights * 0.8**2, prior)
    mean = draw_path(memory, targets, weights, 0.8, np.zeros(7, "f"))
    root = np.array(
        [draw_path(memory, targets, weights, 0.8, noise) - mean for noise in np.eye(7, dtype="f")]
    )
    assert mean == pytest.approx(covariance @ (0.8 * weights * targets), abs=1e-5)
    assert root.T @ root == pytest.approx(covariance, abs=1e-5)


def test_it_finds_the_truth_and_the_noise_even_for_users_it_never_saw():
    stars, truth = planted(300)
    model = bayes.fit(dataset(stars[:200]), PARAMS)
    errors = np.where(np.isnan(stars), predicted(model, ask(dataset(stars))) - truth, np.nan)
    assert isinstance(model, Rater)
    assert max(rmse(errors[:200]), rmse(errors[200:])) < 0.55 * NOISE
    assert np.median(model.sharpness) ** -0.5 == pytest.approx(NOISE, rel=0.15)


def test_ratings_given_together_share_a_mood(rng):
    stars, truth = planted()
    day = rng.integers(0, 3, stars.shape)
    mood, seconds = np.take_along_axis(rng.normal(0, 0.5, (200, 3)), day, axis=1), 10**9 + day * 86400
    data = dataset((stars + mood).clip(1, 5), seconds)
    model, truth = bayes.fit(data, PARAMS), np.where(np.isnan(stars), truth + mood, np.nan).clip(1, 5)
    assert rmse(predicted(model, ask(data), seconds) - truth) < 0.25
    assert rmse(predicted(model, ask(data), 2e9) - truth) > 0.4
    assert np.array_equal(predicted(model, ask(data)), predicted(model, ask(data), data.period[1]))


def test_features_and_attributes_speak_for_new_items_and_users():
    good_item, kind_user = np.arange(60) % 2, np.arange(200)[:, None] % 2
    stars = (planted()[0] - 1 + good_item + kind_user).clip(1, 5)
    stars[:, -2:] = np.nan
    data = dataset(stars, tags=["poor", "good"] * 30, regions=["harsh", "kind"] * 100)
    strangers = replace(ask(data, [-1, -1]), traits=data.traits.take(np.array([0, 1], np.int32)))
    found = predicted(bayes.fit(data, PARAMS), strangers)
    assert (found[:, -1] - found[:, -2]).min() > 0.4
    assert (found[1] - found[0]).mean() > 0.4


def test_an_answer_does_not_depend_on_what_else_is_asked(rng):
    stars = planted()[0]
    data = dataset(stars, rng.integers(0, 9000, stars.shape))
    model, query = bayes.fit(data, bayes.Params(sweeps=10)), ask(data, [5])
    alone = model.predict(query, Sparse.singles(np.array([7], np.int32), 60), np.array([4000.0]))
    assert alone[0] == pytest.approx(predicted(model, ask(data), 4000)[5, 7], abs=1e-4)
    assert len(model.predict(ask(data, []), grid(ask(data, [])), np.empty(0))) == 0


def test_only_the_latest_rating_of_an_item_counts():
    first, later = ask(dataset(np.array([[1.0, 2]]))), ask(dataset(np.array([[5.0, np.nan]])))
    ratings, _ = bayes.timed_ratings(first.histories.then(later.histories), 2)
    assert (ratings.columns.tolist(), ratings.values.tolist()) == ([1, 0], [2, 5])


def test_the_gear_shop_gets_cautious_answers():
    data = shop(GEAR)
    found, ratings = (
        predicted(bayes.fit(data, bayes.Params()), ask(data, [*range(6), -1])),
        data.tastes.ratings,
    )
    assert 1 < found.min() <= found.max() <= 5
    assert rmse(found[ratings.rows, ratings.columns] - ratings.values) < ratings.values.std()
    assert found[-1] == pytest.approx(np.full(7, 3.9), abs=0.6)


@pytest.mark.parametrize("stars", [[[4.0]], [[5.0] * 4] * 4])
def test_one_rating_or_one_value_predicts_itself(stars):
    data = dataset(np.array(stars))
    assert predicted(bayes.fit(data, PARAMS), ask(data)) == pytest.approx(np.array(stars), abs=0.2)


def test_threads_and_row_order_change_nothing(rng):
    stars = planted(3000)[0]
    data, params = dataset(stars, rng.integers(0, 9000, stars.shape)), bayes.Params(6, sweeps=4)
    with limit_threads(1):
        one = predicted(bayes.fit(data, params), ask(data))
    with limit_threads(3):
        three = predicted(bayes.fit(replace(data, events=data.events.reverse()), params), ask(data))
    assert np.array_equal(one, three)


def test_events_without_ratings_are_refused():
    with pytest.raises(InputError, match="--column rating="):
        bayes.fit(shop({"ana": ["tent"]}), PARAMS)


def test_arrays_of_the_wrong_shape_do_not_fit():
    model = bayes.fit(shop(GEAR), PARAMS)
    assert model.fits(7)
    assert not model.fits(8)
    assert not replace(model, precisions=model.precisions[:, :4]).fits(7)
    assert not replace(model, effects=model.effects[:, :7]).fits(7)
