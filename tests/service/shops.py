"""A small simulated shop in a folder, and two ways to serve it: in this process, or as a real server."""

import json
import multiprocessing
import os
import random
import shlex
import sys
import time
from contextlib import ExitStack
from datetime import datetime, timedelta

import httpx2
import polars as pl
from starlette.testclient import TestClient

from alsolike import cli
from alsolike.service import create_app

ITEMS = [f"{kind}{number}" for kind in ("tea", "mug", "pot") for number in range(8)]
MARKUP = '<img src=x onerror="alert(1)">'
# Each server is forked from a process that has done the imports, which saves a second on every start.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["pytest", "httpx2", "psycopg", "alsolike.cli.commands", "alsolike.service.server", "numba.np.arraymath"]
)


def write_files(folder):
    """Users 1 to 60 each buy four items of one kind. `ana@example.com` and `erasable-7f3a` buy tea."""
    draw, start, rows = random.Random(0), datetime(2024, 1, 1), []
    for place, user in enumerate(["ana@example.com", "erasable-7f3a", *map(str, range(1, 61))]):
        shelf = ITEMS[8 * (place % 3 * (place > 1)) :][:8]
        for line, item in enumerate(draw.sample(shelf, 4)):
            rows.append((user, item, f"o{place}-{line // 2}", start + timedelta(days=place + line // 2 * 3)))
    pl.DataFrame(rows, ["user", "item", "order", "timestamp"], orient="row").write_csv(folder / "orders.csv")
    items = [
        (item, f"{item[:3]} no. {item[3]}", item[:3], f"{item[:3]};{item}", 5 + n, 9, "red")
        for n, item in enumerate(ITEMS)
    ]
    columns = ["item", "title", "category", "tags", "price", "stock", "colour"]
    pl.DataFrame(items, columns, orient="row").write_csv(folder / "items.csv")


def run(command):
    return cli.main(shlex.split(command))


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


class Caller:
    """The shop's back end. Its lists have no exploration unless it asks."""

    def __init__(self, http):
        self.http = http

    def get(self, path, **query):
        return self.ok(self.http.get(path, params=query))

    def items(self, route="recommend", **query):
        return [entry["item"] for entry in self.get(f"/v1/{route}", **{"explore": 0} | query)["items"]]

    def everything(self, **query):
        return self.items(n=100, **query)

    def send(self, *events):
        return self.ok(self.http.post("/v1/events", json=events))

    def buy(self, user, item, **more):
        return self.send({"user": user, "item": item, "event": "purchase"} | more)

    def change(self, item, **fields):
        return self.ok(self.http.post("/v1/items", json=[{"item": item} | fields]))

    def delete(self, what, **query):
        return self.ok(self.http.delete(f"/v1/{what}", params=query))

    @property
    def version(self):
        return self.get("/v1/status")["version"]

    @staticmethod
    def ok(response):
        assert response.status_code == 200, response.text
        return response.json()


class Server(Caller):
    def __init__(self, command, log, environment):
        self.log = log
        log.touch()
        self.process = FORKS.Process(target=_main, args=(command, log, os.environ | environment))
        self.process.start()
        until(lambda: '"url"' in log.read_text() or not self.process.is_alive(), 60)
        assert self.process.is_alive(), log.read_text()
        self.url = next(line["url"] for line in self.lines() if "url" in line)
        super().__init__(httpx2.Client(base_url=self.url, timeout=60, trust_env=False, verify=False))
        self.get("/health")

    def lines(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def stop(self):
        self.http.close()
        self.process.terminate()
        self.process.join()
        return self.process.exitcode


def _main(command, log, environment):
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    sys.exit(run(command))


class Shop(ExitStack):
    """Its folder is the working directory. Whatever it starts ends with it."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.started = folder, 0

    def train(self, options="", events="orders.csv"):
        return run(f"train {events} --items items.csv --model item-knn -o model {options}")

    def app(self, **options):
        app = create_app("model", **options)
        caller = Caller(self.enter_context(TestClient(app, "http://localhost", client=("127.0.0.1", 1))))
        caller.service, caller.upkeep, caller.store = (
            app.state.service,
            app.state.upkeep,
            app.state.service.store,
        )
        return caller

    def server(self, options="", **environment):
        self.started += 1
        server = Server(f"serve model --port 0 {options}", self.folder / f"{self.started}.log", environment)
        self.callback(server.stop)
        return server

    def configure(self, text):
        (self.folder / "alsolike.toml").write_text(text)
