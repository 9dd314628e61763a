"""Whom to recommend for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alsolike.data.feedback import Feedback
from alsolike.data.histories import Histories, Tastes
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Bools, Doubles, Ints


@dataclass(frozen=True)
class Query:
    """Rows to score. A customer, a guest's cart and a stranger are each just a history."""

    histories: Histories
    now: Doubles  # per row; NaN where the data has no times
    live: Bools  # per row, whether its last basket is still open: a cart, or a visit under way
    traits: Sparse  # per row, the attributes that the shop gave, one column per value
    feedback: Feedback
    items: int

    @classmethod
    def of(cls, histories: Histories, feedback: Feedback, items: int, now: float = np.nan) -> "Query":
        """Rows with no attributes and no open basket."""
        rows = len(histories)
        return cls(
            histories, np.full(rows, now), np.zeros(rows, bool), Sparse.empty(rows, 0), feedback, items
        )

    @classmethod
    def of_items(cls, chosen: Ints, items: int) -> "Query":
        """A row for each of `chosen`, whose history is one purchase of it."""
        log = replace(Histories.basket_of(chosen, np.nan), offsets=np.arange(len(chosen) + 1))
        return cls.of(log, Feedback.of(log.kind, log.value, {}), items)

    def __len__(self) -> int:
        return len(self.histories)

    @cached_property
    def tastes(self) -> Tastes:
        return self.histories.settled(self.feedback, self.items)

    def then(self, fresh: Histories) -> "Query":
        """With `fresh` events, less any that a row holds already. A row that gains some is live."""
        past = self.histories
        if (overlap := past.time >= np.fmin.reduce(fresh.time, initial=np.nan)).any():
            held = set(_identities(past.where(overlap)))
            fresh = fresh.where(np.array([key not in held for key in _identities(fresh)]))
        now, rows = self.now.copy(), fresh.rows
        np.fmax.at(now, rows, fresh.time)
        fresh = replace(fresh, time=np.where(np.isnan(fresh.time), now[rows], fresh.time))
        return replace(self, histories=past.then(fresh), now=now, live=self.live | (fresh.lengths > 0))

    def take(self, rows: Ints) -> "Query":
        histories, traits = self.histories.take(rows), self.traits.take(rows)
        return Query(histories, self.now[rows], self.live[rows], traits, self.feedback, self.items)


def _identities(log: Histories) -> Iterator[tuple[int, int, float, int]]:
    return zip(log.rows.tolist(), log.item.tolist(), log.time.tolist(), log.kind.tolist(), strict=True)
