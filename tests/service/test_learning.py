"""Training with the store, going live, going back, and erasure."""

import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pyarrow.parquet
import pytest
from service.shops import run, until

import alsolike
from alsolike import storage
from alsolike.errors import InputError
from alsolike.recommender.forgetting import without
from alsolike.recommender.verdict import Verdict
from alsolike.service.editions import objection
from alsolike.service.store import Logged, Store, schema

GONE, GUEST = "erasable-7f3a", "cookie-91c4"


def history(user):
    model = alsolike.load("model")
    return sorted(model.catalog.products.names.gather(model.query(user).histories.item))


def export(*rows, drop=()):
    """The old orders and some more, each a user, an item, an order and hours ago."""
    now = datetime.now(UTC).replace(tzinfo=None)
    more = [(*row[:3], now - timedelta(hours=row[3])) for row in rows]
    old = pl.read_csv("orders.csv", try_parse_dates=True, schema_overrides={"user": pl.String})
    old = old.with_columns(pl.col("timestamp") + (now - datetime(2024, 4, 1)))
    pl.concat([old, pl.DataFrame(more, old.schema, orient="row")]).drop(drop).write_csv("tonight.csv")
    return "tonight.csv"


def scores(api, user):
    return [
        (entry["item"], entry["score"]) for entry in api.get("/v1/recommend", user=user, explore=0)["items"]
    ]


@pytest.mark.parametrize("drop", [(), ("order",), ("timestamp",)])
@pytest.mark.parametrize("user", ["bo", "Bo@Example.com"])
def test_a_purchase_that_the_export_repeats_counts_once(shop, user, drop):
    api = shop.app()
    api.buy(user, "tea1", order="n1")
    api.buy(user, "mug1", order="n2")
    tonight = export((user, "tea1", "n1", 5), drop=drop)  # in the shop's own time zone
    assert shop.train("--store", tonight) == 0
    assert history(user) == ["mug1", "tea1"]
    expected = alsolike.load("model").recommend(user).select("item", "score").rows()
    assert scores(shop.app(), user) == expected
    shop.train(events=tonight)  # without the store, the service adds only what the export lacks
    recent = pl.DataFrame({"user": [user], "item": ["mug1"]})
    assert (
        scores(shop.app(), user)
        == alsolike.load("model").recommend(user, recent=recent).select("item", "score").rows()
    )


def test_the_export_wins_and_other_orders_are_real(any_shop):
    api = any_shop.app()
    api.buy("bo", "tea1", order="n1", quantity=5)
    api.buy("bo", "tea1", order="n2")
    any_shop.train("--store", export(("bo", "tea1", "n1", 0), ("bo", "tea1", "n1", 0)))
    assert alsolike.load("model").query("bo").histories.value.tolist() == [1, 1, 1]


def test_the_store_alone_is_enough(shop, capsys):
    assert shop.train("--store") == 2
    assert "no store" in capsys.readouterr().err
    rows = pl.read_csv("orders.csv", infer_schema=False).with_columns(event=pl.lit("purchase")).to_dicts()
    before = alsolike.load("model").recommend("ana@example.com")
    shop.app().send(*rows)
    for events in ("", "orders.csv"):
        assert shop.train("--store", events) == 0
        assert alsolike.load("model").recommend("ana@example.com").equals(before)


@pytest.mark.parametrize("by", ["command", "library"])
def test_a_truncated_export_does_not_go_live(shop, by, capsys):
    api = shop.app()
    good = api.version
    pl.read_csv("orders.csv", infer_schema=False).head(40).write_csv("cut.csv")
    assert shop.train("--store", "cut.csv") == 2
    assert "cut short" in capsys.readouterr().err
    for _ in range(2):  # nor do two of them push the good one out
        if by == "command":
            assert shop.train(events="cut.csv") == 0
        else:
            alsolike.train(alsolike.read("cut.csv"), "popular").save("model")
        until(lambda: storage.notes(Path("model")).get("held"))
    until(lambda: "40 events" in str(api.get("/v1/status")["problems"]))
    assert api.version == shop.app().version == good
    assert shop.train("--force", "cut.csv") == 0
    until(lambda: api.version != good)
    assert run("rollback model") == 0
    until(lambda: api.version == good and api.get("/health")["status"] == "ok")


