"""Real servers that are killed, swapped, starved of disk and cut off from their database."""

import itertools
import json
import os
import random
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import polars as pl
import psutil
import pytest
from postgres import PASSWORD
from service.shops import Caller, run, until

import alsolike
from alsolike import storage
from alsolike.service.store import Store

VIEW = {"user": "u", "item": "tea1", "event": "view"}


@contextmanager
def repeating(call, threads=3):
    """For as long as the block lasts. What a call raises is raised at its end."""
    done = threading.Event()

    def repeat():
        while not done.is_set():
            call()

    with ThreadPoolExecutor(threads) as pool:
        jobs = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            done.set()
    for job in jobs:
        job.result()


def test_kill_9_loses_no_acknowledged_event(any_shop):
    acknowledged, numbers, draw = set(), itertools.count(), random.Random(0)

    def write():
        number = next(numbers)
        with suppress(httpx2.TransportError):
            server.send(*(VIEW | {"event_id": f"{number} {line}"} for line in range(20)))
            acknowledged.add(str(number))

    for _ in range(20):
        server, enough = any_shop.server(), len(acknowledged) + 5
        with repeating(write):
            until(lambda enough=enough: len(acknowledged) >= enough)
            time.sleep(draw.random() / 50)
            server.process.kill()
        assert server.stop() == -signal.SIGKILL
    stored = pl.Series(
        [key.split()[0] for (key,) in Store(Path("model")).rows("SELECT event_id FROM alsolike_events")]
    )
    assert acknowledged <= set(stored)
    assert set(stored.unique_counts()) == {20}  # and no batch is there in part


def test_a_swap_under_load_fails_no_request_and_a_corrupt_model_is_refused(any_shop):
    server, seen = any_shop.server(), []

    def ask():
        answer = server.get("/v1/recommend", user=7)
        assert len(answer["items"]) == 10
        seen.append(answer["model"])

    with repeating(ask, threads=2):
        until(lambda: seen)
        any_shop.train("--model popular")
        until(lambda: seen[-1] == "popular")
        alsolike.train(alsolike.read("orders.csv"), "item-knn").save("broken")
        (parts,) = Path("broken").glob("parts-*")
        os.truncate(parts / "customers.histories.item.npy", 200)
        parts.rename(Path("model", parts.name))
        storage.replace_file(Path("model/previous.json"), Path("model/manifest.json").read_bytes())
        Path("broken/manifest.json").replace("model/manifest.json")
        until(lambda: "damaged" in str(server.get("/v1/status")["problems"]))
    assert (seen[0], seen[-1]) == ("item-knn", "popular")
    assert server.get("/v1/top")["model"] == any_shop.app().get("/v1/top")["model"] == "popular"
    assert run("rollback model") == 0
    until(lambda: server.get("/health")["status"] == "ok")


def refused(server):
    """The error with which a write fails, if it does."""
    response = server.http.post("/v1/events", json=[VIEW | {"item": "tea2", "event": "purchase"}] * 50)
    assert response.status_code in (200, 503)
    return response.json().get("error")


def test_a_full_disk_fails_writes_clearly_and_passes(shop):
    server = shop.server()
    server.buy("u", "tea1")
    limit = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (20_000, limit[1]))
    assert "disk" in refused(server)
    assert server.http.post("/v1/items", json=[{"item": "tea3", "stock": 0}]).status_code == 503
    found = server.everything(user="u")
    assert ("tea1" in found, "tea2" in found, "tea3" in found) == (False, True, True)
    until(lambda: server.get("/health")["status"] == "degraded")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limit)
    until(lambda: not refused(server) and server.get("/health")["status"] == "ok")
    assert len(Store(Path("model")).lists()) == 1  # it waited


