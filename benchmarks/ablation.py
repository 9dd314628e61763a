"""What each group of `auto`'s signals adds, on the last period of each task's training events.

The lessons are built once for a task. The ranker then learns from them again without each group in turn, and
is marked on the same shortlists. No test file is read.
"""

import argparse
import tomllib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from trial import print_header, print_row

import alsolike
from alsolike.data.dataset import Dataset
from alsolike.evaluation import metrics
from alsolike.evaluation.exams import Examiner
from alsolike.models.weights import best_entries
from alsolike.ranking.rules import Rules
from alsolike.ranking.shelf import Shelf
from alsolike.simulation import Shop
from alsolike.training import auto, ranker

LISTS = 5_000


def read(folder: Path) -> Dataset:
    files = {name: folder / f"{name}.parquet" for name in ("items", "profiles")}
    return alsolike.read(folder / "train.parquet", **{name: f for name, f in files.items() if f.exists()})


def ablate(data: Dataset, groups: list[str], repeats: bool, k: int) -> dict[str, list[str]]:
    """For each question, its NDCG with every signal, then the change without each of `groups`."""
    rules = Rules(repeats, in_stock=False)
    if not (rehearsal := auto.rehearse(data, rules)):
        return {}
    signals, examiner = rehearsal.signals, Examiner(rehearsal.split, repeats)
    shelf = Shelf(rehearsal.split.past.catalog, rules)
    exams = [examiner.main_exam(), *([] if repeats else [examiner.carts()])]
    markers: dict[str, Callable[[ranker.Network], float]] = {}
    for exam in (exam.sample(LISTS) for exam in exams if len(exam)):
        memory = signals.remember(exam.query)
        items = signals.shortlist(exam.query, memory, shelf.allowed(exam.query), k)

        def mark(network, exam=exam, items=items, table=signals.table(exam.query, memory, items)):  # noqa: B008
            lists = best_entries(items.with_values(network(table)), k)
            return metrics.accuracy(lists, exam.hits(lists), exam.answers.lengths, k)["ndcg"].mean()

        markers[exam.question] = mark

    def marks(without: str | list[str]) -> np.ndarray:
        network = ranker.learn(rehearsal.earlier, auto.PRIOR, auto.signals_without(without))
        return np.array([mark(network) for mark in markers.values()])

    varies = np.ptp(np.concatenate([part.table[::20] for part in rehearsal.earlier]), axis=0) > 0
    whole = marks([])
    rows = [[f"{score:.4f}" for score in whole]]
    for group in groups:
        present = (varies & ~auto.signals_without(group)).any()
        rows.append([f"{c:+.1%}" for c in marks(group) / whole - 1] if present else [""] * len(whole))
    return dict(zip(markers, map(list, zip(*rows, strict=True)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds tasks.toml and tasks/")
    parser.add_argument("tasks", nargs="*", metavar="task", help="every list task and `simulated` by default")
    parser.add_argument("--without", action="append", metavar="GROUP[,GROUP]", help="each group by default")
    parser.add_argument("--steps", type=int, default=ranker.MOST_STEPS, help="the most that a ranker takes")
    args = parser.parse_intermixed_args()
    tasks = tomllib.loads((args.folder / "tasks.toml").read_text()) | {"simulated": {"k": 10}}
    groups, ranker.MOST_STEPS, columns = args.without or list(auto.GROUPS), args.steps, {}
    for name in args.tasks or [name for name, task in tasks.items() if "k" in task]:
        if name == "simulated":
            shop = Shop(users=6_000, days=900)
            data = alsolike.read(shop.events(), items=shop.items, profiles=shop.profiles)
        else:
            data = read(args.folder / "tasks" / name)
        found = ablate(data, groups, tasks[name].get("repeats", False), tasks[name]["k"])
        columns |= {f"{name}, {question}": column for question, column in found.items()}
    print_header("without", *columns)
    for label, *cells in zip(["nothing: NDCG", *groups], *columns.values(), strict=True):
        print_row(label, *cells)


if __name__ == "__main__":
    main()
