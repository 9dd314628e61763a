"""Events and catalogue changes shape the very next list."""

import asyncio
import json
import time
from pathlib import Path

import httpx2
import polars as pl
import pytest
from service.shops import ITEMS, MARKUP, run, until

import alsolike
from alsolike.service.lists.snapshot import Snapshot
from alsolike.service.store.records import DAY, GLANCES


def kinds(items):
    return {item[:3] for item in items}


def test_an_event_shapes_the_next_list_of_its_user_alone(any_shop):
    api = any_shop.app()
    before, other = api.items(user=7), api.items(user=10)
    api.buy("7", before[0])
    assert before[0] not in api.everything(user=7)
    assert api.items(user=10) == other
    api.send({"user": "new/1", "item": "mug1", "event": "view"})
    assert kinds(api.items(user="new/1", n=3)) == {"mug"}
    assert "mug1" in api.everything(user="new/1")


def test_ids_are_the_same_as_number_or_text(shop):
    api = shop.app()
    lists = [
        api.ok(api.http.post("/v1/recommend", json={"user": user}))["items"] for user in (7, "7", 7.0, " 7")
    ]
    assert all(found == api.get("/v1/recommend", user=7)["items"] for found in lists)
    assert lists[0][0]["source"] == "item-knn"
    assert (
        api.items(user="Ana@Example.com")
        == alsolike.load("model").recommend("ana@example.com")["item"].to_list()
    )
    odd = ["0042", "42", "4.20", "4.2", "1e3", "nan", "NA", "9007199254740993", MARKUP, "a/b c&d"]
    for item in odd:
        api.change(item, title="odd")
    assert sorted(api.items(allow=odd)) == sorted(odd)


def test_a_retry_counts_once_and_a_cancellation_undoes(any_shop):
    api = any_shop.app()
    events = [
        {"user": "u", "item": "tea1", "event": "purchase", "event_id": key} for key in ("e1", "e2", "e2")
    ]
    assert api.send(*events) == {"accepted": 2, "duplicates": 1}
    assert api.send(*events) == {"accepted": 0, "duplicates": 3}
    api.buy("u", "tea1", event="cancel")
    assert "tea1" not in api.everything(user="u")
    api.buy("u", "tea1", event="cancel")
    assert "tea1" in api.everything(user="u")


def test_no_amount_of_browsing_hides_a_purchase(shop):
    api = shop.app()
    api.buy("u", "tea1")
    api.send(*[{"user": "u", "item": "tea2", "event": "view"}] * (2 * GLANCES))
    assert "tea1" not in api.everything(user="u")


@pytest.mark.parametrize("guest", ["visitor", "session"])
def test_a_guests_history_joins_the_account(any_shop, guest):
    api = any_shop.app()
    api.send({guest: "g", "item": "pot1", "event": "purchase"})
    as_guest = api.items(**{guest: "g"})
    assert kinds(as_guest[:3]) == {"pot"}
    assert api.items(user="bo") != as_guest == api.items(user="bo", **{guest: "g"})
    api.send({"user": "bo", guest: "g", "event": "login"})
    assert api.items(user="bo") == as_guest
    api.buy("bo", as_guest[0])
    assert api.items(**{guest: "g"}) == as_guest  # the next person at that computer sees nothing of bo's
    assert any_shop.train("--store") == 0
    assert {"pot1", as_guest[0]}.isdisjoint(alsolike.load("model").recommend("bo", 100)["item"])


def test_a_guest_whom_the_model_knows_brings_that_history(shop):
    api = shop.app()
    api.send({"user": 1, "visitor": 2, "event": "login"})
    assert set(api.everything(user=1)) < set(api.everything(user=2))
    assert len(api.everything(user=1)) == len(ITEMS) - 8


def test_a_placeholder_is_not_one_giant_user(shop):
    api = shop.app()
    api.send({"user": "undefined", "session": "s", "item": "pot1", "event": "purchase"})
    assert api.items(user="undefined") == api.items("top") != api.items(session="s")


