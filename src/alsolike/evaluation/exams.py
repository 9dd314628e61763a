"""Questions about held-out events, with their answers. Evaluation marks them, and `auto` learns from them.

- customers: given all before the cut, what does each user go on to buy or like?
- carts: given one to three items of a later order, what else is in it?
- visits: given the first steps of a later visit, what is the next new item?
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from alsolike.data.feedback import Kind
from alsolike.data.histories import Histories
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.evaluation.splits import Split, timed
from alsolike.kernels.jit import Bools, Ints, Longs
from alsolike.kernels.rows import group

QUESTIONS = ("customers", "carts", "visits")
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
        return self.take(np.sort(np.random.default_rng(0).permutation(len(self))[:most]).astype(np.int32))

    def hits(self, lists: Sparse) -> Bools:
        """For each entry of `lists`, whether it is among its row's answers."""
        return lists.among(self.answers)


@dataclass(frozen=True)
class Examiner:
    split: Split
    repeats: bool

    def exam(self, question: str) -> Exam:
        exam: Exam = getattr(self, question)()
        return exam

    def main_exam(self) -> Exam:
        """Customers, unless hardly any come back: then carts or visits are what a model can help with."""
        exam = self.customers()
        if np.count_nonzero(exam.query.histories.lengths) * 10 < max(len(exam), 1):
            exam = next((other for other in (self.carts(), self.visits()) if len(other)), exam)
        return exam

    def customers(self) -> Exam:
        """New users count too. Guests do not, since nobody can ask for their list in advance."""
        users = len(self.split.future.users) if timed(self.split.past) else len(self.future)
        rows = np.arange(users, dtype=np.int32)
        return self._exam("customers", self.query(rows), self.future.take(rows))

    def carts(self, seed: int = 0) -> Exam:
        """Every other cart is anonymous."""
        log = self.future
        bought = log.where((log.kind == Kind.PURCHASE) & (log.basket >= 0))
        orders, owners = _regroup(bought, bought.basket)
        random = np.random.default_rng(seed)
        # The cart is a random few of the order's lines; at least one stays hidden.
        shuffled = np.lexsort((random.random(len(orders.item)), orders.rows))
        place = np.empty_like(shuffled)
        place[shuffled] = np.arange(len(shuffled)) - orders.offsets[orders.rows]
        shown = place < np.minimum(random.integers(1, 4, len(orders)), orders.lengths - 1)[orders.rows]
        owners = np.where(np.arange(len(orders)) % 2 == seed % 2, owners, np.int32(-1))
        return self._live_exam("carts", owners, orders.where(shown), orders.where(~shown))

    def visits(self, seed: int = 0) -> Exam:
        log = self.future
        paused = np.diff(log.time, prepend=np.nan) > PAUSE
        visits, owners = _regroup(log, np.cumsum(paused, dtype=np.int32))
        rows = visits.rows
        step = visits.step - visits.step[visits.offsets[rows]]
        # Stop just before a random step that brings a new item.
        _, first = np.unique(rows.astype(np.int64) * self.width + visits.item, return_index=True)
        first = np.random.default_rng(seed).permutation(first[step[first] > 0])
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
        past, users = self.split.past, self.split.future.users.names
        profiled, traits = past.profiled
        rows = np.where(rows < len(users), rows, -1)
        history, profile = (
            np.append(ids.numbers(users), np.int32(-1))[rows] for ids in (past.users, profiled)
        )
        query = Query.of(past.histories.take(history), past.feedback, len(past.catalog), past.period[1])
        return replace(query, traits=traits.take(profile))

    def _live_exam(self, question: str, owners: Ints, shown: Histories, hidden: Histories) -> Exam:
        asked = np.flatnonzero(shown.lengths).astype(np.int32)
        shown = shown.where(shown.item < len(self.split.past.catalog)).take(asked)
        return self._exam(question, self.query(owners[asked]).then(shown), hidden.take(asked))

    def _exam(self, question: str, query: Query, later: Histories) -> Exam:
        """The answers are kept purchases and high ratings; or any interest, if that is all there is."""
        feedback, kind = query.feedback, later.kind
        success = (kind == Kind.PURCHASE) | (kind == Kind.LIKE) | feedback.browsing | (question == "visits")
        success = np.where(kind == Kind.RATING, later.value >= feedback.liked_from, success)
        success &= later.settled(feedback, self.width).counted > 0
        on_sale = np.ones(self.width, bool)
        on_sale[self.numbers] = self.split.future.catalog.offered
        keys = np.unique(_keys(later.rows, later.item)[success & on_sale[later.item]])
        row, item = (keys >> 32).astype(np.int32), keys.astype(np.int32)
        answers = Sparse.of(row, item, np.ones(len(keys), np.float32), (len(query), self.width))
        if not self.repeats:
            answers = answers.where(~answers.among(query.tastes.owned))
        return Exam(question, query, answers, later).take(np.flatnonzero(answers.lengths).astype(np.int32))


def _regroup(log: Histories, part: Ints) -> tuple[Histories, Ints]:
    """A row for each distinct `part` of each row, and the row that it came from."""
    keys, new_row = np.unique(_keys(log.rows, part), return_inverse=True)
    offsets, order = group(new_row.astype(np.int32), len(keys))
    columns: list[Any] = [log.item, log.time, log.step, log.kind, log.basket, log.value]
    return Histories(offsets, *(column[order] for column in columns)), (keys >> 32).astype(np.int32)


def _keys(rows: Ints, columns: Ints) -> Longs:
    return rows.astype(np.int64) << 32 | columns
