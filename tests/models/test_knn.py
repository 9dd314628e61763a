import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from shops import GEAR, shop

import alsolike
from alsolike.data.query import Query
from alsolike.data.shards import Shards
from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import limit_threads
from alsolike.models import item_knn, user_knn
from alsolike.models.protocol import Allowed, Rater
from alsolike.models.vote import Baseline
from alsolike.models.weights import ItemWeights, top_cosines

PLAIN = {"baselines": False, "rating_shrink": 0}
both = pytest.mark.parametrize("module", [item_knn, user_knn])


def random_shop(rated):
    rng = np.random.default_rng(0)
    met = rng.random((60, 25)) < rng.uniform(0.03, 0.6, (60, 1))
    stars = rng.uniform(1, 5, met.shape)
    return shop(
        {
            f"u{u}": {f"i{i}": stars[u, i] if rated else None for i in np.flatnonzero(row)}
            for u, row in enumerate(met)
        }
    )


def everyone(data):
    return Query.of(data.histories, data.feedback, len(data.catalog))


def dense(rows, empty=0.0):
    table = np.full((len(rows), rows.width), empty)
    table[rows.rows, rows.columns] = rows.values
    return table


def all_pairs(data):
    return Sparse.from_scipy(csr_array(np.ones((len(data.users), len(data.catalog)))))


def predictions(model, data):
    asked = all_pairs(data)
    return dense(asked.with_values(model.predict(everyone(data), asked, np.full(len(asked.columns), np.nan))))


def listed(model, data, user):
    query = everyone(data).take(np.array([data.users.number(user)], np.int32))
    best = model.candidates(query, Allowed(np.ones(query.items, bool), query.tastes.owned), 10)
    return data.catalog.products.names.gather(best.columns).to_list()


def nearest(sims, k):
    """Each row's k largest positive entries, and zeros."""
    sims = np.nan_to_num(sims).astype(np.float32).clip(0)
    np.put_along_axis(sims, np.argsort(-sims, axis=1, kind="stable")[:, k:], 0, axis=1)
    return sims


def shared_cosines(rows, shrink):
    known, values = np.isfinite(rows).astype(float), np.nan_to_num(rows)
    n, squares = known @ known.T, values**2 @ known.T
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(n >= 2, values @ values.T / np.sqrt(squares * squares.T) * n / (n + shrink), np.nan)


@pytest.mark.parametrize(
    ("centred", "one", "other", "expected"),
    [
        (False, "tent", "stove", 0.9782),
        (False, "tent", "lamp", 0.9574),
        (True, "tent", "stove", -0.1325),
        (True, "tent", "lamp", -0.0655),
        (True, "poles", "stove", -0.8682),
        *((centred, "tent", other, np.nan) for centred in (False, True) for other in ("mug", "hammock")),
    ],
)
def test_textbook_cosines(centred, one, other, expected):
    data = shop(GEAR)
    model = item_knn.fit(data, item_knn.Params(centred=centred, **PLAIN))
    pair, by_user = (
        (data.catalog.number(one), data.catalog.number(other)),
        model.vote.centre.residuals(data.tastes.ratings),
    )
    sims = dense(top_cosines(by_user.transposed(), by_user, 7, 0), np.nan)
    assert sims[pair] == pytest.approx(expected, abs=5e-5, nan_ok=True)
    assert dense(model.nearest)[pair] == pytest.approx(expected if expected > 0 else 0, abs=5e-5)


def test_raw_cosine_of_two_pairs():
    data = shop({"u1": {"A": 5, "B": 4}, "u2": {"A": 4, "B": 5}})
    assert item_knn.fit(data, item_knn.Params(centred=False, **PLAIN)).nearest.values == pytest.approx(
        [40 / 41] * 2
    )


@pytest.mark.parametrize(("k", "expected"), [(2, 3.02), (1, 4)])
def test_textbook_weighted_prediction(k, expected):
    data = shop({"u1": {"B": 4, "C": 2}, "u2": {"A": 5}})
    vote = item_knn.fit(data, item_knn.Params(k=k, **PLAIN)).vote
    sims = Sparse(np.array([0, 2, 2, 2]), np.array([1, 2], np.int32), np.array([0.98, 0.95], np.float32), 3)
    model = item_knn.RatingItemKnn(ItemWeights(sims), vote, sims)
    assert predictions(model, data)[0, 0] == pytest.approx(expected, abs=0.005)


def test_no_positive_neighbour_gives_a_labelled_fallback():
    rec = alsolike.train(shop(GEAR), "item-knn", PLAIN)
    rating, source = rec.predict_many(pl.DataFrame({"user": ["chi"], "item": ["tent"]})).row(0)[-2:]
    assert source == "top-rated"
    assert 1 <= rating <= 5


@both
@pytest.mark.parametrize("settings", [{}, PLAIN, {"centred": False}])
def test_predictions_match_the_equation(module, settings):
    data = random_shop(rated=True)
    model = module.fit(data, module.Params(k=4, **settings))
    vote, ratings, asked = model.vote, data.tastes.ratings, all_pairs(data)
    centred = dense(vote.centre.residuals(ratings), np.nan)
    baseline = dense(asked.with_values(vote.baseline.at(ratings, asked)))
    residuals, turn = dense(ratings, np.nan) - baseline, np.transpose if module is item_knn else np.asarray
    sims, shifts = shared_cosines(turn(centred), vote.shrink), []
    for column in turn(residuals).T:
        voters = nearest(sims * np.isfinite(column), 4)
        weight = np.where(voters.any(axis=1), voters.sum(axis=1) + vote.damping, np.nan)
        shifts.append(voters @ np.nan_to_num(column) / weight)
    expected, unrated = (baseline + turn(np.array(shifts).T)).clip(1, 5), np.isnan(residuals)
    np.testing.assert_allclose(predictions(model, data)[unrated], expected[unrated], atol=1e-3)


