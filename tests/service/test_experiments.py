"""Experiments in the running service, from the config to the report."""

import json
import shutil
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from service.shops import until
from shops import SIMULATED, trained
from starlette.testclient import TestClient

import alsolike
from alsolike.cli import main
from alsolike.config import read_config
from alsolike.errors import InputError
from alsolike.experiments import arm_of
from alsolike.service import create_app
from alsolike.service.store import trials
from alsolike.service.store.database import StoreError
from alsolike.simulation import Shop
from alsolike.simulation.shoppers import Crowd, true_lift

TOML = """
[rules]
explore = 0
[placements.home]
[experiments.x]
placement = "home"
traffic = 1.0
[experiments.x.arms]
control = {}
other = { model = "other" }
cheap = { rules = { filter = "price < 40" } }
charts = { show = "bestsellers" }
off = { show = "nothing" }
"""
USERS = SIMULATED.profiles["user"].to_list()
ITEM = SIMULATED.items.row(0, named=True)


class Served:
    def __init__(self, client, folder):
        self.client, self.config = client, folder / "alsolike.toml"
        self.service, self.upkeep = client.app.state.service, client.app.state.upkeep
        self.experiment = read_config(self.config).experiments["x"]

    def ask(self, route="recommend", placement="home", **fields):
        return self.post(route, {"placement": placement, **fields})

    def post(self, route, body):
        return self.client.post(f"/v1/{route}", json=body).raise_for_status().json()

    def items(self, **fields):
        return [entry["item"] for entry in self.ask(**fields)["items"]]

    def member(self, arm, pattern="c{:05}"):
        return next(one for n in range(99) if arm_of("x", self.experiment, one := pattern.format(n)) == arm)

    def edit(self, text):
        """Once the service has taken it up, or refused it; gives its complaint."""
        watched = self.service.config
        before = watched.value, watched.problem
        self.config.write_text(text)
        until(lambda: watched.value is not before[0] or watched.problem != before[1])
        return watched.problem

    def exposed(self):
        return self.service.store.rows("SELECT person, arm FROM alsolike_exposures ORDER BY time")

    def report(self):
        return trials.report("x", self.experiment, self.service.store, self.service.snapshot().recommender)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("ALSOLIKE_STORE", raising=False)
    trained("item-knn").save(tmp_path / "model")
    trained("als").save(tmp_path / "other")
    (tmp_path / "alsolike.toml").write_text(TOML)
    return tmp_path


@contextmanager
def serving(folder):
    app = create_app(folder / "model", config=folder / "alsolike.toml", key="")
    with TestClient(app, "http://localhost", client=("127.0.0.1", 1)) as client:
        yield Served(client, folder)


@pytest.fixture
def served(folder):
    with serving(folder) as one:
        yield one


def means(report, metric):
    rows = pl.concat([report.table, report.guardrails], how="diagonal").filter(metric=metric)
    return {"control": rows["control_mean"][0], **dict(rows.select("arm", "mean").rows())}


def test_each_arm_answers_in_its_own_way_and_is_named(served):
    answers = {arm: served.ask(user=served.member(arm), fields=["price"]) for arm in served.experiment.arms}
    assert [(one["experiment"], one["arm"]) for one in answers.values()] == [("x", arm) for arm in answers]
    assert [one["model"] for one in answers.values()][:4] == ["item-knn", "als", "item-knn", "popular"]
    assert max(entry["price"] for entry in answers["cheap"]["items"]) < 40
    assert answers["off"]["items"] == []
    assert "notes" not in answers["off"]
    user = served.member("control")
    assert served.items(user=user) == served.items(user=user, placement=None)
    user = served.member("charts")
    assert served.items(user=user) == trained("popular").recommend(user)["item"].to_list()
    assert len(served.ask("similar", user=user, item=ITEM["item"], explain=True)["items"]) == 10
    assert {entry["source"] for entry in served.ask(user=user, explain=True)["items"]} == {"popular"}
    assert "shows nothing" in served.ask("why-not", user=served.member("off"), item=ITEM["item"])["reason"]


