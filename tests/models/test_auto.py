"""`auto` as a whole: every shape of shop, an honest verdict, and lists that make sense."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from shops import SIMULATED, listed, read, simulated, trained

import alsolike
from alsolike.evaluation import splits
from alsolike.evaluation.exams import Examiner
from alsolike.evaluation.marking import Paper
from alsolike.ranking.rules import Rules
from alsolike.simulation import Shop
from alsolike.training import auto

OPENING, TIME, KIND = datetime(2024, 1, 1), pl.col("timestamp"), pl.col("event")
SHAPES = {
    "one event": lambda events: events.head(1),
    "one user": lambda events: events.with_columns(user=pl.lit("u")),
    "one item": lambda events: events.with_columns(item=pl.col("item").first()),
    "one instant": lambda events: events.with_columns(timestamp=OPENING),
    "only guests": lambda events: events.drop_nulls("session").drop("user"),
    "orders without times": lambda events: events.filter(KIND == "purchase").select("order", "item"),
    "users without times": lambda events: events.drop_nulls("user").select("user", "item"),
    "positions": lambda events: events.drop_nulls("user").select("user", "item").with_row_index("position"),
    "only returns": lambda events: events.with_columns(event=pl.lit("return")).drop_nulls("user"),
    "only low ratings": lambda events: events.drop_nulls("user").select("user", "item", TIME, rating=1),
    "some times missing": lambda events: events.with_columns(pl.when(TIME.dt.second() % 30 > 0).then(TIME)),
    "a week": lambda events: events.with_columns(timestamp=OPENING + (TIME - OPENING) / 30),
    "a decade": lambda events: events.with_columns(timestamp=OPENING + (TIME - OPENING) * -18),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("catalogue", [False, True])
def test_every_shape_of_shop(shape, catalogue):
    events = SHAPES[shape](SIMULATED.events(500))
    rec = alsolike.train(alsolike.read(events, items=SIMULATED.items if catalogue else None), in_stock=False)
    item, products = events["item"][0], len(rec.catalog)
    assert len(rec.top(5)) == min(5, products)
    for lists in rec.recommend(n=5, cart=[item]), rec.similar(item, 5):
        assert len(lists) == min(5, products - 1)
        assert lists["score"].is_finite().all()
    assert rec.recommend_all()["score"].is_finite().all()


@pytest.mark.parametrize("timed", [False, True])
def test_the_trial_behind_the_verdict_saw_nothing_of_its_period(timed):
    """With other items in the events that it is judged on, it gives the same scores."""
    events = SIMULATED.events(3_000).drop_nulls("user").with_row_index("position")
    events = events.select("user", "item", "event", "timestamp" if timed else "position")
    data = alsolike.read(events, items=SIMULATED.items)
    rehearsal = auto.rehearse(data, Rules())
    judged, key = rehearsal.split.future.events, "timestamp" if timed else "position"
    unseen, item = pl.col(key).is_in(judged[key].implode()), pl.col("item")
    changed = replace(
        data, events=data.events.with_columns(item=pl.when(unseen).then(item.first()).otherwise(item))
    )
    trials = [
        r.trial(Rules(), auto.signals_without([])) for r in (rehearsal, auto.rehearse(changed, Rules()))
    ]
    assert trials[0].model.network.members
    assert trials[0].recommend_all().equals(trials[1].recommend_all())

    verdict, exam = alsolike.train(data).verdict, Examiner(rehearsal.split, False).main_exam()
    assert verdict.score == pytest.approx(Paper.of("auto", trials[0], exam, 10).ndcg)
    assert verdict.score != alsolike.train(changed).verdict.score


@pytest.mark.parametrize(("events", "shops"), [(200, 8), (2_000, 2)])
def test_a_small_shop_does_about_as_well_as_with_the_best_part(events, shops):
    marks = {model: [] for model in ("auto", "popular", "ease", "item-knn", "als", "content")}
    for seed in range(shops):
        shop = Shop(seed, users=events // 15, products=60, days=200)
        data = alsolike.read(shop.events(2 * events), items=shop.items)
        split = splits.split(data, data.events["timestamp"].sort()[events])
        examiner = Examiner(split, False)
        exams = [examiner.customers(), examiner.carts(), examiner.visits()]
        for model, found in marks.items():
            rec = alsolike.train(split.past, model)
            found.extend(n for exam in exams for n in Paper.of(model, rec, exam, 10).accuracy["ndcg"])
    assert np.mean(marks["auto"]) > 0.95 * max(map(np.mean, marks.values()))


def test_similar_gives_alternatives_and_a_cart_what_goes_with_it():
    shop = Shop(users=800, products=120)
    rec, items = alsolike.train(alsolike.read(shop.events(), items=shop.items), in_stock=False), shop.items
    category = dict(items.select("item", "category").rows())
    stoves = items.filter(pl.col("category").str.contains("(?i)stove"))["item"]
    alike = [category[listed(rec.similar(stove, 1))[0]] for stove in stoves]
    assert set(alike) == {category[stoves[0]]}
    beside = [" ".join(category[i] for i in listed(rec.recommend(n=3, cart=[stove]))) for stove in stoves]
    assert np.mean(["gas" in names.lower() or "fuel" in names.lower() for names in beside]) > 0.5


def test_a_regular_purchase_comes_first_under_repeats():
    rows = [
        (f"u{user}", item, OPENING + timedelta(days=7 * week, hours=user))
        for user in range(40)
        for week in range(12)
        for item in (f"staple{user % 8}", f"treat{(5 * user + 7 * week) % 60}")
    ]
    events = pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")
    rec = alsolike.train(alsolike.read(events), repeats=True, wait_days=0)
    assert [listed(rec.recommend(f"u{user}", 1)) for user in range(8)] == [[f"staple{n}"] for n in range(8)]


def test_an_item_that_never_sold_competes_on_its_content():
    items = "item,tags / A,tea;green / B,mug / C,pot / M,spoon / N,tea;smoked"
    rec = alsolike.train(read("user,item / u,A / v,B / w,C", items))
    assert listed(rec.recommend("u", 1)) == ["N"]


def test_signals_can_be_left_out_by_group():
    plain = alsolike.train(simulated(), params={"without": "content,terms"})
    assert listed(plain.recommend_all()) != listed(trained("auto").recommend_all())
    with pytest.raises(alsolike.InputError, match=r"'colour'.*regression"):
        alsolike.train(simulated(), params={"without": ["colour"]})
