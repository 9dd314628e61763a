"""Bestsellers, the shrunk average, the per-user regression, content and EASE, against known answers."""

import numpy as np
import polars as pl
import pytest
from planted import ask, grid
from scipy.sparse import csr_array
from shops import GEAR, listed, read, shop, simulated, table

import alsolike
from alsolike.data.sparse import Sparse
from alsolike.models import ease

FILMS = "item,romance,action / f1,0.9,0 / f2,1.0,0.01 / f3,0.99,0 / f4,0.1,1.0 / f5,0,0.9"
STARS = {
    "Alice": {"f1": 5, "f2": 5, "f4": 0, "f5": 0},
    "Bob": {"f1": 5, "f3": 4, "f4": 0, "f5": 0},
    "Carol": {"f1": 0, "f3": 0, "f4": 5, "f5": 5},
    "Dave": {"f1": 0, "f2": 0, "f4": 4},
}


def test_the_shrunk_average():
    data = alsolike.Dataset(shop(GEAR).events, table("item / tent / hammock / stove / poles / unrated"))
    top = alsolike.train(data, "top-rated", {"m": 3}).top()
    assert listed(top) == ["tent", "hammock", "stove", "unrated", "poles"]
    assert top["score"].to_list() == pytest.approx([4.2449, 4.1786, 4.1190, 3.9048, 3.6190], abs=1e-4)
    assert alsolike.train(data, "top-rated", {"m": 3, "prior": 3.9}).predict("x", "hammock") == pytest.approx(
        4.175
    )


def test_m_is_the_ratio_of_noise_to_real_differences():
    rng = np.random.default_rng(0)
    stars = 5 + rng.normal(0, 0.5, 400) + rng.normal(0, 1.5, (30, 400))
    data = shop({f"u{u}": {f"i{i}": r for i, r in enumerate(row)} for u, row in enumerate(stars)})
    assert alsolike.train(data, "top-rated").model.m == pytest.approx(1.5**2 / 0.5**2, rel=0.2)


def test_zero_is_a_rating():
    rec = alsolike.train(read("user,item,rating / u1,A,0 / u1,B,0 / u2,A,4 / u2,C,5"), "top-rated", {"m": 0})
    assert rec.predict("u3", "A") == 2.0
    assert listed(rec.recommend("u1")) == ["C"]


def test_the_regression_per_user():
    ratings = shop(STARS).events.drop("event")
    rec = alsolike.train(alsolike.read(ratings, items=table(FILMS)), "linear", {"regularization": 0.1})
    assert rec.model.weights(rec.query("Alice"))[0] == pytest.approx([2.4422, -2.6665, 2.5521], abs=1e-4)
    pairs = [("Alice", "f3"), ("Bob", "f2"), ("Carol", "f2"), ("Dave", "f5")]
    assert [rec.predict(*pair) for pair in pairs] == pytest.approx([4.9699, 4.4445, 0.0337, 3.7419], abs=1e-4)
    assert rec.model.features.vectors[rec.catalog.number("f3")] @ [5, 0] == pytest.approx(4.95)


def test_the_regression_without_ratings_fits_the_whole_catalogue():
    rec = alsolike.train(read("user,item / u,f1 / u,f3", FILMS), "linear", {"regularization": 0.5})
    x = np.column_stack([table(FILMS).drop("item").cast(pl.Float64), np.ones(5)])
    expected = np.linalg.solve(x.T @ x + np.diag([0.5, 0.5, 0]), x.T @ [1, 0, 1, 0, 0])
    assert rec.model.weights(rec.query("u"))[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "items",
    [
        "item,title / A,Green tea bags / B,Coffee mug / N,Smoked teas",
        "item,title / A,绿茶 / B,杯子 / N,红茶",
        "item,category / A,Drinks > Green / B,Mugs / N,Drinks > Smoked",
        "item,weight / A,100 / B,900 / C,500 / D,700 / N,110",
    ],
)
def test_content_finds_an_item_with_no_events(items):
    rec = alsolike.train(read("user,item / u,A / v,B / w,B", items), "content")
    assert rec.recommend("u").select("item", "source").row(0) == ("N", "content")


def test_a_new_item_is_nearer_to_what_shares_its_tag():
    rec = alsolike.train(read("user,item / u,A / v,B / w,B", "item,tags / A,tea;green / B,mug"), "content")
    rec = rec.with_items(table("item,tags / A,tea;green / B,mug / N,tea;smoked"))
    assert listed(rec.similar("N")) == ["A", "B"]


def test_bestsellers_halve_with_age_and_one_user_cannot_make_one():
    events = "user,item,timestamp / a,old,2024-01-01 / b,old,2024-01-01 / c,old,2024-01-01 / d,new,2024-01-21"
    top = alsolike.train(read(events), "popular", {"half_life": 10}).top()
    assert dict(zip(top["item"], top["score"], strict=True)) == pytest.approx({"new": 1, "old": 0.75})
    fan = "user,item / " + " / ".join(["a,X"] * 20 + [f"u{u},Y" for u in range(5)])
    assert listed(alsolike.train(read(fan), "popular").top()) == ["Y", "X"]


def test_a_purchase_outweighs_a_view_unless_told_otherwise():
    events = "user,item,event / a,V,view / b,V,view / c,P,purchase"
    assert listed(alsolike.train(read(events), "popular").top()) == ["P", "V"]
    assert listed(alsolike.train(read(events, weights={"view": 1}), "popular").top()) == ["V", "P"]


def test_ease_is_the_closed_form():
    data = simulated()
    x = data.tastes.likes.to_scipy().toarray().astype(np.float64)
    p = np.linalg.inv(x.T @ x + 30 * np.eye(x.shape[1]))
    expected = x @ (np.eye(len(p)) - p / p.diagonal())
    query = ask(data)
    scores = ease.fit(data, ease.Params(regularization=30)).score(query, grid(query))
    np.testing.assert_allclose(scores.reshape(expected.shape), expected, atol=1e-4)


@pytest.mark.parametrize("size", [1, 256, 257, 700])
def test_the_inverse_in_panels(size):
    rng = np.random.default_rng(size)
    x = rng.random((300, size)) * (rng.random((300, size)) < 0.05)
    penalty = rng.uniform(1, 5, size)
    p = np.linalg.inv(x.T @ x + np.diag(penalty))
    weights = ease.solve(Sparse.from_scipy(csr_array(x.T)), penalty).head(size)
    np.testing.assert_allclose(weights, np.eye(size) - p / p.diagonal(), atol=2e-5)


def test_ease_keeps_within_the_memory_there_is(monkeypatch, caplog):
    monkeypatch.setattr(ease, "_free_memory", lambda: 4 * 500**2)
    number = np.arange(200_000)
    rec = alsolike.train(alsolike.read(pl.DataFrame({"user": number // 2, "item": number})), "ease")
    assert rec.model.weights.square.shape == (500, 500)
    assert "500 most popular of 200,000 items (capped by free memory)" in caplog.text
    assert len(rec.recommend(99_999)) == 10