def test_requests_outside_it_leave_no_exposure(served):
    assert "arm" not in served.ask(user=USERS[0], placement=None)
    assert "arm" not in served.ask(user="undefined")
    served.ask("why-not", user=USERS[0], item=ITEM["item"])
    assert served.exposed() == []
    assert served.report().verdict.startswith("Too early")


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_an_exposure_outlives_the_log_and_a_restart_but_not_an_erasure(
    folder, database, request, monkeypatch
):
    if database == "postgres":
        monkeypatch.setenv("ALSOLIKE_STORE", request.getfixturevalue("postgres").new_database())
    sql = "SELECT * FROM alsolike_exposures"
    with serving(folder) as served:
        user = served.member("other", "u{}@example.com")
        answer = served.ask(user=user.upper())
        served.post("events", [{"user": user, "item": ITEM["item"], "event": "view", "list": answer["id"]}])
        until(served.exposed)
        first = served.service.store.rows(sql)
        assert served.exposed() == [(served.service.store.secret.person(user), "other")]
        assert "@" not in first[0][0]
    with serving(folder) as served:
        served.service.store.expire(0)
        assert served.service.store.lists() == []
        assert means(served.report(), "click_through")["other"] == 1
        assert served.report().arms.filter(arm="other")["concentration"].item() == pytest.approx(0.1)
        served.ask(user=user)
        assert served.service.store.rows(sql) == first
        served.client.delete("/v1/users", params={"user": user}).raise_for_status()
        assert served.exposed() == []
        assert served.report().arms["users"].sum() == 0


def test_an_exposure_waits_while_the_store_fails(served, monkeypatch):
    def fail(*arguments):
        raise StoreError("The store failed: disk full.")

    with monkeypatch.context() as patch:
        patch.setattr(trials, "expose", fail)
        user = served.member("control")
        assert served.items(user=user)
        assert served.exposed() == []
    until(lambda: served.exposed() == [(user, "control")])


def test_a_guest_who_logs_in_to_another_arm_is_counted_once_and_reported(served):
    visitor, user = served.member("cheap", "cookie{}"), served.member("other")
    assert served.ask(visitor=visitor)["arm"] == "cheap"
    assert served.ask(visitor=visitor, user=user)["arm"] == "other"
    served.post("events", [{"user": user, "item": ITEM["group"], "event": "purchase", "quantity": 2}])
    until(lambda: served.service.store.rows("SELECT * FROM alsolike_links"))
    report = served.report()
    assert report.arms.filter(pl.col("users") > 0).select("arm", "users").rows() == [("cheap", 1)]
    assert means(report, "profit")["cheap"] == pytest.approx(2 * (ITEM["price"] - ITEM["cost"]))
    assert "1 of 1 users saw more than one arm, and count in their first." in report.notes
    served.client.delete("/v1/users", params={"user": user}).raise_for_status()
    assert served.exposed() == []


def test_a_visit_with_no_click_still_gets_its_purchase(served):
    arm = served.ask(session="s1")["arm"]
    until(served.exposed)
    served.post("events", [{"user": "new", "session": "s1", "item": ITEM["item"], "event": "purchase"}])
    assert means(served.report(), "conversion")[arm] == 1


def test_it_starts_widens_and_ends_by_editing_the_config(served):
    def arms():
        return {user: arm for user in USERS[:40] if (arm := served.ask(user=user).get("arm"))}

    assert not served.edit("[placements.home]")
    assert arms() == {}
    assert not served.edit(TOML.replace("1.0", "0.2"))
    few = arms()
    assert not served.edit(TOML.replace("1.0", "0.6"))
    assert set() < few.items() < arms().items()
    assert not served.edit(TOML.replace("traffic = 1.0", f"end = {datetime.now(UTC).isoformat()}"))
    assert arms() == {}


def test_a_broken_edit_keeps_the_old_config_and_is_logged(served, caplog):
    for old, new, complaint in [
        ("1.0", "lots", "alsolike.toml"),
        ('"other"', '"missing"', "The arm other of x"),
        ("price < 40", "colour = 1", "The arm cheap of x"),
        ("control = {}", "control = { weight = 2 }", "would move its users"),
        ("[placements.home]", "[placements.home]\n[serve.retrain]\narguments = []", "would go stale"),
    ]:
        assert complaint in served.edit(TOML.replace(old, new))
        assert served.ask(user=served.member("other"))["model"] == "als"
    assert "config" in served.client.get("/v1/status").json()["problems"]
    assert caplog.messages.count("file refused") == 5


def test_a_missing_model_stops_the_start(folder):
    shutil.rmtree(folder / "other")
    with pytest.raises(InputError, match="The arm other of x"):
        create_app(folder / "model", config=folder / "alsolike.toml")


@pytest.mark.parametrize("arm", ["other", "charts"])
def test_events_and_stock_reach_every_arm(served, arm):
    user = served.member(arm)
    bought, gone = (entry["product"] for entry in served.ask(user=user)["items"][:2])
    served.post("events", [{"user": user, "item": bought, "event": "purchase"}])
    served.post("items", [{"item": gone, "stock": 0}])
    assert not {bought, gone} & {entry["product"] for entry in served.ask(user=user)["items"]}