@pytest.mark.parametrize("how", ["stock", "published", "delete"])
def test_a_hidden_item_stays_gone(any_shop, how):
    def offered(api):
        lists = api.everything(user=2), api.items("top", n=100), api.items("similar", item="tea1", n=100)
        return any(
            "tea0" in found for found in (*lists, api.everything(cart="tea1", pins="tea0=1", explore=3))
        )

    api, other = any_shop.app(), any_shop.app()
    assert offered(other)
    api.delete("items", item="tea0") if how == "delete" else api.change("tea0", **{how: 0})
    assert not offered(other)
    api.change("tea0", price=1)
    for step in (any_shop.train, lambda: any_shop.train("--store"), lambda: run("rollback model")):
        assert step() == 0
        assert not offered(any_shop.app())
    api.change("tea0", stock=1, published=True)
    assert offered(other)


def test_a_new_item_is_recommended_from_its_content(any_shop):
    api = any_shop.app()
    assert "unknown" in api.buy("early", "N")["notes"][0]
    assert "Unknown" in api.change("N", stock=0)["notes"][0]
    assert (
        "no such columns: size" in api.change("N", title="smoked tea", tags="tea;smoked", size=3)["notes"][0]
    )
    assert "N" not in api.everything()
    api.change("N", stock=3, category="tea", colour="blue", price=2)
    assert kinds(api.items("similar", item="N", n=3)) == kinds(api.items(user="early", n=3)) == {"tea"}
    assert api.everything(cart="tea1").index("N") < api.everything(cart="tea1").index("mug0")
    assert api.items(filter="colour = 'blue' AND price < 3") == ["N"]
    for options in ("", "--store"):  # its events are then in the model, and the file still lacks it
        any_shop.train(options)
        assert "N" in any_shop.app().everything()


def test_a_product_stands_for_its_variants(shop):
    api = shop.app()
    for size in "SM":
        api.change(f"hat-{size}", group="hat", title="hat", stock=1)
    api.change("hat-S", stock=5)
    api.change("hat", stock=0)
    assert api.items(allow="hat") == shop.app().items(allow="hat") == []
    api.change("hat-M", stock=5)
    assert api.items(allow="hat") == shop.app().items(allow="hat") == ["hat-M"]


@pytest.mark.parametrize("through", ["serve", "train"])
def test_the_newer_of_a_change_and_a_file_wins_field_by_field(shop, through):
    def cells(api):
        found = api.get("/v1/top", n=100, in_stock=False, fields=["price", "stock", "brand"])["items"]
        return {entry["item"]: (entry["price"], entry["stock"], entry["brand"]) for entry in found}

    api = shop.app()
    api.change("tea0", price=1, stock=1, brand="Own")
    api.change("tea1", published=False)
    api.delete("items", item="tea2")
    api.change("N", title="new")
    assert cells(shop.app(items="items.csv"))["tea0"] == (1, 1, "Own")
    time.sleep(0.02)
    pl.read_csv("items.csv").with_columns(price=50).write_csv("items.csv")
    api.change("tea0", stock=2)
    if through == "train":
        shop.train()
    found = cells(shop.app(items="items.csv" if through == "serve" else None))
    assert found["tea0"] == (50, 2, "Own")
    assert set(ITEMS) ^ set(found) == {"tea1", "tea2"}


def test_the_catalogue_and_the_config_are_read_again(shop):
    shop.configure("[placements.cart]\nn = 2\n")
    api = shop.app(items="items.csv")
    assert len(api.items(placement="cart")) == 2
    shop.configure("[placements.cart]\nn = 3\nfilter = \"category = 'pot'\"\n")
    pl.read_csv("items.csv").filter(pl.col("item") != "tea0").write_csv("items.csv")
    until(lambda: len(api.items(placement="cart")) == 3 and "tea0" not in api.everything())
    shop.configure("[placements.cart]\nn = -1\n")
    until(lambda: "config" in api.get("/v1/status")["problems"])
    assert kinds(api.items(placement="cart")) == {"pot"}
    assert api.get("/health") == {"status": "degraded"}


