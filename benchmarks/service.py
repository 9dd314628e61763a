"""The service under wrk, on a simulated shop, against FastAPI around implicit's ALS.

The server has one processor and wrk another. Every user who is asked for has live events, and lists are
logged. Each figure stands beside its target.
"""

import argparse
import json
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

import polars as pl
import psutil
from peers import install_peers

import alsolike
from alsolike.simulation import Shop

HERE = Path(__file__).resolve().parent
SERVER, CLIENT = (sorted(os.sched_getaffinity(0))[place] for place in (0, -1))
ASKED, LIVE = 5_000, 3  # users who are asked for, and the live events of each
JOBS = ("als", "auto", "events", "memory")

PRELUDE = """
users, items = {}, {}
for line in io.lines("users.txt") do users[#users + 1] = line end
for line in io.lines("items.txt") do items[#items + 1] = line end
function any(of) return of[math.random(#of)] end
function done(summary, latency)
  local e = summary.errors
  io.write(string.format("result %f %f %d\\n", summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1000, e.connect + e.read + e.write + e.status + e.timeout))
end
"""
LISTS = 'function request() return wrk.format("GET", "/v1/recommend?user=" .. any(users) .. "%s") end\n'
PAUSES = "function delay() return math.floor(0.5 - %f * math.log(1 - math.random())) end\n"
EVENTS = """
sent = os.time() * 1000000
function request()
  local batch = {}
  for i = 1, 100 do
    sent = sent + 1
    batch[i] = string.format('{"user":"%s","item":"%s","event":"view","event_id":"e%.0f"}',
      any(users), any(items), sent)
  end
  return wrk.format("POST", "/v1/events", {}, "[" .. table.concat(batch, ",") .. "]")
end
"""


class Bench:
    def __init__(self, args, folder):
        self.args, self.folder = args, folder
        if not (folder / "auto").exists():
            self.prepare()
        self.users, self.items = ((folder / f"{name}.txt").read_text().split() for name in ("users", "items"))

    def prepare(self):
        shop = Shop(users=self.args.users, products=self.args.products)
        events, items = shop.events(), shop.items.drop("image")
        product = pl.col("item").replace_strict(items["item"], items["group"])
        pairs = events.select("user", item=product).drop_nulls().unique()
        pairs.write_parquet(self.folder / "pairs.parquet")
        users = pairs["user"].unique().sort()
        (self.folder / "users.txt").write_text("\n".join(users.sample(min(ASKED, len(users)), seed=0)))
        (self.folder / "items.txt").write_text("\n".join(items["item"]))
        data = alsolike.read(events, items=items)
        for model in ("als", "auto"):
            recommender = alsolike.train(data, model)
            recommender.recommend(users[0], cart=[items["item"][0]], explore=1)  # compiles the kernels
            recommender.save(self.folder / model)
        print(f"Simulated: {len(events):,} events, {len(users):,} users, {len(data.catalog):,} products")

    @contextmanager
    def running(self, command, **environment):
        """Gives the address, the seconds until it answered, and the process."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        url, start = f"http://127.0.0.1:{port}", time.perf_counter()
        process = subprocess.Popen(
            ["taskset", "-c", str(SERVER), *map(str, command), "--port", str(port)],
            cwd=self.folder,
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment,
            stderr=(self.folder / "server.log").open("w"),
        )
        try:
            while not answers(f"{url}/health"):
                if process.poll() is not None:
                    sys.exit((self.folder / "server.log").read_text())
                time.sleep(0.02)
            yield url, time.perf_counter() - start, process
        finally:
            process.terminate()
            process.wait()

    @contextmanager
    def ours(self, model, *options):
        shutil.rmtree(self.folder / f"{model}.live", ignore_errors=True)
        with self.running([sys.executable, "-m", "alsolike", "serve", model, *options]) as server:
            draw = random.Random(0).choice
            live = [{"user": user, "item": draw(self.items), "event": "view"} for user in self.users * LIVE]
            for start in range(0, len(live), 1000):
                urlopen(Request(f"{server[0]}/v1/events", json.dumps(live[start : start + 1000]).encode()))
            yield server

    def wrk(self, url, script, connections=32):
        """Requests a second, and the 99th percentile in milliseconds."""
        (self.folder / "load.lua").write_text(PRELUDE + script)
        options = ["-t1", f"-c{connections}", f"-d{self.args.seconds}s", "-s", "load.lua", url]
        output = subprocess.check_output(["taskset", "-c", str(CLIENT), "wrk", *options], cwd=self.folder)
        rate, slowest, failures = map(float, re.search(rb"result (.*)", output)[1].split())
        if failures:
            sys.exit(f"{failures:.0f} requests failed.")
        return rate, slowest

    def baseline(self):
        server = ["-m", "uvicorn", "service_baseline:app", "--app-dir", HERE, "--no-access-log"]
        command = [(self.args.peers or install_peers()).absolute() / "bin/python", *server]
        with self.running(command, PAIRS="pairs.parquet", OPENBLAS_NUM_THREADS="1") as (url, _, _):
            rate = self.wrk(url, LISTS % "")[0]
        show("baseline, lists a second", f"{rate:,.0f}")
        return rate

    def lists(self, model, baseline, target):
        with self.ours(model) as (url, ready, _):
            show(f"{model}, seconds until ready", f"{ready:.2f}", "2")
            rate = self.wrk(url, LISTS % "")[0]
            show(f"{model}, lists a second", f"{rate:,.0f} ({rate / baseline:.2f}x)", target)
            plain = self.wrk(url, LISTS % "&explore=0")[0]
            show(f"{model}, without exploration", f"{plain:,.0f} ({plain / baseline:.2f}x)")
            pause = 1000 * 32 / (rate / 2) - 2  # for each connection, less the time of an answer
            reached, slowest = self.wrk(url, LISTS % "" + PAUSES % pause)
            show(f"{model}, p99 ms at {reached / rate:.0%} load", f"{slowest:.1f}", "10" * (model == "auto"))

    def events(self):
        with self.ours("als") as (url, _, _):
            show("durable events a second", f"{100 * self.wrk(url, EVENTS, 8)[0]:,.0f}", "20,000")

    def memory(self):
        with self.ours("auto", "--workers", "2") as (url, _, process):
            self.wrk(url, LISTS % "")
            maps = [m for child in psutil.Process(process.pid).children() for m in child.memory_maps()]
            arrays = [m for m in maps if m.path.endswith(".npy")]
            seen, held = (sum(getattr(m, size) for m in arrays) / 2**20 for size in ("rss", "pss"))
            show("two workers, MB of model mapped / in memory", f"{seen:.0f} / {held:.0f}", "half")


def answers(url):
    with suppress(OSError):
        return urlopen(url).status == 200


def show(what, measured, target=""):
    print(f"{what:<46}{measured:>18}{f'   target {target}' if target else ''}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS, help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--peers", type=Path, help="an environment that has requirements.txt")
    parser.add_argument("--users", type=int, default=20_000)
    parser.add_argument("--products", type=int, default=3_000)
    parser.add_argument("--seconds", type=int, default=4, help="of each run of wrk")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the models for the next run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as scratch:  # on a real disk, since commits wait for it
        (folder := args.keep or Path(scratch)).mkdir(exist_ok=True)
        bench = Bench(args, folder.resolve())
        baseline = bench.baseline() if {"als", "auto"} & set(args.jobs) else None
        for job in args.jobs:
            if job in ("als", "auto"):
                bench.lists(job, baseline, {"als": "2x", "auto": "0.33x"}[job])
            elif job in JOBS:
                getattr(bench, job)()


if __name__ == "__main__":
    main()
