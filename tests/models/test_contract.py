"""What holds for every model."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from shops import GEAR, SIMULATED, listed, read, shop, simulated, trained

import alsolike
from alsolike.data.sparse import Sparse
from alsolike.models.protocol import Allowed
from alsolike.training import MODELS

IMPERSONAL = {"popular", "top-rated"}
NEED_RATINGS, NEED_CONTENT = {"top-rated", "mf"}, {"content", "linear"}
pytestmark = pytest.mark.parametrize("model", MODELS)


def users(count=40):
    return simulated().users.names.head(count).to_list()


def test_candidates_are_allowed_ordered_and_scored_as_score_does(model):
    rec = trained(model)
    items = len(rec.catalog)
    for user in users(10):
        query = rec.query(user)
        allowed = Allowed(np.arange(items) % 3 > 0, query.tastes.owned)
        best = rec.model.candidates(query, allowed, 8)
        assert allowed.items[best.columns].all()
        assert not best.among(allowed.barred).any()
        assert len(set(best.columns)) == len(best.columns) <= 8
        assert (np.diff(best.values) <= 0).all()
        np.testing.assert_allclose(rec.model.score(query, best), best.values, rtol=1e-3, atol=1e-3)
        everything = Sparse(
            np.array([0, items]), np.arange(items, dtype=np.int32), np.zeros(items, "f4"), items
        )
        assert np.isfinite(rec.model.score(query, everything)).all()


def test_a_batch_gives_the_lists_that_single_requests_do(model):
    rec = trained(model)
    alone = pl.concat(rec.recommend(user) for user in users())
    batch = rec.recommend_many(users())
    assert_frame_equal(
        alone.select("user", "rank", "score"), batch.select("user", "rank", "score"), abs_tol=1e-3
    )
    assert (alone["item"] == batch["item"]).mean() > 0.98  # rounding may swap near ties


def test_a_known_user_is_only_a_history(model):
    rec = alsolike.train(alsolike.read(SIMULATED.events(6_000), items=SIMULATED.items), model)
    events = SIMULATED.events(6_000)
    user = events.drop_nulls("rating")["user"].drop_nulls().sort()[0]
    twin = rec.query("twin", recent=events.filter(user=user).with_columns(user=pl.lit("twin")))
    twin.live[:] = False
    np.testing.assert_array_equal(
        rec.rank(twin, 10).items.columns, rec.rank(rec.query(user), 10).items.columns
    )


def test_lists_are_personal(model):
    lists = trained(model).recommend_all().filter(source=model)
    assert len(lists) > 100
    scores = lists.group_by("item").agg(pl.col("score").n_unique())["score"]
    assert (scores.max() > 5) == (model not in IMPERSONAL)


def test_strangers_get_a_full_labelled_list(model):
    rec = trained(model)
    for lists in (
        rec.recommend("nobody"),
        rec.recommend(cart=[]),
        rec.recommend(cart=["nothing"]),
        rec.top(),
    ):
        assert len(lists) == 10
        assert lists["score"].is_finite().all()
        assert set(lists["source"]) == ({model} if model in IMPERSONAL else {"popular"})


def test_similar_leaves_the_product_out_and_knows_the_unknown(model):
    rec = trained(model)
    best = rec.top(1).row(0, named=True)
    similar = rec.similar(best["item"])
    assert len(similar) == 10
    assert best["product"] not in similar["product"]
    with pytest.raises(alsolike.InputError, match="'nothing' is unknown"):
        rec.similar("nothing")


def test_a_saved_model_gives_the_same_lists(model, tmp_path):
    rec = trained(model)
    rec.save(tmp_path / "model")
    loaded = alsolike.load(tmp_path / "model")
    assert_frame_equal(loaded.recommend_many(users()), rec.recommend_many(users()))
    assert loaded.predict(users()[3], rec.top()["item"][0]) == rec.predict(users()[3], rec.top()["item"][0])
    assert str(loaded.verdict) == str(rec.verdict)


def test_row_order_and_thread_count_change_no_list(model):
    events, items = (
        table.sample(fraction=1, shuffle=True, seed=1) for table in (SIMULATED.events(6_000), SIMULATED.items)
    )
    other = alsolike.train(alsolike.read(events, items=items, profiles=SIMULATED.profiles), model, threads=1)
    assert listed(other.recommend_all()) == listed(trained(model).recommend_all())


def test_a_new_item_is_found_by_its_content_without_retraining(model):
    rec = trained(model)
    old = SIMULATED.items.filter(item=rec.top(1)["item"][0])
    new = old.with_columns(item=pl.lit("new"), group=pl.lit("new"), title=pl.col("title") + " II")
    rec = rec.with_items(pl.concat([SIMULATED.items, new]))
    assert "new" in listed(rec.similar(old["item"][0])) or model in IMPERSONAL
    assert listed(rec.recommend(users()[0], allow=["new"])) == ["new"]
    assert "new" not in listed(rec.recommend(cart=["new"]))
    assert old["item"][0] in listed(rec.similar("new", 3))
    assert 1 <= rec.predict(users()[0], "new") <= 5


def test_the_gear_shop(model):
    data = shop(GEAR)
    if model in NEED_CONTENT:
        with pytest.raises(alsolike.InputError, match="--items"):
            alsolike.train(data, model)
        return
    rec = alsolike.train(data, model)
    for user, rated in GEAR.items():
        assert set(listed(rec.recommend(user))) == set(rec.catalog.products.names) - set(rated)
        assert 1 <= rec.predict(user, "hammock") <= 5


@pytest.mark.parametrize(
    "events",
    [
        "user,item / u,A",
        "user,item,quantity / u,A,-1 / v,B,-2",
        "user,item,rating / u,A,1 / u,B,1 / v,A,2",
        "user,item,rating / u,A,0 / u,B,0 / v,A,4 / v,C,5",
        "order,user,item / o1,,A / o1,,B / o2,,C",
        "user,item,timestamp / u,A,2024-01-01 / u,B,2024-01-01 / v,A,2024-01-01",
        "user,item,timestamp,rating / u,A,2024-01-01,5 / u,B,2024-01-02,4",
    ],
)
def test_the_smallest_shops(model, events):
    data = read(events, "item,tags / A,tea;green / B,mug / C,tea;black / D,mug;big")
    if model in NEED_RATINGS and "rating" not in events:
        with pytest.raises(alsolike.InputError, match="ratings"):
            alsolike.train(data, model)
        return
    rec = alsolike.train(data, model)
    assert sorted(listed(rec.top())) == ["A", "B", "C", "D"]
    assert sorted(listed(rec.similar("A"))) == sorted(listed(rec.recommend(cart=["A"]))) == ["B", "C", "D"]
    assert rec.recommend_all()["score"].is_finite().all()


def test_an_unknown_parameter_is_named(model):
    with pytest.raises(alsolike.InputError, match="colour"):
        alsolike.train(simulated(), model, {"colour": 3})
