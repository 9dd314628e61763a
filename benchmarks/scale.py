"""Time and peak memory of each feature, through each interface, on simulated shops of many shapes."""

import argparse
import http.client
import json
import logging
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import get_context
from pathlib import Path

import polars as pl
from shapes import BUSIEST, SHAPES
from trial import print_header, print_row

import alsolike

SOME = 2_000  # users in a batch, and pairs to rate
OTHERS = ("popular", "item-knn", "user-knn", "ease", "content", "linear", "top-rated", "mf")
RATERS = ("top-rated", "mf")


class Bench:
    """One shop. Each public method is a group of jobs, and runs in a process of its own."""

    def __init__(self, shop, work):
        self.events, self.items, self.work = shop / "events", shop / "items.parquet", work
        first = pl.read_parquet(self.events / "000.parquet")
        who = "user" if "user" in first else "session"
        self.pairs = first.select(user=who, item="item").drop_nulls().unique("user", maintain_order=True)
        self.pairs = self.pairs.head(SOME)
        self.user, self.item = BUSIEST if who == "user" else self.pairs[0, 0], self.pairs[0, 1]
        self.rated, self.figures = "rating" in first, {}

    def auto(self):
        """The default model, from Python."""
        data = self._once("read", lambda: alsolike.read(self.events, items=self.items))
        rec = self._once("train `auto`", lambda: alsolike.train(data))
        self._once("save", lambda: rec.save(self.work / "auto"))

    def train(self):
        """The same from the shell, in place of `auto`."""
        self._command("`train`", "train", self.events, "--items", self.items, "-o", self.work / "auto")

    def lists(self):
        rec = self._once("load", lambda: alsolike.load(self.work / "auto"))
        self._each("a user's list, just after loading", lambda user, item: rec.recommend(user))
        self._each("a user's list", lambda user, item: rec.recommend(user))
        self._each("the busiest user's list", lambda user, item: rec.recommend(self.user))
        self._each("a cart's list", lambda user, item: rec.recommend(cart=[item]))
        self._each("with reasons", lambda user, item: rec.recommend(user, explain=True))
        self._each("with a narrow filter", lambda user, item: rec.recommend(user, filter="price < 9"))
        self._each(
            "with caps and diversity",
            lambda user, item: rec.recommend(user, caps={"brand": 2}, diversity=0.3),
        )
        self._each("with exploration", lambda user, item: rec.recommend(user, explore=1))
        self._each("similar", lambda user, item: rec.similar(item))
        self._each("top", lambda user, item: rec.top())
        self._once(f"lists for {SOME:,} users", lambda: rec.recommend_many(self.pairs["user"]))
        stock = self.pairs.select("item", stock=0).unique().head(10)
        self._once("change stock", lambda: rec.with_items(stock).top())
        if self.rated:
            self._once(f"predict {SOME:,} ratings", lambda: rec.predict_many(self.pairs))

    def models(self):
        data = alsolike.read(self.events, items=self.items)
        for name in ("als", *(name for name in OTHERS if self.rated or name not in RATERS)):
            rec = self._once(f"train `{name}`", lambda name=name: alsolike.train(data, name))
            self._each(f"a list from `{name}`", lambda user, item, rec=rec: rec.recommend(user))

    def batch(self):
        """The commands that go through all the data."""
        data, model = (self.events, "--items", self.items), self.work / "als"
        self._command("`train --model als`", "train", *data, "--model", "als", "-o", model)
        self._command("`recommend --all`, als", "recommend", model, "--all", "-o", self.work / "all.parquet")

    def commands(self):
        data, model, pairs = (self.events, "--items", self.items), self.work / "auto", self.work / "pairs.csv"
        self.pairs.write_csv(pairs)
        self._command("`inspect`", "inspect", *data)
        report = self.work / "report.html"
        self._command("`evaluate --report`, als", "evaluate", *data, "--model", "als", "--report", report)
        self._command("`recommend --user`", "recommend", model, "--user", self.user)
        self._command("`similar`", "similar", model, self.item)
        self._command("`top`", "top", model)
        if self.rated:
            self._command("`predict`", "predict", model, pairs, "--json")
            self._command("`experiment plan`", "experiment", "plan", self.events)
        shutil.copytree(model, copy := self.work / "copy")
        self._command("`forget`", "forget", copy, "--user", self.user)
        shutil.rmtree(copy)

    def http(self):
        with self._server() as (pid, ask):
            calls = {
                "`GET /v1/recommend`": lambda user, item: ask("GET", f"/v1/recommend?user={user}"),
                "the same, for the busiest": lambda user, item: ask("GET", f"/v1/recommend?user={self.user}"),
                "the same, for a cart": lambda user, item: ask("GET", f"/v1/recommend?cart={item}"),
                "`GET /v1/similar`": lambda user, item: ask("GET", f"/v1/similar?item={item}"),
                "`GET /v1/top`": lambda user, item: ask("GET", "/v1/top"),
                "`POST /v1/events`": lambda user, item: ask(
                    "POST", "/v1/events", [{"user": user, "item": item, "event": "view"}]
                ),
                "`POST /v1/items`, then a list": lambda user, item: (
                    ask("POST", "/v1/items", [{"item": item, "stock": 0}]),
                    ask("GET", "/v1/top"),
                ),
                "the console": lambda user, item: ask("GET", "/"),
            }
            if self.rated:
                calls["`POST /v1/predict`"] = lambda user, item: ask(
                    "POST", "/v1/predict", [{"user": user, "item": item}]
                )
            for job, call in calls.items():
                self._each(job, call, pid)

    def _once(self, job, work):
        Path("/proc/self/clear_refs").write_text("5")  # Linux then starts the peak afresh
        start = time.perf_counter()
        result = work()
        self.figures[job] = time.perf_counter() - start, peak("self")
        return result

    def _each(self, job, ask, pid="self"):
        """The median over different users and items: 200 of them, or as many as a second allows."""
        times = []
        ask(self.user, self.item)
        for user, item in self.pairs.head(200).iter_rows():
            start = time.perf_counter()
            ask(user, item)
            times.append(time.perf_counter() - start)
            if sum(times) > 1:
                break
        self.figures[job] = statistics.median(times), peak(pid)

    def _command(self, job, *arguments):
        start = time.perf_counter()
        with self._start(*arguments) as process:
            said = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{job} failed: {said}")
        self.figures[job] = time.perf_counter() - start, usage.ru_maxrss * 1024

    def _start(self, *arguments):
        command = [sys.executable, "-m", "alsolike", *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    @contextmanager
    def _server(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        connection = http.client.HTTPConnection("127.0.0.1", port)

        def ask(method, path, body=None):
            connection.request(method, path, body and json.dumps(body))
            response = connection.getresponse()
            if (text := response.read()) and response.status >= 300:
                raise RuntimeError(f"{path} answered {response.status}: {text}")

        shutil.rmtree(self.work / "auto.live", ignore_errors=True)
        start, server = time.perf_counter(), self._start("serve", self.work / "auto", "--port", port)
        try:
            while not connection.sock and server.poll() is None:
                with suppress(ConnectionRefusedError):
                    connection.connect()
                time.sleep(0.01)
            ask("GET", f"/v1/recommend?user={self.user}")
            self.figures["`serve`, to its first list"] = time.perf_counter() - start, peak(server.pid)
            yield server.pid, ask
        finally:
            server.terminate()
            server.communicate()


GROUPS = {"auto": "Python", "lists": "Python", "models": "Python", "batch": "command", "commands": "command"}
GROUPS |= {"http": "HTTP", "train": "command"}


def peak(pid):
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def measure(shop, work, group):
    logging.getLogger("alsolike").setLevel(logging.ERROR)
    bench = Bench(shop, work)
    getattr(bench, group)()
    return bench.figures


def cell(seconds, memory):
    value, unit = (seconds, "s") if seconds >= 1 else (seconds * 1000, "ms")
    return f"{value:.{int(value < 10) + int(value < 1)}f} {unit}, {memory / 1e9:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shapes", nargs="*", metavar="shape", help=f"of {', '.join(SHAPES)}; all but the last"
    )
    parser.add_argument("--group", action="append", choices=GROUPS, help="all but the last by default")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the shops and models for the next run")
    args, figures = parser.parse_args(), {}
    shapes = args.shapes or list(SHAPES)[:-1]
    with tempfile.TemporaryDirectory() as scratch:
        for shape in shapes:
            shop = (args.keep or Path(scratch)) / shape
            for group in args.group or list(GROUPS)[:-1]:
                with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
                    if not shop.exists():
                        fresh.submit(SHAPES[shape].write, shop).result()
                    for job, figure in fresh.submit(measure, shop, shop / "work", group).result().items():
                        figures.setdefault((GROUPS[group], job), {})[shape] = cell(*figure)
                        print(shape, job, cell(*figure), sep="\t", file=sys.stderr)
    print_header("through", "job: time, and peak memory in GB", *shapes)
    for row, cells in figures.items():
        print_row(*row, *(cells.get(shape, "") for shape in shapes))


if __name__ == "__main__":
    main()