def test_lists_are_logged_with_positions_and_propensities(any_shop):
    api = any_shop.app()
    answer = api.get("/v1/recommend", user="ana@example.com", n=5, page=2)
    api.send(
        {
            "user": "ana@example.com",
            "item": answer["items"][0]["item"],
            "event": "click",
            "list": answer["id"],
        }
    )
    (logged,) = until(api.store.lists)
    assert (logged.id, logged.first_rank, logged.version) == (answer["id"], 6, answer["version"])
    assert json.loads(logged.items) == [entry["item"] for entry in answer["items"]]
    assert json.loads(logged.sources)[-1] == "explore"
    assert json.loads(logged.propensities) == [1, 1, 1, 1, answer["items"][-1]["propensity"]]
    assert api.store.rows("SELECT list, person FROM alsolike_events") == [(logged.id, logged.person)]
    assert "ana" not in logged.person
    api.store.log([logged._replace(id="old", time=time.time() - 31 * DAY)])
    api.http.portal.call(api.upkeep.expire_lists)
    assert api.store.lists() == [logged]


def test_a_later_page_follows_its_seed_into_the_next_round(shop):
    api = shop.app()
    seed = api.get("/v1/recommend", n=6)["seed"]

    def pages(**rules):
        return [
            api.items(user=user, n=6, page=page, explore=2, **rules) for user in range(9) for page in (1, 2)
        ]

    before = pages()
    api.store.count_showings(dict.fromkeys(ITEMS[::2], 1_000), seed + 1)
    assert api.get("/v1/recommend", n=6)["seed"] == seed + 1
    assert pages(seed=seed) == before != pages()