@pytest.mark.parametrize("fault", ["restart", "read-only", "frozen"])
def test_lists_outlast_a_database_that_fails(shop, postgres, fault):
    """A hosted database turns read-only when its disk is full."""
    server = shop.server(ALSOLIKE_STORE=postgres.new_database())
    server.buy(7, bought := server.items(user=7)[0])
    server.change("tea0", stock=0)
    assert "tea0" not in server.everything()
    with ExitStack() as undo:
        if fault == "restart":
            postgres.stop()
            undo.callback(postgres.start)
        elif fault == "read-only":
            postgres.run("ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
            undo.callback(postgres.run, "ALTER SYSTEM RESET ALL", "SELECT pg_reload_conf()")
        else:
            main = psutil.Process(int(Path(postgres.folder, "data/postmaster.pid").read_text().split()[0]))
            for process in (main, *main.children()):
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
                    undo.callback(process.resume)
        if fault != "frozen":
            assert "The store failed" in until(lambda: refused(server))
        answer = server.get("/v1/recommend", user=7, n=100)
        assert answer["items"][0]["source"] == "item-knn"
        assert "tea0" not in [entry["item"] for entry in answer["items"]]
        assert (
            answer.get("degraded", False)
            == (server.http.get("/ready").status_code == 503)
            == (fault != "read-only")
        )
    until(lambda: not refused(server) and server.get("/health")["status"] == "ok")
    assert bought not in server.everything(user=7)
    assert PASSWORD not in server.log.read_text()


def test_two_workers_agree_at_once(any_shop):
    server = any_shop.server("--workers 2")
    workers = [child for child in psutil.Process(server.process.pid).children() if child.net_connections()]
    callers = {}

    def connected():
        """A connection stays with the worker that took it."""
        http = any_shop.enter_context(
            httpx2.Client(base_url=server.url, trust_env=False, verify=False, timeout=60)
        )
        port = http.get("/health").extensions["network_stream"].get_extra_info("client_addr")[1]
        owner = next(w for w in workers if any(c.raddr and c.raddr.port == port for c in w.net_connections()))
        callers[owner.pid] = Caller(http)
        return len(callers) == 2

    until(connected, 60)
    one, other = callers.values()
    for turn in range(6):
        first, second = one.items(user=7, explore=1)[:2]
        one.buy(7, first)
        one.change(second, stock=0)
        one.change(f"new{turn}", title="tea")
        assert other.items(user=7, explore=1) == one.items(user=7, explore=1)
        assert {first, second}.isdisjoint(other.everything(user=7))
        one, other = other, one
    assert "alsolike_events_total 6.0" in server.http.get("/metrics").text
    server.process.kill()
    until(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers))


def test_http_the_command_and_python_give_the_same_list(any_shop, capsys):
    any_shop.configure("[placements.cart]\nn = 6\ncaps = {category = 3}\nexplore = 1\nseed = 4\n")
    server, model = any_shop.server(), alsolike.load("model")
    recent = pl.DataFrame({"user": [7], "item": ["pot1"], "event": ["view"]})
    recent.write_csv("recent.csv")
    server.send(*recent.to_dicts())
    rules = {"n": 6, "caps": {"category": 3}, "explore": 1, "seed": 4, "explain": True}
    asked = {
        "recommend --user 7 --cart mug1 --recent recent.csv": (
            {"user": 7, "cart": "mug1"},
            model.recommend("7", cart=["mug1"], recent=recent, **rules).drop("user"),
        ),
        "similar tea1": ({"item": "tea1"}, model.similar("tea1", **rules)),
        "top": ({}, model.top(**rules)),
    }
    for command, (query, expected) in asked.items():
        route, _, options = command.partition(" ")
        capsys.readouterr()
        assert run(f"{route} model {options} --placement cart --explain --json") == 0
        for rows in (
            json.loads(capsys.readouterr().out),
            server.get(f"/v1/{route}", placement="cart", explain=True, **query)["items"],
        ):
            assert pl.DataFrame(rows, expected.schema).equals(expected)


def test_logs_are_json_without_keys_or_ids_and_a_shutdown_loses_nothing(shop):
    shop.configure("[serve]\naccess_log = true\n")
    server = shop.server(ALSOLIKE_API_KEY="sesame-41d8")
    server.http.headers["Authorization"] = "Bearer sesame-41d8"
    server.http.get("/v1/users/private-id")
    assert (
        'alsolike_request_seconds_count{route="other",status="404"} 1.0' in server.http.get("/metrics").text
    )
    server.items(user="private-id")
    assert server.stop() == 0
    assert [line["route"] for line in server.lines() if "route" in line][-2:] == ["/metrics", "/v1/recommend"]
    assert not any(secret in server.log.read_text() for secret in ("sesame-41d8", "private-id"))
    assert [logged.person for logged in Store(Path("model")).lists()] == ["private-id"]
    assert not any(
        path.stat().st_mode & 0o077 for path in [Path("model.live"), Path("model.live/store.sqlite")]
    )
