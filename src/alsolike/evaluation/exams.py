"""Questions about held-out events, with their answers. Evaluation marks them, and `auto` learns from them.

- customers: given all before the cut, what does each user go on to buy or like?
- carts: given one to three items of a later order, what else is in it?
- visits: given the first steps of a later visit, what is the next new item?
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from typing import Any, TypeVar

import numpy as np
import polars as pl

from alsolike.data.feedback import Kind
from alsolike.data.histories import Histories
from alsolike.data.ids import Ids
from alsolike.data.query import Query
from alsolike.data.sharded import stacked
from alsolike.data.shards import Shards, located
from alsolike.data.sparse import Sparse, pair_keys, starts_of
from alsolike.evaluation.splits import Split, draws, timed
from alsolike.kernels.jit import Bools, Ints, Longs
from alsolike.kernels.rows import group

E = TypeVar("E", "Exam", "Exams")

QUESTIONS = ("customers", "carts", "visits")
COPIED = 1_000_000  # events: each cart or visit holds its owner's past, so a robot is asked only a few
PAUSE = 30 * 60  # seconds of silence that end a visit


@dataclass(frozen=True)
class Exam:
    question: str
    query: Query
    answers: Sparse  # columns from `query.items` on are products that the past never heard of
    later: Histories  # the hidden events, from which the answers come

    def __len__(self) -> int:
        return len(self.query)

    def take(self, rows: Ints) -> "Exam":
        return Exam(self.question, self.query.take(rows), self.answers.take(rows), self.later.take(rows))

    def sample(self, most: int) -> "Exam":
        return self.take(_some(len(self), most))

    @property
    def known(self) -> int:
        """The rows that have a history."""
        return int(np.count_nonzero(self.query.histories.lengths))

    def hits(self, lists: Sparse) -> Bools:
        """For each entry of `lists`, whether it is among its row's answers."""
        return lists.among(self.answers)


@dataclass(frozen=True)
class Examiner:
    split: Split
    repeats: bool
    first: int = 0  # for a shard, the events of the future in the shards before it

    def exam(self, question: str) -> Exam:
        exam: Exam = getattr(self, question)()
        return exam

    def main_exam(self) -> Exam:
        return _main(self.exam)

    def customers(self) -> Exam:
        """New users count too. Guests do not, since nobody can ask for their list in advance."""
        users = len(self.split.future.users) if timed(self.split.past) else len(self.future)
        rows = np.arange(users, dtype=np.int32)
        return self._exam("customers", self.query(rows), self.future.take(rows))

    def carts(self, seed: int = 0) -> Exam:
        """Half of the carts are anonymous."""
        log = self.future
        bought = (log.kind == Kind.PURCHASE) & (log.basket >= 0)
        orders, owners, lines = _regroup(log.where(bought), log.basket[bought])
        luck = draws(seed, self.first, len(bought), 3)[bought][lines]
        size, named = (luck[orders.offsets[:-1], column] for column in (1, 2))
        # The cart is a random few of the order's lines; at least one stays hidden.
        shuffled = np.lexsort((luck[:, 0], orders.rows))
        place = np.empty_like(shuffled)
        place[shuffled] = np.arange(len(shuffled)) - orders.offsets[orders.rows]
        shown = place < np.minimum(1 + np.floor(3 * size), orders.lengths - 1)[orders.rows]
        owners = np.where(named < 0.5, owners, np.int32(-1))
        return self._live_exam("carts", owners, orders.where(shown), orders.where(~shown))

    def visits(self, seed: int = 0) -> Exam:
        log = self.future
        paused = np.diff(log.time, prepend=np.nan) > PAUSE
        visits, owners, _ = _regroup(log, np.cumsum(paused, dtype=np.int32))
        rows = visits.rows
        step = visits.step - visits.step[visits.offsets[rows]]
        # Stop just before a random step that brings a new item.
        _, first = np.unique(rows.astype(np.int64) * self.width + visits.item, return_index=True)
        first = first[step[first] > 0]
        first = first[np.argsort(draws(seed, self.first, len(rows))[first, 0])]
        stop = np.zeros(len(visits), np.int32)
        stop[rows[first]] = step[first]
        return self._live_exam(
            "visits", owners, visits.where(step < stop[rows]), visits.where(step == stop[rows])
        )

    @cached_property
    def width(self) -> int:
        return len(self.split.past.catalog) + len(self.split.future.catalog)

    @cached_property
    def numbers(self) -> Ints:
        """The future's products as the past numbers them; those it lacks follow its own."""
        past, future = self.split.past.catalog, self.split.future.catalog
        known = past.products.numbers(future.products.names)
        return np.where(known >= 0, known, len(past) + np.arange(len(future), dtype=np.int32))

    @cached_property
    def future(self) -> Histories:
        log = self.split.future.histories
        return replace(log, item=self.numbers[log.item])

    def query(self, rows: Ints) -> Query:
        """What the past knows of these rows of the future; -1 is a stranger."""
        past = self.split.past
        profiled, traits = past.profiled
        history, profile = self._among(past.users, rows), self._among(profiled, rows)
        query = Query.of(past.histories.take(history), past.feedback, len(past.catalog), past.period[1])
        return replace(query, traits=traits.take(profile))

    def _among(self, ids: Ids, rows: Ints) -> Ints:
        users = self.split.future.users.names
        return np.append(ids.numbers(users), np.int32(-1))[np.where(rows < len(users), rows, -1)]

    def _live_exam(self, question: str, owners: Ints, shown: Histories, hidden: Histories) -> Exam:
        past, asked = self.split.past, np.flatnonzero(shown.lengths).astype(np.int32)
        history = self._among(past.users, owners[asked])
        turn = (
            pl.DataFrame({"row": history}).select(pl.int_range(pl.len()).over("row")).to_series().to_numpy()
        )
        asked = asked[turn * np.append(past.histories.lengths, 0)[history] < COPIED]
        shown = shown.where(shown.item < len(past.catalog)).take(asked)
        return self._exam(question, self.query(owners[asked]).then(shown), hidden.take(asked))

    def _exam(self, question: str, query: Query, later: Histories) -> Exam:
        """The answers are kept purchases and high ratings; or any interest, if that is all there is."""
        feedback, kind = query.feedback, later.kind
        success = (kind == Kind.PURCHASE) | (kind == Kind.LIKE) | feedback.browsing | (question == "visits")
        success = np.where(kind == Kind.RATING, later.value >= feedback.liked_from, success)
        success &= later.settled(feedback, self.width).counted > 0
        on_sale = np.ones(self.width, bool)
        on_sale[self.numbers] = self.split.future.catalog.offered
        keys = np.unique(pair_keys(later.rows, later.item)[success & on_sale[later.item]])
        row, item = (keys >> 32).astype(np.int32), keys.astype(np.int32)
        answers = Sparse.of(row, item, np.ones(len(keys), np.float32), (len(query), self.width))
        if not self.repeats:
            answers = answers.where(~answers.among(query.tastes.owned))
        return Exam(question, query, answers, later).take(np.flatnonzero(answers.lengths).astype(np.int32))