def test_only_a_clearly_worse_model_is_refused(trained):
    def scoring(low, high, baseline=0.1):
        verdict = Verdict(
            "auto", "bestsellers", 10, 500, baseline + (low + high) / 2, baseline, low, high, ""
        )
        return replace(alsolike.load(trained / "model"), verdict=verdict)

    live = scoring(0.04, 0.06)
    assert not objection(scoring(0.02, 0.045), live)
    assert not objection(scoring(0.02, 0.03, baseline=0.05), live)  # a harder week for everybody
    assert "clearly worse" in objection(scoring(0.0, 0.02), live)
    assert "clearly worse" in objection(scoring(-0.03, -0.01), alsolike.load(trained / "model"))


def test_rollback_needs_an_earlier_model_and_undoes_itself(shop):
    assert run("rollback model") == 2
    for name in ("popular", "content"):
        shop.train(f"--model {name}")
    assert len(list(Path("model").glob("parts-*"))) == 2
    for name in ("popular", "content"):
        assert run("rollback model") == 0
        assert alsolike.load("model").name == name


def test_a_rewrite_never_replaces_a_newer_model(shop):
    old, noted = alsolike.load("model"), storage.notes(Path("model"))
    shop.train("--model popular")
    with pytest.raises(OSError, match="new model"):
        storage.rewrite(old, Path("model"), storage.MANIFEST, noted)
    assert alsolike.load("model").name == "popular"


def test_erasure_deletes_a_version_that_it_cannot_search(shop):
    shop.train("--model popular")
    Path("model/manifest.json").write_text("{")
    assert run(f"forget model --user {GONE}") == 0
    assert not traces(shop.folder, GONE)
    assert alsolike.load("model").name == "item-knn"


def test_the_service_retrains_on_a_schedule(shop):
    api = shop.app()
    api.buy("bo", "tea1")
    before = api.version
    storage.annotate(Path("model"), storage.MANIFEST, saved=time.time() - 7200)
    shop.configure('[serve.retrain]\nhours = 1\narguments = ["orders.csv", "--model", "item-knn"]\n')
    until(lambda: api.version != before, 60)
    assert history("bo") == ["tea1"]


def traces(folder, *needles):
    """Our files that hold any of them. Parquet is compressed, so its cells and dictionaries are read too."""
    found = []
    for path in (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".csv"):
        content = path.read_bytes()
        if path.suffix == ".parquet":
            columns = (
                chunk for column in pyarrow.parquet.read_table(path).columns for chunk in column.chunks
            )
            content += repr([getattr(chunk, "dictionary", chunk).to_pylist() for chunk in columns]).encode()
        found += [path.name for needle in needles if needle.encode() in content]
    return found


@pytest.mark.parametrize("how", ["http", "command"])
def test_an_erased_user_is_in_no_file_of_ours(any_shop, how):
    api = any_shop.server()
    api.send({"visitor": GUEST, "item": "pot1", "event": "view"})
    for turn in range(10):  # among others' events, so that pages split and rows move
        api.send(*({"user": f"e{n}{turn}", "item": "mug1", "event": "view"} for n in range(15)))
        api.buy(GONE, "pot2", order=f"order-55e1-{turn}", visitor=GUEST)
    api.items(user=GONE), api.items(visitor=GUEST)
    any_shop.train("--store")
    store, secrets = Store(Path("model")), (GONE, GUEST, "order-55e1")
    until(lambda: len(store.lists()) == 2)
    store.database.close()  # reading its files below would break this process's locks
    other = api.items(user=7)
    assert traces(any_shop.folder, GONE)

    api.items(user=GONE)  # this one has yet to be logged
    assert (api.delete("users", user=GONE) if how == "http" else run(f"forget model --user {GONE}")) in (
        0,
        {"accepted": 2},
    )
    assert not traces(any_shop.folder, *secrets)
    for step in (lambda: 0, lambda: run("rollback model"), any_shop.train, lambda: any_shop.train("--store")):
        assert step() == 0
        assert not traces(any_shop.folder, *secrets)
        assert history(GONE) == []
    assert api.items(n=3, user=7) == other[:3]
    api.stop()
    tables = repr([store.rows(f"SELECT * FROM {table}") for table in schema.PERSONAL])
    assert not any(secret in tables for secret in secrets)


