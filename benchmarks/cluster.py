"""Unit costs on a Dask cluster: time, peak memory and traffic for each step, on simulated events.

    python benchmarks/cluster.py --events 4000000 --workers 2 --memory 750MB

It starts its own scheduler and workers on loopback. Traffic is what would cross the network to the shared
folder: the bytes written there, and the bytes of the files that each job opens, each counted once and in
full. That overstates the reads, since a task touches only some arrays of a file.
"""

import argparse
import logging
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import polars as pl
from distributed import Client, LocalCluster

import alsolike
from alsolike.cluster import Cluster, scratch
from alsolike.simulation import Shop

STEPS = ("popular", "item-knn", "ease", "als", "lists", "evaluate")


def simulate(folder, events, products):
    shop = Shop(users=events // 20, products=products)
    for number, chunk in enumerate(shop.chunks(events)):
        chunk.write_parquet(folder / f"part-{number:04}.parquet")


def on_one_machine(events):
    logging.getLogger("alsolike").setLevel(logging.ERROR)
    began = time.perf_counter()
    data = alsolike.read(events)
    read = time.perf_counter()
    alsolike.train(data, "als")
    fitted = time.perf_counter() - read
    return f"One machine: read {read - began:.1f} s, als {fitted:.1f} s, {peak() / 1e6:,.0f} MB"


def apart(function, *arguments):
    """In a new process, whose memory is then not ours."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def count_traffic():
    """In a worker, or here: note the size of every scratch file that is opened or written."""
    files, scratch.opened, scratch.written = scratch.Files, {}, {}
    load, put = files.__getitem__, files.put

    def note(sizes, self, place):
        path = Path(self.folder, str(range(len(self))[place]))
        sizes[str(path)] = path.stat().st_size

    files.__getitem__ = lambda self, place: (note(scratch.opened, self, place), load(self, place))[1]
    files.put = lambda self, place, value: (put(self, place, value), note(scratch.written, self, place))[0]


def traffic():
    sizes = dict(scratch.opened), dict(scratch.written)
    scratch.opened.clear()
    scratch.written.clear()
    return sizes


def peak():
    """This process's most resident bytes since the last call, mapped files included (Linux)."""
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    Path("/proc/self/clear_refs").write_text("5")
    return int(status["VmHWM"].split()[0]) * 1024


class Metered(Cluster):
    def __init__(self, client, folder):
        super().__init__(client.scheduler.address, folder)
        self.client, self.totals = client, {}
        client.run(count_traffic)
        count_traffic()

    def run(self, job):
        super().run(job)
        began = time.perf_counter()
        opened, written = zip(traffic(), *self.client.run(traffic).values(), strict=True)
        for name, sizes in (("read", opened), ("written", written)):
            self.totals[name] += sum({path: size for one in sizes for path, size in one.items()}.values())
        on_disk = sum(file.stat().st_size for file in self.folder.path.rglob("*") if file.is_file())
        self.totals["scratch"] = max(self.totals["scratch"], on_disk)
        self.totals["jobs"] += 1
        self.totals["metering"] += time.perf_counter() - began

    @contextmanager
    def step(self, name):
        self.totals = dict.fromkeys(("read", "written", "scratch", "jobs", "metering"), 0)
        peak(), self.client.run(peak)
        began, workers = time.perf_counter(), set(self.client.nthreads())
        yield
        seconds, totals = time.perf_counter() - began - self.totals["metering"], self.totals
        sizes = (
            max(self.client.run(peak).values()),
            peak(),
            totals["read"],
            totals["written"],
            totals["scratch"],
        )
        cells = [name, f"{seconds:.1f}", str(totals["jobs"]), *(f"{size / 1e6:,.0f}" for size in sizes)]
        lost = len(workers - set(self.client.nthreads()))
        print("|", " | ".join(cells), "|", f"{lost} workers were lost" * bool(lost), flush=True)


def measure(cluster, events, folder, steps):
    print("| step | s | jobs | worker MB | coordinator MB | read MB | written MB | scratch MB |")
    print("|---" * 8 + "|")
    with cluster.step("read"):
        data = alsolike.read(events, cluster=cluster)
        shards = len(data.shards)
    for name in steps:
        with cluster.step(name):
            if name == "lists":
                alsolike.load(folder / "model").write_lists(folder / "lists", cluster=cluster)
            elif name == "evaluate":
                alsolike.evaluate(data, "popular")
            else:
                params = {"max_items": 5000} if name == "ease" else {}
                alsolike.train(data, name, params).save(folder / "model")
    users = data.shards.sum(lambda shard: len(shard.users))
    print(f"\n{data.size:,} events, {users:,} users, {len(data.catalog):,} products, {shards} shards")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=4_000_000)
    parser.add_argument("--products", type=int, default=10_000)
    parser.add_argument("--files", type=Path, help="a folder of Parquet events, in place of simulated ones")
    parser.add_argument("--workers", type=int, default=pl.thread_pool_size())
    parser.add_argument("--memory", default="750MB", help="each worker's limit")
    parser.add_argument("--steps", nargs="*", choices=STEPS, default=STEPS, help="lists are the last model's")
    args = parser.parse_args()
    logging.getLogger("alsolike").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name:
        folder, loopback = Path(name), "127.0.0.1:0"
        if not (events := args.files):
            (events := folder / "events").mkdir()
            apart(simulate, events, args.events, args.products)
        print(apart(on_one_machine, events), end="\n\n")
        os.environ["POLARS_MAX_THREADS"] = "1"  # for the workers
        with (
            LocalCluster(
                n_workers=args.workers,
                threads_per_worker=1,
                memory_limit=args.memory,
                host="127.0.0.1",
                dashboard_address=loopback,
                worker_dashboard_address=loopback,
                scheduler_kwargs={"dashboard": False},
                local_directory=name,
            ) as workers,
            Client(workers) as client,
            Metered(client, folder) as cluster,
        ):
            measure(cluster, events, folder, args.steps)


if __name__ == "__main__":
    main()