@dataclass(frozen=True)
class Exams:
    """One exam, in the shards of the data."""

    question: str
    split: Split  # whose files the examiners read, on a cluster
    examiners: Shards[Examiner]

    @classmethod
    def of(cls, split: Split, repeats: bool, question: str | None = None) -> "Exams":
        past, future = split.past.shards, split.future.shards
        firsts = past.beside(starts_of([one.rows for one in split.future.tables.outlines()])[:-1].tolist())
        examiners = past.map(
            lambda old, new, first: Examiner(Split(old, new, ""), repeats, first), future, firsts
        )
        return cls(question, split, examiners) if question else _main(lambda q: cls(q, split, examiners))

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def shards(self) -> Shards[Exam]:
        return self.examiners.map(methodcaller("exam", self.question))

    @cached_property
    def starts(self) -> Longs:
        return starts_of(self.shards.each(len))

    @property
    def known(self) -> int:
        return int(self.shards.sum(lambda exam: exam.known))

    def sample(self, most: int) -> Exam:
        """The rows that `Exam.sample` would take, brought together."""
        parts = self.shards.each(Exam.take, self.shards.beside(located(_some(len(self), most), self.starts)))
        queries = [part.query for part in parts]
        query = replace(
            queries[0],
            histories=stacked(Shards([query.histories for query in queries])),
            now=np.concatenate([query.now for query in queries]),
            live=np.concatenate([query.live for query in queries]),
            traits=Sparse.stack([query.traits for query in queries]),
        )
        answers = Sparse.stack([part.answers for part in parts])
        return Exam(self.question, query, answers, stacked(Shards([part.later for part in parts])))


def _main(ask: Callable[[str], E]) -> E:
    """Customers, unless hardly any come back: then carts or visits are what a model can help with."""
    exam = ask("customers")
    if exam.known * 10 < max(len(exam), 1):
        return next(filter(len, map(ask, ("carts", "visits"))), exam)
    return exam


def _some(rows: int, most: int) -> Ints:
    return np.sort(np.random.default_rng(0).permutation(rows)[:most]).astype(np.int32)


def _regroup(log: Histories, part: Ints) -> tuple[Histories, Ints, Longs]:
    """A row for each distinct `part` of each row, the row that it came from, and each event's old place."""
    keys, new_row = np.unique(pair_keys(log.rows, part), return_inverse=True)
    offsets, order = group(new_row.astype(np.int32), len(keys))
    columns: list[Any] = [log.item, log.time, log.step, log.kind, log.basket, log.value]
    return Histories(offsets, *(column[order] for column in columns)), (keys >> 32).astype(np.int32), order