def test_erasure_is_at_once_on_another_host(shop, postgres, tmp_path_factory):
    url, theirs = postgres.new_database(), tmp_path_factory.mktemp("host") / "model"
    alsolike.load("model").save(theirs)
    here = shop.app(store=url)
    assert here.items(user="ana@example.com") != here.items("top")
    assert run(f"forget {theirs} --user Ana@example.com --store '{url}'") == 0
    assert here.items(user="ana@example.com") == here.items("top")
    until(lambda: history("ana@example.com") == [])
    shop.train()
    assert history("ana@example.com") == []
    assert not traces(shop.folder, "ana@")


def test_a_model_saved_by_the_library_is_purged_and_a_user_may_return(shop):
    api = shop.app()
    api.delete("users", user=GONE)
    alsolike.train(alsolike.read("orders.csv"), "item-knn").save("model")
    until(lambda: history(GONE) == [])
    api.buy(GONE, "pot1")
    assert api.items(user=GONE) == api.items(cart="pot1")


def test_a_list_that_waited_through_an_erasure_is_not_logged(any_shop):
    store = Store(Path("model"))
    waiting = [Logged(user, time.time(), user, "recommend", None, "", None, 1, "", "", "") for user in "ab"]
    store.erase("a")
    store.log(waiting)
    assert store.lists() == waiting[1:]


@pytest.mark.parametrize("rated", [False, True])
def test_user_knn_drops_the_users_own_row(trained, rated):
    events = pl.read_csv(trained / "orders.csv", infer_schema=False)
    events = events.select("user", "item", rating=pl.int_range(pl.len()) % 5 + 1) if rated else events
    model = alsolike.train(alsolike.read(events), "user-knn")
    rest = without(model, [GONE]).model
    fresh = alsolike.train(alsolike.read(events.filter(pl.col("user") != GONE)), "user-knn").model
    assert rest.fits(len(model.catalog))
    for part in ("by_item", "centred") if rated else ("by_item",):
        assert getattr(rest, part).lengths.tolist() == getattr(fresh, part).lengths.tolist()


def test_the_schema_moves_forward_and_never_back(any_shop, monkeypatch):
    any_shop.app().buy("bo", "tea1")
    with monkeypatch.context() as patch:
        patch.setattr(
            schema, "MIGRATIONS", [*schema.MIGRATIONS, "ALTER TABLE alsolike_events ADD extra TEXT"]
        )
        for _ in range(2):
            assert Store(Path("model")).rows("SELECT item, extra FROM alsolike_events") == [("tea1", None)]
    with pytest.raises(InputError, match="Upgrade"):
        Store(Path("model"))


def test_a_key_from_the_environment_is_kept_nowhere(shop, monkeypatch):
    monkeypatch.setenv("ALSOLIKE_SECRET", "pepper-0b9d")
    shop.train()
    assert run("forget model --user 7") == 0
    assert json.loads(Path("model.live/erased.json").read_text())["erased"]
    assert not traces(shop.folder, "pepper-0b9d")
    monkeypatch.setenv("ALSOLIKE_SECRET", "another")
    assert run("forget model --user 8") == shop.train() == 2
