"""Time alsolike beside its peers, on the same data and threads, and print a Markdown table."""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import scores
from trial import Trial, TrialError, print_header, print_row
from workloads import DENSE_ITEMS, SIMULATED, Workloads

HERE = Path(__file__).parent
EVENT_DATA = ("ratings-1m", "gowalla", SIMULATED)
OBJECTIVE = {"alpha": 10, "regularization": 10}
MEASURES: dict[str, Callable[[pl.DataFrame, Trial], float]] = {
    "loss": lambda answer, trial: scores.als_loss(answer, trial.table("train"), **OBJECTIVE),
    "NDCG@10": lambda answer, trial: scores.ndcg(answer, trial.table("test"), 10),
    "RMSE": lambda answer, trial: scores.rmse(answer, trial.table("test")),
}
NOTES = f"""
The ratio is the fastest peer's time over ours. Lower loss and RMSE are better, and higher NDCG.
`ease` is given the {DENSE_ITEMS:,} most popular items on both sides. Surprise runs only on ratings-1m.
`latency` is the median time of one list: from our `auto`, and from implicit's ALS with `recalculate_user`."""


@dataclass(frozen=True)
class Job:
    contestant: str  # a function in ours.py and, after a peer's name, one in theirs.py
    peers: tuple[str, ...]
    target: float
    measure: str
    params: dict[str, Any] = field(default_factory=dict)  # for all sides
    data: tuple[str, ...] = EVENT_DATA
    workload: Callable[[Workloads, str, Path], None] = Workloads.pairs
    efforts: tuple[dict[str, int], ...] = ()  # we try these in turn until we match the fastest peer's error
    memory: bool = False


ITERATIONS = tuple({"iterations": count} for count in (6, 8, 10, 15, 20, 30))
EPOCHS = tuple({"epochs": count} for count in (5, 10, 15, 20, 30, 50))
RATINGS: dict[str, Any] = {"data": ("ratings-1m",), "workload": Workloads.ratings}
JOBS = {
    **{
        f"als-{factors}": Job(
            "als", ("implicit", "irspack"), 4, "loss", {"factors": factors, "iterations": 15, **OBJECTIVE},
            efforts=ITERATIONS,
        )
        for factors in (32, 64, 128)
    },
    "knn": Job("knn", ("similaripy", "implicit"), 3, "NDCG@10", {"k": 100}),
    "top": Job("top", ("implicit",), 5, "NDCG@10", {"factors": 64, "iterations": 5, **OBJECTIVE}),
    "ease": Job(
        "ease", ("irspack",), 1.7, "NDCG@10", {"regularization": 200},
        workload=Workloads.popular_pairs, memory=True,
    ),
    "mf": Job("mf", ("surprise",), 8, "RMSE", efforts=EPOCHS, **RATINGS),
    "rating-knn": Job("rating_knn", ("surprise",), 10, "RMSE", **RATINGS),
    "latency": Job("latency", ("implicit",), 0.25, "NDCG@10", data=("retail-new",), workload=Workloads.whole),
}  # fmt: skip


class Result(NamedTuple):
    name: str
    quality: float
    measured: dict[str, float]

    def __str__(self) -> str:
        return f"{_duration(self.measured['seconds'])}, {self.quality:.4f}"


def compare(job: Job, folder: Path, python: Path, threads: int) -> list[str]:
    """The cells of a row, from our result onwards."""

    def run(name: str, params: dict[str, Any], *contestant: Any) -> Result:
        trial = Trial(str(folder), threads, params)
        return Result(name, MEASURES[job.measure](trial.run(*contestant), trial), trial.measured)

    peers = [run(peer, job.params, python, "theirs.py", f"{peer}_{job.contestant}") for peer in job.peers]
    fastest = min(peers, key=lambda peer: peer.measured["seconds"])
    for effort in job.efforts or [{}]:
        ours = run("alsolike", job.params | effort, sys.executable, "ours.py", job.contestant)
        if matched := not job.efforts or ours.quality <= fastest.quality:
            break
    notes = [f"{count} {name}" for name, count in effort.items()]
    if not matched:
        notes.append(f"**{job.measure} not matched**")
    sides = ours.measured, fastest.measured
    if job.memory:
        notes.append("fit adds {:,.0f} MB against {:,.0f}".format(*(side["added"] for side in sides)))
        notes.append("process peaks at {:,.0f} MB against {:,.0f}".format(*(side["peak"] for side in sides)))
    if "batch" in ours.measured:
        notes.append(
            "per user in a batch {} against {}".format(*(_duration(side["batch"]) for side in sides))
        )
    ratio = fastest.measured["seconds"] / ours.measured["seconds"]
    others = "; ".join(f"{peer.name} {peer}" for peer in peers)
    return [str(ours), others, f"**{ratio:.2f}x**", f"{job.target}x", "; ".join(notes)]


def install_peers() -> Path:
    """Make the peers' environment, unless it already holds the pinned versions."""
    folder, wanted = HERE.parent / ".venv-peers", HERE / "requirements.txt"
    installed = folder / wanted.name
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print(f"Installing the peers in {folder}", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True, symlinks=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "-r", wanted], check=True, stdout=sys.stderr)
        installed.write_text(wanted.read_text())
    return folder


def select(patterns: list[str], tasks: Path | None) -> list[tuple[str, str]]:
    """The jobs and data sets that match any JOB, JOB:DATA or :DATA. `als` stands for all three sizes."""
    runs = [(name, data) for name, job in JOBS.items() for data in job.data]
    runs = [(name, data) for name, data in runs if data == SIMULATED or (tasks and (tasks / data).is_dir())]
    chosen = []
    for pattern in patterns or [""]:
        job, _, data = pattern.partition(":")
        found = [run for run in runs if job in ("", run[0], JOBS[run[0]].contestant) and data in ("", run[1])]
        if not found:
            sys.exit(
                f"Nothing matches {pattern}. With this --data there are: {' '.join(map(':'.join, runs))}"
            )
        chosen += found
    return [run for run in runs if run in chosen]


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB[:DATA]", help=f"of {', '.join(JOBS)}; all by default")
    parser.add_argument(
        "--data", type=Path, metavar="FOLDER", help="holds ratings-1m, gowalla and retail-new"
    )
    parser.add_argument("--events", type=int, default=10_000_000, help="how many to simulate")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--peers", type=Path, metavar="VENV", help="an environment that already has the peers"
    )
    args = parser.parse_args()
    runs, workloads = select(args.jobs, args.data), Workloads(args.data, args.events)
    python, failed = (args.peers or install_peers()) / "bin/python", False
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])  # contestants inherit it
    print_header("job", "data", "quality", "alsolike", "peers", "ratio", "target", "notes")
    for name, data in runs:
        job = JOBS[name]
        with tempfile.TemporaryDirectory() as folder:
            job.workload(workloads, data, Path(folder))
            rows = pl.scan_parquet(Path(folder, "train.parquet")).select(pl.len()).collect().item()
            try:
                cells = compare(job, Path(folder), python, args.threads)
            except TrialError as error:
                print(error, file=sys.stderr)
                cells, failed = ["", "", "", f"{job.target}x", "**failed**"], True
        print_row(name, f"{data}, {rows / 1e6:.2g}M rows", job.measure, *cells)
    print(
        NOTES,
        f"Threads: {args.threads}. The simulated rows are the distinct pairs of {args.events:,} events.",
        sep="\n",
    )
    return failed


if __name__ == "__main__":
    sys.exit(main())
