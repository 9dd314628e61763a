"""Score alsolike on frozen splits, beside the best peer's figure and the bar, and print a Markdown table."""

import argparse
import json
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import scores
from trial import Trial, TrialError, print_header, print_row


def score(trial: Trial, task: dict[str, Any]) -> tuple[str, float, bool]:
    """The metric's name, its value, and whether that meets the bar."""
    answer, test = trial.run(sys.executable, "ours.py", "task"), trial.table("test")
    if task["metric"] == "rmse":
        value = scores.rmse(answer, test)
        return "RMSE", value, value <= task["bar"]
    had = pl.concat(trial.table(name)["user", "item"] for name in ("train", "recent") if trial.file(name))
    if not task.get("repeats") and len(answer.join(had, on=["user", "item"])):
        raise ValueError("A list offers an item from its user's history.")
    value = scores.ndcg(answer, test, task["k"])
    return f"NDCG@{task['k']}", value, value >= task["bar"]


def setting(text: str) -> tuple[str, Any]:
    key, value = text.split("=", 1)
    with suppress(json.JSONDecodeError):
        return key, json.loads(value)
    return key, value


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds tasks.toml and tasks/")
    parser.add_argument("tasks", nargs="*", metavar="task", help="all by default")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--set", type=setting, action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_intermixed_args()
    tasks, all_met = tomllib.loads((args.folder / "tasks.toml").read_text()), True
    if unknown := set(args.tasks) - set(tasks):
        parser.error(f"there is no task {min(unknown)}; choose from {', '.join(tasks)}")
    print_header("task", "metric", args.model, "best peer", "bar", "met", "training", "peak memory")
    for name in args.tasks or tasks:
        task = tasks[name]
        options = {"--model": args.model, "--k": task.get("k"), "--repeats": task.get("repeats", False)}
        trial = Trial(str(args.folder / "tasks" / name), args.threads, dict(args.set) | options)
        try:
            metric, value, met = score(trial, task)
            cost = f"{trial.measured['seconds']:.1f} s", f"{trial.measured['peak']:,.0f} MB"
        except (TrialError, ValueError) as error:
            print(error, file=sys.stderr)
            metric, value, met, cost = "**failed**", float("nan"), False, ("", "")
        figures = (f"{figure:.4f}" for figure in (value, task["peer"], task["bar"]))
        print_row(name, metric, *figures, "yes" if met else "no", *cost)
        all_met &= met
    return not all_met


if __name__ == "__main__":
    sys.exit(main())
