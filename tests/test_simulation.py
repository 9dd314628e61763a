from datetime import timedelta
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from alsolike.errors import InputError
from alsolike.simulation import Shop
from alsolike.simulation import shop as shop_module

SHOP = Shop()


@pytest.fixture(scope="module")
def log():
    """The default events, with each one's product."""
    return SHOP.events().join(SHOP.items.drop("price"), on="item", maintain_order="left")


def only(log, event):
    return log.filter(pl.col("event") == event)


def test_a_seed_fixes_every_table_whatever_the_order_of_asking():
    first, second = Shop(users=200), Shop(users=200)
    events, items, profiles = first.events(), first.items, first.profiles
    assert second.profiles.equals(profiles)
    assert second.items.equals(items)
    assert second.events().equals(events)
    assert not Shop(seed=1, users=200).events().equals(events)


@pytest.mark.parametrize(
    ("users", "products", "days", "count"), [(1, 24, 1, 1), (3, 25, 7, 500), (90, 999, 30, 77)]
)
def test_any_size_gives_exactly_the_events_asked_for(users, products, days, count):
    shop = Shop(users=users, products=products, days=days)
    events = shop.events(count)
    assert len(events) == count
    assert events["timestamp"].is_sorted()
    assert events["timestamp"].max() < shop_module.OPENING + timedelta(days)
    assert shop.items["group"].n_unique() == products
    assert set(events["item"]) <= set(shop.items["item"])


def test_chunks_share_no_customer_session_or_order(monkeypatch):
    monkeypatch.setattr(shop_module, "CHUNK", 1000)
    chunks = list(Shop(users=200).chunks(4321))
    assert len(chunks) == 5
    assert sum(map(len, chunks)) == 4321
    for column in ("user", "session", "order"):
        assert pl.concat(chunk[column].drop_nulls().unique() for chunk in chunks).is_unique().all()


def test_the_catalogue_has_variants_gaps_and_pictures(log):
    items = SHOP.items
    assert items["item"].is_unique().all()
    assert items["title"].is_unique().all()
    assert len(items) > 1.5 * items["group"].n_unique()
    assert 0 < (items["stock"] == 0).mean() < 0.15
    assert (items["cost"] < items["price"]).all()
    assert 2 <= len(set(items["group"]) - set(log["group"])) <= 10
    assert items["image"].n_unique() == items["category"].n_unique()
    for image in items["image"].unique():
        assert ElementTree.fromstring(unquote(image.removeprefix("data:image/svg+xml,"))).tag.endswith("svg")


def test_effects_follow_their_causes(log):
    for effect, cause, keys in [
        ("cart", "view", ["session", "item"]),
        ("return", "purchase", ["user", "order", "item"]),
        ("rating", "purchase", ["user", "item"]),
    ]:
        earliest = only(log, cause).group_by(keys).agg(caused=pl.col("timestamp").min())
        effects = only(log, effect).join(earliest, on=keys, how="left")
        assert len(effects) > 100
        assert (effects["caused"] < effects["timestamp"]).all(ignore_nulls=False)


def test_guests_have_sessions_and_an_order_has_one_buyer_and_time(log):
    guests = log.filter(pl.col("user").is_null())
    assert 0.05 < len(guests) / len(log) < 0.15
    assert not guests["session"].has_nulls()
    orders = only(log, "purchase").group_by("order").agg(pl.col("user", "timestamp").n_unique())
    assert orders["user"].max() == orders["timestamp"].max() == 1
    assert set(only(log, "rating")["rating"]) == {1, 2, 3, 4, 5}


def test_gas_goes_with_stoves_and_is_bought_again_but_tents_are_not(log):
    bought = only(log, "purchase")
    orders = bought.group_by("order").agg(**{c: (pl.col("category") == c).any() for c in ("gas", "stoves")})
    assert orders.filter("stoves")["gas"].mean() > 3 * orders["gas"].mean()
    gaps = bought.drop_nulls("user").with_columns(gap=pl.col("timestamp").diff().over("user", "group"))
    assert abs(gaps.filter(category="gas")["gap"].median() - timedelta(45)) < timedelta(5)
    assert gaps.filter(category="tents")["gap"].is_null().all()


def test_seasons_and_profiles_show_in_the_events(log):
    skiing = pl.col("tags").str.contains("skiing").mean()
    by_month = dict(log.group_by(pl.col("timestamp").dt.month()).agg(skiing).rows())
    assert by_month[1] > 2 * by_month[7]
    by_region = dict(log.join(SHOP.profiles, on="user").group_by("region").agg(skiing).rows())
    assert by_region["mountains"] > 1.3 * by_region["coast"]


def test_appeal_is_the_truth_behind_the_log(log):
    views = only(log, "view").drop_nulls("user")
    day = (views["timestamp"] - shop_module.OPENING).dt.total_days()
    seen = SHOP.appeal(views["user"], views["item"], day)
    assert seen.click.min() > 0
    assert seen.click.mean() > 2 * SHOP.appeal(views["user"].shuffle(0), views["item"], day).click.mean()
    carts = len(only(log, "cart").drop_nulls("user"))
    assert (seen.purchase / seen.click).sum() / shop_module.CHECKOUT == pytest.approx(carts, rel=0.03)


def test_appeal_broadcasts_and_is_zero_before_a_launch(log):
    users, groups = SHOP.profiles["user"].to_numpy()[:5, None], SHOP.items["group"].unique().sort()
    during, after = SHOP.appeal(users, groups, SHOP.days - 1), SHOP.appeal(users, groups, SHOP.days)
    assert after.click.shape == (5, SHOP.products)
    assert np.all((after.purchase > 0) & (after.purchase < after.click) & (after.click < 1))
    unlaunched = set(groups.filter(during.click.sum(axis=0) == 0))
    assert unlaunched
    assert not unlaunched & set(log["group"])


def test_mistakes_are_named():
    with pytest.raises(InputError, match="24 products"):
        Shop(products=5)
    with pytest.raises(InputError, match="at least one"):
        SHOP.events(0)
    with pytest.raises(InputError, match="nobody"):
        SHOP.appeal(["nobody"], ["p0001"], 0)