def test_light_changes_give_the_catalogue_that_a_fresh_start_would(shop):
    items = pl.read_csv("items.csv").with_columns(group="p" + (pl.int_range(pl.len()) // 2).cast(pl.String))
    items.write_csv("items.csv")
    assert shop.train("--force") == 0
    api = shop.app()
    for item, fields in [
        ("tea1", {"stock": 0, "price": 1}),
        ("p3", {"published": False}),
        ("mug0", {"cost": 2}),
        ("tea6", {"published": True, "stock": 3}),
        ("tea0", {"stock": 0}),
    ]:
        api.items("top", explain=True)  # works out the faces, which a change then mends
        api.change(item, **fields)
    service = api.service
    ours, fresh = service.snapshot(), Snapshot.of(service.snapshot().edition, None, service.mirror)
    assert ours.recommender.catalog.faces.equals(fresh.recommender.catalog.faces)
    assert {item for item in api.everything() if "tea" in item} & {"tea0", "tea1", "tea6", "tea7"} == {"tea6"}


def test_a_large_catalogue_takes_up_new_items_between_requests(shop, monkeypatch):
    monkeypatch.setattr("alsolike.service.lists.snapshot.LARGE", 10)
    api, other = shop.app(), shop.app()
    with other.service.models[Path("model")]._building:  # as while it is being made
        api.ok(
            api.http.post("/v1/items", json=[{"item": "tea9", "title": "tea"}, {"item": "tea1", "stock": 0}])
        )
        assert {"tea9", "tea1"} & set(api.everything()) == {"tea9"}
        assert not {"tea9", "tea1"} & set(other.everything())
    until(lambda: "tea9" in other.everything())
    pl.read_csv("items.csv").filter(pl.col("item") != "mug1").write_csv("today.csv")
    watching = shop.app(items="today.csv")
    pl.read_csv("items.csv").filter(pl.col("item") != "mug2").write_csv("today.csv")
    until(lambda: {"mug1", "mug2"} & set(watching.everything()) == {"mug1"})


def test_pages_do_not_overlap_and_showings_reach_exploration(any_shop):
    api = any_shop.app()
    for who in ({"user": 3}, {"session": "s"}, {}):
        pages = [item for page in (1, 2, 3) for item in api.items(n=6, page=page, explore=2, **who)]
        assert len(set(pages)) == 18
    api.store.count_showings(api.service.showings, api.service.mirror.versions.round + 1)
    api.items()
    assert api.service.snapshot().recommender.path.exposure.shown.sum() == 3 * 18


def test_requests_that_arrive_together_get_their_own_lists(shop):
    api = shop.app()
    for user in range(1, 30, 2):
        api.buy(user, ITEMS[user % 24])
    asks = [{"user": user, "n": 4 + user % 2, "cart": ITEMS[: user % 3], "explore": 1} for user in range(30)]

    async def together():
        async with httpx2.AsyncClient(
            transport=httpx2.ASGITransport(api.http.app), base_url="http://localhost"
        ) as http:
            return await asyncio.gather(
                *(http.get("/v1/recommend", params=ask) for ask in [{"filter": "x"}, *asks])
            )

    wrong, *answers = api.http.portal.call(together)
    assert wrong.status_code == 400
    assert [[entry["item"] for entry in a.json()["items"]] for a in answers] == [
        api.items(**ask) for ask in asks
    ]


def test_the_clock_counts_for_repeats_and_live_events_only(shop):
    assert shop.train("--model auto") == 0
    api, model = shop.app(), alsolike.load("model")
    for user in range(1, 61, 6):
        found = api.get("/v1/recommend", user=user, cart="pot1", explore=0)["items"]
        assert [(e["item"], e["score"]) for e in found] == model.recommend(user, cart=["pot1"])[
            "item", "score"
        ].rows()
    assert len(model.recommend(60, 100, repeats=True)) == len(ITEMS) - 2  # the export's last order
    assert len(api.everything(user=60, repeats=True)) == len(ITEMS)
    api.buy(60, "tea1")
    assert "tea1" not in api.everything(user=60, repeats=True)
    assert "tea1" in api.everything(user=60, repeats=True, now=time.time() + 3 * DAY)


def test_reasons_why_not_and_short_lists(shop):
    api = shop.app()
    api.buy("u", "tea1")
    assert "tea no. 1" in api.get("/v1/recommend", user="u", explain=True)["items"][0]["reason"]
    api.change("tea2", stock=0)
    assert api.get("/v1/why-not", user="u", item="tea2")["reason"] == "tea2 is out of stock."
    short = api.get("/v1/recommend", user="u", allow=["tea1", "tea3"], cart="nope")
    assert [entry["item"] for entry in short["items"]] == ["tea3"]
    assert "nope" in short["notes"][0]
    assert "1 of 10" in short["notes"][1]
    assert api.items(allow="") == []
    assert api.ok(api.http.post("/v1/top", json={"repeats": [], "deny": [7], "allow": None}))["items"]


def test_a_live_rating_changes_a_prediction(shop):
    stars = pl.when(pl.col("item") < "n").then(5).otherwise(2)
    pl.read_csv("orders.csv").select("user", "item", rating=stars).write_csv("ratings.csv")
    shop.train(events="ratings.csv")
    api, pairs = shop.app(), [{"user": 7, "item": "tea1"}, {"user": "new", "item": "mug1"}]
    found = api.ok(api.http.post("/v1/predict", json=pairs))
    expected = alsolike.load("model").predict_many(
        pl.DataFrame(pairs, {"user": str, "item": str}, strict=False)
    )
    assert found == expected.to_dicts()
    api.send(*({"user": "new", "item": f"mug{number}", "rating": 1} for number in range(2, 8)))
    assert api.ok(api.http.post("/v1/predict", json=pairs))[1]["rating"] < found[1]["rating"]
