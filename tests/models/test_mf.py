from dataclasses import replace

import numpy as np
import pytest
from planted import NOISE, anything, ask, dataset, planted, predicted, rmse
from shops import GEAR, shop

from alsolike.errors import InputError
from alsolike.kernels.executor import limit_threads
from alsolike.kernels.sgd import step_through
from alsolike.kernels.vectors import lanes
from alsolike.models import mf
from alsolike.models.protocol import Rater

PARAMS = mf.Params(factors=4, epochs=60, regularization=0.02)


@pytest.mark.parametrize("biases", [0, 5])
def test_steps_match_plain_descent(biases):
    rng = np.random.default_rng(0)
    user, item, rating = *rng.integers(0, 9, (2, 200), np.int32), rng.normal(size=200).astype("f")
    users, items = rng.normal(0, 0.3, (2, 9, 8)).astype("f")
    p, q, expected, errors = users.astype("d"), items.astype("d"), [], np.empty_like(rating)
    for u, i, r in zip(user, item, rating, strict=True):
        expected.append(error := r - p[u] @ q[i])
        p[u], q[i] = p[u] + 0.05 * (error * q[i] - 0.1 * p[u]), q[i] + 0.05 * (error * p[u] - 0.1 * q[i])
        if biases:
            p[u, 6] = q[i, 5] = 1
    step_through(user, item, rating, errors, users, items, biases, 0.05, 0.1, lanes(users))
    assert errors == pytest.approx(expected, abs=1e-4)
    assert np.stack([users, items]) == pytest.approx(np.stack([p, q]), abs=1e-4)


def test_two_factors_learn_the_gear_shop():
    data = shop(GEAR)
    ratings = data.tastes.ratings
    textbook = {"factors": 2, "rate": 0.05, "regularization": 0.02, "biases": False}
    centred = ratings.with_values(ratings.values - ratings.values.mean())
    # The first epoch's error is near the ratings' own spread, 1.19.
    assert mf.descend(centred, mf.Params(epochs=1, **textbook))[2] ** 0.5 == pytest.approx(1.3, abs=0.15)
    assert mf.descend(centred, mf.Params(epochs=300, **textbook))[2] ** 0.5 < 0.2
    model = mf.fit(data, mf.Params(epochs=300, **textbook))
    stars = predicted(model, ask(data))
    assert isinstance(model, Rater)
    assert rmse(stars[ratings.rows, ratings.columns] - ratings.values) < 0.2
    assert stars.min() >= 1
    assert stars.max() == 5


def test_fold_in_predicts_about_as_well_as_the_trained_users():
    stars, truth = planted()
    data, unseen = dataset(stars), np.isnan(stars)
    model, ratings = mf.fit(data, PARAMS), data.tastes.ratings
    users, items, _ = mf.descend(ratings.with_values((ratings.values - model.mean) / model.unit), PARAMS)
    error = rmse((predicted(model, ask(data)) - truth)[unseen])
    assert error < 1.05 * rmse((model.mean + model.unit * users @ items.T - truth)[unseen])
    assert error < 0.7 * NOISE


def test_the_scale_of_the_ratings_does_not_matter():
    stars = planted()[0]
    small, large = (
        predicted(mf.fit(data, PARAMS), ask(data)) for data in map(dataset, (stars, 25 * stars - 24))
    )
    assert large == pytest.approx(25 * small - 24, abs=0.1)


def test_without_evidence_there_is_no_answer():
    stars = planted()[0]
    stars[:, -1] = np.nan
    data = dataset(stars)
    model, query = mf.fit(data, PARAMS), ask(data, [0, -1])
    found = model.candidates(query, anything(query), 100)
    assert found.lengths.tolist() == [59, 0]
    assert model.score(query, found) == pytest.approx(found.values, abs=1e-5)
    assert np.isnan(predicted(model, query)).tolist() == [[False] * 59 + [True], [True] * 60]


def test_similar_items_please_the_same_people_however_good_they_are():
    stars = planted()[0]
    stars[:, 1], stars[:, 2] = stars[:, 0] * 0.5 + 0.5, 2 * np.nanmean(stars[:, 0]) - stars[:, 0]
    data = dataset(stars.clip(1, 5))
    found = mf.fit(data, PARAMS).similar(np.array([0], np.int32), anything(ask(data, [0])), 60)
    cosine = dict(zip(found.columns, found.values, strict=True))
    assert cosine[1] > 0.5 > -0.5 > cosine[2]


def test_tiles_of_a_round_share_nothing_so_threads_change_nothing():
    data = dataset(planted(3000, 200)[0])
    rounds = mf.deal(data.tastes.ratings, np.random.default_rng(0))
    assert sum(len(tile[2]) for tiles in rounds for tile in tiles) == len(data.events)
    for first, second in rounds:
        assert not set(first[0]) & set(second[0])
        assert not set(first[1]) & set(second[1])
    with limit_threads(1):
        one = mf.fit(data, mf.Params(4, 3))
    with limit_threads(3):
        three = mf.fit(replace(data, events=data.events.reverse()), mf.Params(4, 3))
    assert np.array_equal(one.factors.vectors, three.factors.vectors)


def test_mistakes_are_named():
    with pytest.raises(InputError, match="--column rating="):
        mf.fit(shop({"ana": ["tent"]}), PARAMS)
    with pytest.raises(InputError, match="lower rate"):
        mf.fit(shop(GEAR), mf.Params(factors=4, rate=5))


def test_arrays_of_the_wrong_shape_do_not_fit():
    model = mf.fit(shop(GEAR), PARAMS)
    assert model.fits(7)
    assert not model.fits(8)
    assert not replace(model, stiffness=model.stiffness[:4]).fits(7)