def test_baselines_recover_additive_biases():
    rng = np.random.default_rng(0)
    truth = 3 + rng.uniform(-1, 1, (300, 1)) + rng.uniform(-1, 1, 300)
    row, column = (side.astype(np.int32) for side in np.nonzero(rng.random(truth.shape) < 0.5))
    ratings = Sparse.of(row, column, truth[row, column].astype(np.float32), truth.shape)
    assert np.abs(Baseline.of(Shards([ratings])).residuals(ratings).values).max() < 0.1


@pytest.mark.parametrize("max_pairs", [30_000, 60])
def test_item_weights_match_the_equation(max_pairs):
    data = random_shop(rated=True)
    x = dense(data.tastes.likes)
    x = x[np.argsort((x > 0).sum(axis=1), kind="stable")]
    lengths = (x > 0).sum(axis=1, keepdims=True)
    weighted = x * np.median(lengths[lengths > 1]) / np.maximum(lengths, 2)
    norms, related = np.sqrt((weighted * x).sum(axis=0)), weighted * (lengths > 1)
    taken = related * (((related > 0) * lengths).cumsum(axis=0) <= max_pairs)
    assert (taken != related).any() == (max_pairs == 60)
    sims = (taken * (related * x).sum(axis=0) / (taken * x).sum(axis=0)).T @ x / (np.outer(norms, norms) + 3)
    np.fill_diagonal(sims, 0)
    model = item_knn.fit(data, item_knn.Params(k=5, shrink=3, max_pairs=max_pairs))
    np.testing.assert_allclose(dense(model.weights.matrix), nearest(sims, 5), rtol=1e-5)


def test_user_scores_match_the_equation():
    data = random_shop(rated=True)
    x, asked = dense(data.tastes.likes), all_pairs(data)
    n, norms = np.sign(x) @ np.sign(x).T, np.linalg.norm(x, axis=1).clip(1e-9)
    sims = x @ x.T / np.outer(norms, norms) * n / (n + 2) * (n < np.diag(n))
    scores = user_knn.fit(data, user_knn.Params(k=5, shrink=2)).score(everyone(data), asked)
    np.testing.assert_allclose(dense(asked.with_values(scores)), nearest(sims, 5) @ x, rtol=1e-5)


@both
def test_one_huge_order_counts_for_little(module):
    small = {f"o{n}": [f"a{n}", f"b{n}", f"c{n}"] for n in range(50)}
    data = shop(small | {"huge": ["a0", *(f"x{n}" for n in range(499))], "new": ["a0"]})
    query = everyone(data).take(np.array([data.users.number("new")], np.int32))
    best = module.fit(data, module.Params()).candidates(
        query, Allowed(np.ones(query.items, bool), query.tastes.owned), 3
    )
    assert data.catalog.products.names.gather(best.columns[:2]).to_list() == ["b0", "c0"]
    assert best.values[2] < best.values[0] / 10


@both
def test_a_long_chain_stays_sparse(module):
    data = shop({f"u{i}": [f"{i:05}", f"{i + 1:05}"] for i in range(60_000)})
    model, query = module.fit(data, module.Params()), everyone(data)
    lists = model.candidates(query, Allowed(np.ones(query.items, bool), query.tastes.owned), 10)
    assert len(lists.columns) == 2 * 60_000 - 2
    assert listed(model, data, "u7") == ["00006", "00009"]
    assert not isinstance(model, Rater)


def test_users_with_nothing_new_take_no_neighbours_place():
    data = shop({"me": ["A", "B"], "twin": ["A", "B"], "part": ["A"], "other": ["A", "C", "D"]})
    assert listed(user_knn.fit(data, user_knn.Params(k=1)), data, "me") == ["C", "D"]


@both
def test_purchases_and_good_ratings_count_and_poor_ratings_do_not(module):
    data = shop(
        {
            "buyer": {"A": None, "bought": None},
            "fan": {"A": 5, "loved": 5, "hated": 1},
            "me": {"A": None},
            "critic": {"A": 1},
        }
    )
    model = module.fit(data, module.Params())
    assert sorted(listed(model, data, "me")) == ["bought", "loved"]
    assert listed(model, data, "critic") == []


@both
def test_nobody_likes_anything(module):
    data = shop({"u1": {"A": 0, "B": 0}, "u2": {"A": 0, "B": 0}, "u3": {"C": 0}})
    model = module.fit(data, module.Params())
    assert listed(model, data, "u1") == []
    assert np.isnan(predictions(model, data)).all()


@both
def test_thread_count_changes_nothing(module):
    rng = np.random.default_rng(0)
    data = shop({f"u{u}": {f"i{i}": int(rng.integers(1, 6)) for i in rng.choice(40, 6)} for u in range(700)})
    with limit_threads(1):
        alone = predictions(module.fit(data, module.Params()), data)
    with limit_threads(3):
        np.testing.assert_array_equal(predictions(module.fit(data, module.Params()), data), alone)


@pytest.mark.parametrize("name", ["item-knn", "user-knn"])
def test_saved_models_answer_alike(name, tmp_path):
    rec = alsolike.train(shop(GEAR), name)
    rec.save(tmp_path / "model")
    loaded = alsolike.load(tmp_path / "model")
    assert loaded.predict("ana", "poles") == rec.predict("ana", "poles")
    assert loaded.similar("tent").equals(rec.similar("tent"))
    assert loaded.similar("tent")["source"][0] == name
    assert not loaded.model.fits(8)
