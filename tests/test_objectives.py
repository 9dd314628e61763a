"""Objectives, their floor and their probabilities; and exploration's choice of items."""

from datetime import datetime
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from shops import listed, read, table

import alsolike
from alsolike import InputError
from alsolike.data.sparse import Sparse
from alsolike.kernels.promote import promote
from alsolike.ranking.calibrator import RIDGE, Calibrator
from alsolike.ranking.exploration import Exposure
from alsolike.simulation import Shop

SHOP, CUT = Shop(users=2_000, products=80, days=300), datetime(2024, 9, 20)
OBJECTIVES = ["five-star", "click", "purchase", "revenue", "profit"]


def sellers(sales, items=None, **columns):
    """Bestsellers from each item's number of buyers. `columns` give each item's events a value."""
    rows = [
        {"user": f"{item}{buyer}", "item": item} | {name: values[item] for name, values in columns.items()}
        for item, buyers in sales.items()
        for buyer in range(buyers)
    ]
    return alsolike.train(alsolike.read(pl.DataFrame(rows), items=items and table(items)), "popular")


@cache
def events():
    """With a star more on every rating, so that there are enough fives to calibrate."""
    return SHOP.events(80_000).with_columns((pl.col("rating") + 1).clip(1, 5))


@cache
def calibrated():
    past = events().filter(pl.col("timestamp") < CUT)
    return alsolike.train(alsolike.read(past, items=SHOP.items), "als", objective="revenue")


@cache
def evaluation():
    return alsolike.evaluate(alsolike.read(events(), items=SHOP.items), "als", split=CUT)


@pytest.mark.parametrize("floor", [0.0, 0.3, 0.6, 1.0])
def test_each_place_goes_to_the_greatest_gain_above_the_floor(floor):
    random = np.random.default_rng(0)
    rows = [np.sort(random.integers(-5, 9, size))[::-1].astype(np.float32) for size in (0, 1, 2, 30, 7)]
    offsets = np.cumsum([0, *map(len, rows)])
    gain, expected = random.integers(-2, 6, offsets[-1]).astype(float), []
    for start, scores in zip(offsets, rows, strict=False):
        leads, left = scores.astype(float) - scores[-1:], list(range(len(scores)))
        for lead in leads:
            best = max(
                (entry for entry in left if leads[entry] >= floor * lead), key=lambda e: gain[start + e]
            )
            left.remove(best)
            expected.append(start + best)
    assert promote(offsets, np.concatenate(rows), gain, floor).tolist() == expected


def test_the_calibrator_minimises_the_penalised_log_loss():
    random = np.random.default_rng(0)
    clues = random.normal([0, 50, 0], [1, 20, 3], (2_000, 3))
    happened = random.random(2_000) < expit(clues @ [1, -0.03, 0] - 1)

    def loss(w):
        odds = w[0] + clues @ w[1:]
        return (np.logaddexp(0, odds) - happened * odds).sum() + RIDGE / 2 * (w[1:] ** 2 @ clues.var(axis=0))

    best, calibrator = minimize(loss, np.zeros(4)).x, Calibrator.of(clues, happened)
    assert calibrator(clues) == pytest.approx(expit(best[0] + clues @ best[1:]), abs=1e-3)
    assert calibrator(np.array([[1e9, 50, 0]])) == calibrator(np.array([[clues[:, 0].max(), 50, 0]]))


SALES = {"a": 20, "b": 19, "c": 18, "junk": 2, "z": 1}
PRICES = "item,price,cost / a,10,5 / b,50,49 / c,30,10 / junk,1000000,1 / z,10,5"


def test_revenue_and_profit_follow_price_and_margin():
    rec = sellers(SALES, PRICES)
    assert listed(rec.top(3)) == ["a", "b", "c"]
    assert listed(rec.top(3, objective="revenue")) == ["b", "c", "a"]
    assert listed(rec.top(3, objective="profit")) == ["c", "a", "b"]


