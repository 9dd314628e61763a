"""What an evaluation shows, arranged for a reader: by model, by kind of user, by popularity, by example."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from alsolike.data.dataset import Dataset
from alsolike.data.sparse import Sparse
from alsolike.evaluation.exams import Exam
from alsolike.evaluation.marking import Paper
from alsolike.kernels.jit import Bools, Doubles, Ints
from alsolike.recommender.verdict import Verdict

HEAD = 0.2  # the share of products, most popular first, that is not the long tail
SAMPLES = {"Heavy": 1, "Light": 2, "New": 1}
RECENT = 5  # products shown of a history

Product = dict[str, Any]


class Group(NamedTuple):
    name: str
    meaning: str
    rows: Bools


class Sample(NamedTuple):
    group: str
    known: int  # products in the whole history
    history: list[Product]
    shown: list[Product]  # each says whether it was a `hit`


def cumulative(counts: ArrayLike) -> tuple[Doubles, Doubles]:
    """For each share of the counts, from the first on, their share of the sum."""
    filled, shares = np.append(0, np.cumsum(counts)), np.linspace(0, 1, 201)
    return shares, np.interp(shares, np.linspace(0, 1, len(filled)), filled / max(filled[-1], 1))


@dataclass(frozen=True)
class Findings:
    past: Dataset
    papers: tuple[Paper, ...]  # one per model, then the baseline's
    verdicts: tuple[Verdict, ...]
    table: pl.DataFrame  # a row per paper
    objectives: pl.DataFrame | None = None
    calibration: pl.DataFrame | None = None

    @cached_property
    def best(self) -> int:
        """The place of the model with the highest score."""
        return int(np.argmax([verdict.score for verdict in self.verdicts]))

    @property
    def exam(self) -> Exam:
        return self.papers[0].exam

    @cached_property
    def groups(self) -> list[Group]:
        """Users with no history, and the rest split at the median. Empty groups are left out."""
        known = self.exam.query.tastes.pairs.lengths
        middle = int(np.median(known[known > 0])) if known.any() else 0
        light = f"1 to {middle:,} products" if middle > 1 else "1 product"
        groups = [
            Group("New", "no history", known == 0),
            Group("Light", light, (known > 0) & (known <= middle)),
            Group("Heavy", f"{middle + 1:,} or more products", known > middle),
        ]
        return [group for group in groups if group.rows.any()]

    def verdict_for(self, group: Group) -> Verdict:
        """The best model against the baseline, within one group."""
        rows = np.flatnonzero(group.rows).astype(np.int32)
        return self.papers[self.best].take(rows).against(self.papers[-1].take(rows), group.meaning)

    def hit_rates(self, paper: Paper) -> list[float]:
        return [float(paper.accuracy["hit_rate"][group.rows].mean()) for group in self.groups]

    def reach(self, lists: Sparse) -> tuple[Doubles, Doubles]:
        """For each share of the products on sale, most popular first, the share of `lists` that they fill."""
        return cumulative(lists.column_counts()[self._by_popularity])

    def tail(self, lists: Sparse) -> float | None:
        """The share of `lists` that goes to the long tail."""
        shares, filled = self.reach(lists)
        return float(1 - np.interp(HEAD, shares, filled)) if filled[-1] else None

    @cached_property
    def changes(self) -> pl.DataFrame:
        """By objective, the relative change from ranking for relevance in each measure that is known."""
        assert self.objectives is not None
        known = [column for column in self.objectives.drop("objective") if column.null_count() < len(column)]
        plain = {c.name: pl.col(c.name).filter(pl.col("objective") == "relevance").first() for c in known}
        changes = ((pl.col(name) - base) / base.abs() for name, base in plain.items())
        return self.objectives.select("objective", *changes)

    def samples(self) -> list[Sample]:
        """The best model's lists for a few users of each group, drawn with no regard to how they did."""
        paper, random, pairs = self.papers[self.best], np.random.default_rng(0), self.exam.query.tastes.pairs
        samples = []
        for group in reversed(self.groups):
            for row in random.permutation(np.flatnonzero(group.rows))[: SAMPLES[group.name]]:
                history, entries = pairs.span(row, row + 1).columns, paper.lists.rows == row
                hits = pl.Series("hit", paper.hits[entries])
                shown = self._products(paper.lists.columns[entries]).with_columns(hits)
                recent = self._products(history[:RECENT])
                samples.append(Sample(group.name, len(history), recent.to_dicts(), shown.to_dicts()))
        return samples

    @cached_property
    def _by_popularity(self) -> Ints:
        order = np.argsort(-self.past.tastes.likes.column_counts(), kind="stable").astype(np.int32)
        return order[self.past.catalog.offered[order]]

    def _products(self, numbers: Ints) -> pl.DataFrame:
        faces = self.past.catalog.faces
        details = [name for name in ("title", "category", "price", "image") if name in faces]
        return faces.select(pl.col("group").alias("item"), *details)[numbers]