def test_erasure_reaches_an_arms_model_over_http_and_by_command(folder):
    def known():
        return set(alsolike.load(folder / "other").customers.ids.names)

    one, two = sorted(known())[:2]
    with serving(folder) as served:
        served.client.delete("/v1/users", params={"user": one}).raise_for_status()
        assert one not in known()
    (folder / "alsolike.toml").write_text(TOML.replace("traffic = 1.0", "end = 2020-01-01"))
    assert main(["forget", str(folder / "model"), "--user", two, "--config", str(served.config)]) == 0
    assert two not in known()


def test_retraining_renews_all_the_models_or_none(folder, monkeypatch):
    def versions():
        return [
            alsolike.storage.notes(folder / name, "manifest.json")["version"] for name in ("model", "other")
        ]

    async def train(target, arguments):  # in this process, which has the libraries loaded
        command = ["train", *arguments, "-o", str(target), "--store", served.service.store.address]
        return "It failed." if main(command) else ""

    SIMULATED.events(6_000).write_csv(events := folder / "events.csv")
    own = f'model = "other", retrain = {json.dumps([str(events), "--model", "als"])}'
    (folder / "alsolike.toml").write_text(TOML.replace('model = "other"', own))
    with serving(folder) as served:
        monkeypatch.setattr(served.upkeep, "train", train)
        before = versions()
        assert served.client.portal.call(served.upkeep.train_alike, ["missing.csv"]) == "model: It failed."
        assert versions() == before
        assert not served.client.portal.call(served.upkeep.train_alike, [str(events), "--model", "item-knn"])
        assert not set(versions()) & set(before)
        until(lambda: served.ask(user=served.member("other"))["version"] == versions()[1])
        assert served.ask(user=served.member("other"))["model"] == "als"


def test_an_order_export_meets_the_stores_hashes(folder, capsys, monkeypatch):
    with serving(folder) as served:
        ana, bo = (served.member(arm, "u{}@example.com") for arm in ("cheap", "control"))
        guest = served.member("off", "cookie{}")
        for who in ({"user": ana}, {"user": bo}, {"visitor": guest}):
            served.ask(**who)
        bought = {"item": ITEM["item"], "event": "purchase", "price": 10}
        served.post(
            "events", [bought | {"user": ana, "order": "o1"}, bought | {"visitor": guest, "order": "o3"}]
        )
    later, earlier = (datetime.now(UTC) + timedelta(hours=hours) for hours in (1, -1))
    rows = [(ana.upper(), "o1", later, 10), (bo, "o2", earlier, 20), ("cy@example.com", "o3", later, 30)]
    orders = pl.DataFrame(rows, ["email", "order", "timestamp", "price"], orient="row")
    orders.with_columns(item=pl.lit(ITEM["item"])).write_csv(folder / "orders.csv")
    monkeypatch.chdir(folder)
    (folder / "alsolike.toml").write_text(TOML.replace("traffic = 1.0", 'metric = "revenue"'))
    assert main(["experiment", "report", "x", "--orders", "orders.csv", "--json"]) == 0
    found = {row["arm"]: (row["mean"], row["control_mean"]) for row in json.loads(capsys.readouterr().out)}
    assert (found["cheap"], found["off"]) == ((10, 0), (30, 0))
    for more, message in ((["y"], "no experiment 'y'"), (["x", "--fixed-horizon"], "The config sets")):
        assert main(["experiment", "report", *more]) == 2
        assert message in capsys.readouterr().err


def test_the_spend_that_the_model_knows_narrows_the_interval(served):
    """Whoever bought before buys again, so there is next to no noise left."""
    sales = SIMULATED.events(6_000).filter(event="purchase")
    exposures = (trials.Exposure(user, "x", arm_of("x", served.experiment, user)) for user in USERS)
    trials.expose(served.service.store, dict.fromkeys(exposures, datetime(2025, 1, 1).timestamp()))
    buyers = sales["user"].drop_nulls().unique()
    served.post("events", [{"user": user, "item": ITEM["item"], "event": "purchase"} for user in buyers])
    table = served.report().table
    assert table["mean"].is_between(0.2, 0.9).all()
    assert (table["high"] - table["low"]).max() < 0.01


def test_simulated_shoppers_find_the_better_arm_through_the_real_server(shop, capsys):
    simulated = Shop(users=2_000, products=250, days=200)
    alsolike.train(alsolike.read(simulated.events(), items=simulated.items), "als").save("model")
    shop.configure(
        'rules.explore = 0\n[experiments.x]\narms = { control = { show = "bestsellers" }, personal = {} }'
    )
    server = shop.server()
    visits = Crowd(simulated).visit(
        lambda path, body: server.ok(server.http.post(path, json=body)), at_once=16
    )
    assert server.stop() == 0
    assert main(["experiment", "report", "x", "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert row["users"] == Counter(visits["arm"])["personal"]
    assert row["verdict"].startswith("personal beats control."), (row, true_lift(visits, "personal"))
    assert row["lift_low"] < true_lift(visits, "personal") < row["lift_high"]