def test_no_margin_lifts_an_unwanted_product():
    rec = sellers(SALES, PRICES)
    assert listed(rec.top(5, objective="profit"))[3:] == ["junk", "z"]
    assert listed(rec.top(1, objective="profit", floor=0)) == ["junk"]
    assert listed(rec.top(5, objective="profit", floor=1)) == listed(rec.top(5))


def test_value_is_that_of_the_variant_shown_today():
    rec = sellers(
        {"a": 20, "b-s": 15, "b-l": 4, "z": 1},
        "item,group,price,stock / a,a,10,1 / b-s,b,5,1 / b-l,b,50,1 / z,z,1,1",
    )
    assert listed(rec.top(1, objective="revenue")) == ["a"]
    assert listed(rec.with_items(table("item,stock / b-s,0")).top(1, objective="revenue")) == ["b-l"]
    assert listed(rec.with_items(table("item,price / b-s,90")).top(1, objective="revenue")) == ["b-s"]


def test_an_item_with_no_price_gains_nothing():
    rec = sellers(SALES, "item,price / a, / b,5 / c,5 / junk,5 / z,5")
    assert listed(rec.top(3, objective="revenue")) == ["b", "c", "a"]


def test_usual_quantities_count():
    rec = sellers(
        {"a": 20, "b": 19, "z": 1}, quantity={"a": 1, "b": 24, "z": 1}, price=dict.fromkeys("abz", 2)
    )
    assert listed(rec.top(1, objective="revenue")) == ["b"]


def test_watch_time_is_a_shrunk_mean():
    rec = sellers({"a": 60, "b": 59, "c": 58, "z": 1}, watch_time={"a": 10, "b": 20, "c": 300, "z": 900})
    assert listed(rec.top(1, objective="watch-time")) == ["c"]
    usual = (600 + 59 * 20 + 58 * 300 + 900) / 178
    assert rec.objectives.watched(np.array([3, 9])) == pytest.approx([(900 + 10 * usual) / 11, usual])


def test_five_stars_are_not_fours():
    rec = sellers({"a": 60, "b": 30, "z": 1}, rating={"a": 4, "b": 5, "z": 1})
    assert listed(rec.top(2)) == ["a", "b"]
    assert listed(rec.top(2, objective="five-star")) == ["b", "a"]


@pytest.mark.parametrize(
    ("objective", "missing"),
    [
        ("revenue", "prices"),
        ("profit", "prices and costs"),
        ("five-star", "ratings"),
        ("watch-time", "values"),
        ("click", "views"),
    ],
)
def test_an_objective_says_what_the_data_lacks(objective, missing):
    data = read("user,item,event / u,a,purchase / v,b,purchase")
    with pytest.raises(InputError, match=f"{objective} needs {missing},"):
        alsolike.train(data, "popular", objective=objective)
    with pytest.raises(InputError, match=f"{objective} needs {missing},"):
        alsolike.train(data, "popular").top(objective=objective)


def test_without_a_calibrator_there_is_no_probability_and_one_notice(caplog):
    rec = sellers(SALES, PRICES)
    for _ in range(2):
        assert rec.top(3, objective="revenue")["probability"].to_list() == [None] * 3
    assert caplog.text.count("train with --objective revenue") == 1


@pytest.mark.parametrize("model", ["popular", "item-knn", "als"])
@pytest.mark.parametrize("rows", ["u,a,1", "u,a,1 / v,b,2", "u,a,1 / u,b,2 / v,a,1"])
def test_too_few_events_to_calibrate_still_give_lists(model, rows):
    rec = alsolike.train(read(f"user,item,price / {rows}"), model, objective="revenue")
    assert rec.top(1)["probability"].to_list() == [None]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_kind_of_list_has_probabilities(objective):
    rec, item = calibrated(), SHOP.items["item"][0]
    asked = {"n": 5, "objective": objective}
    for lists in (rec.recommend("c00001", **asked), rec.top(**asked), rec.similar(item, **asked)):
        assert lists["probability"].is_between(0, 1, "none").to_list() == [True] * 5


