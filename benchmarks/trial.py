"""One contestant's run in a process of its own. It needs only Polars, which both environments have."""

import gc
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

REPEATS = 3
PATIENCE = 4  # seconds after which a run is not repeated
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")


class TrialError(Exception):
    """The contestant's process failed."""


@dataclass
class Trial:
    """A contestant is a function that takes a trial, times its work through it, and returns a table."""

    folder: str  # holds train.parquet and test.parquet
    threads: int
    params: dict[str, Any]
    measured: dict[str, float] = field(default_factory=dict)

    def run(self, python: Path | str, script: str, contestant: str) -> pl.DataFrame:
        """Start `script`, which calls `serve`, and take over its measurements."""
        with tempfile.TemporaryDirectory() as out:
            command = [python, Path(__file__).with_name(script), contestant, json.dumps(asdict(self)), out]
            limits = dict.fromkeys(THREAD_VARIABLES, str(self.threads))
            done = subprocess.run(command, env=os.environ | limits, capture_output=True, text=True)
            if done.returncode:
                raise TrialError(f"{contestant} exited with {done.returncode}:\n{done.stderr[-2000:]}")
            self.measured = json.loads(Path(out, "measured.json").read_text())
            return pl.read_parquet(Path(out, "answer.parquet"))

    def file(self, name: str) -> Path | None:
        path = Path(self.folder, f"{name}.parquet")
        return path if path.exists() else None

    def table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(Path(self.folder, f"{name}.parquet"))

    def test_users(self) -> pl.Series:
        return self.table("test")["user"].unique().sort()

    def time(self, work: Callable[[Any], Any], prepare: Callable[[], Any], repeats: int = REPEATS) -> Any:
        """Record the best time of `work(prepare())`, and the memory of its first run. Preparing is free."""
        times: list[float] = []
        while len(times) < repeats and sum(times) < PATIENCE:
            given = result = None
            given = prepare()
            gc.collect()
            Path("/proc/self/clear_refs").write_text("5")  # Linux then starts the peak afresh
            before, start = _megabytes("VmRSS"), time.perf_counter()
            result = work(given)
            times.append(time.perf_counter() - start)
            self.measured.setdefault("peak", _megabytes("VmHWM"))
            self.measured.setdefault("added", self.measured["peak"] - before)
        self.measured["seconds"] = min(times)
        return result

    def time_lists(self, one: Callable[[Any], Any], many: Callable[[Any], Any], users: Iterable[Any]) -> Any:
        """Record the median time of one user's list, and the time per user of a batch of them all."""
        users, times = list(users), []
        lists = self.time(many, lambda: users)
        for user in users:
            start = time.perf_counter()
            one(user)
            times.append(time.perf_counter() - start)
        self.measured.update(batch=self.measured["seconds"] / len(users), seconds=statistics.median(times))
        return lists


def serve(contestants: dict[str, Any]) -> None:
    """The other end of `Trial.run`."""
    name, fields, out = sys.argv[1:]
    trial = Trial(**json.loads(fields))
    contestants[name](trial).write_parquet(Path(out, "answer.parquet"))
    Path(out, "measured.json").write_text(json.dumps(trial.measured))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def _megabytes(name: str) -> float:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