def test_a_list_is_the_same_in_a_batch_composed_and_after_saving(tmp_path):
    rec = calibrated()
    rec.save(tmp_path / "model")
    alone = rec.recommend("c00001")
    batch = alsolike.load(tmp_path / "model").recommend_many(["c00002", "c00001"]).filter(user="c00001")
    for other in (batch, rec.recommend("c00001", caps={"brand": 10})):
        assert listed(other) == listed(alone)
        assert other["probability"].to_list() == pytest.approx(alone["probability"].to_list(), abs=1e-4)


def test_the_trade_off_matches_the_raw_events():
    rec, measured = calibrated(), evaluation().objectives
    assert measured["objective"].to_list() == ["relevance", *OBJECTIVES]
    assert measured["watch_time"].null_count() == len(measured)
    assert measured["ndcg"][0] == pytest.approx(evaluation().table["ndcg"][0])
    later = events().filter(pl.col("timestamp") >= CUT).join(SHOP.items["item", "group", "cost"], on="item")
    units = pl.col("quantity") * pl.col("event").replace_strict({"purchase": 1, "return": -1}, default=0)
    kept = later.group_by("user", product="group").agg(pl.col("price", "cost").max(), units=units.sum())
    lists = rec.recommend_many(later["user"].drop_nulls().unique(), objective="profit", in_stock=False)
    hits = lists.join(kept.filter(pl.col("units") > 0), on=["user", "product"])
    row, count = measured.filter(objective="profit").row(0, named=True), evaluation().counts["lists"]
    assert row["revenue"] * count == pytest.approx((hits["units"] * hits["price"]).sum(), rel=1e-3)
    assert row["profit"] * count == pytest.approx(
        (hits["units"] * (hits["price"] - hits["cost"])).sum(), rel=1e-3
    )
    assert row["profit"] > measured["profit"][0]
    assert row["price"] > measured["price"][0]


def test_probabilities_come_true_in_a_later_period():
    bins = evaluation().calibration
    assert bins["items"].sum() == 10 * evaluation().counts["lists"]
    assert bins["predicted"].is_sorted()
    assert bins["predicted"].mean() == pytest.approx(bins["observed"].mean(), rel=0.2)
    assert bins["observed"][-1] > 2 * bins["observed"][0]


def test_evaluation_calibrates_on_the_past_alone():
    query, bins = evaluation().papers[0].exam.query, evaluation().calibration
    predicted = calibrated().rank(query, 10, in_stock=False, objective="purchase").extras["probability"]
    assert (bins["predicted"] * bins["items"]).sum() == pytest.approx(predicted.sum(), rel=1e-4)


def test_exploration_keeps_trying_a_young_item_until_it_is_established():
    counts, flags = np.array([0, 1, 3, 4, 30, 40, 50, 60, 70, 80.0]), np.arange(10)
    exposure = Exposure(counts, new=flags == 9, young=np.isin(flags, [3, 8, 9]), shown=np.zeros(10))
    assert np.flatnonzero(exposure.untried(np.ones(10, bool))).tolist() == [0, 1, 3, 9]


def test_exploration_favours_what_is_chosen_when_shown():
    young = np.ones(2, bool)
    exposure = Exposure(np.array([0, 9.0]), young, young, np.array([60, 60.0]))
    twice = Sparse(np.array([0, 2, 4]), np.array([0, 1, 0, 1], np.int32), np.zeros(4, np.float32), 2)
    drawn, chances = exposure.draw(twice, np.array([0.0, 0.99]))
    assert drawn.columns.tolist() == [0, 1]
    assert chances == pytest.approx(np.array([1 / 4**3, 1 / 2]) / (1 / 4**3 + 1 / 2))
