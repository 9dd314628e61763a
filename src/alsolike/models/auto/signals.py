"""What `auto` knows about an item for a row: a table of signals, each named group.detail."""

from dataclasses import dataclass

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels import signals as kernels
from alsolike.kernels.jit import Floats, Ints
from alsolike.kernels.memory import AGE, GAP, HABITS, MEMORIES, OUTLINE, QUANTITY, SHARE, WAIT
from alsolike.models.auto import crowds
from alsolike.models.auto.links import LINKS, find_links
from alsolike.models.auto.memory import Memory
from alsolike.models.auto.shortlist import Shortlister
from alsolike.models.auto.standing import KIN, STANDING, TYPICAL, selling, standing

# The blocks of the table, in order.
FOLLOWED = tuple(f"{link}.{memory}" for link in LINKS for memory in (*MEMORIES, "strongest"))
ALIGNED = tuple(f"{space}.{memory}" for space in ("terms", "factors", "audience") for memory in MEMORIES)
WEIGHED = ("own.has", "own.recent", "quantity.bulk", "rebuy.due", "rebuy.own due")
OWNED = (*(f"own.{name}" for name in (*MEMORIES, *HABITS[SHARE:WAIT])), *WEIGHED)
ASKER = tuple(f"asker.{name}" for name in (*OUTLINE, "live", "new", "stale"))
TASTE = ("popularity.taste", "price.taste", "quantity.taste", "quantity.excess")
MATCH = ("popularity.gap", "price.gap", "quantity.gap", "traits.lift")
SIGNALS = (*FOLLOWED, *ALIGNED, *OWNED, *ASKER, *TASTE, *MATCH, *STANDING)


@dataclass(frozen=True)
class Signals:
    shortlist: Shortlister
    links: Sparse  # for each item in turn, a row for each of `LINKS`
    terms: Sparse  # items by content terms
    factors: Floats
    audiences: Floats
    standing: Floats  # items by `STANDING`
    now: float
    span: float  # of the events, in seconds; NaN without times

    @classmethod
    def of(cls, data: Dataset) -> "Signals":
        (first, last), links, factors = data.period, find_links(data), crowds.directions(data)
        kin = links.take(cls.sources("content", np.arange(len(data.catalog), dtype=np.int32))).head(KIN)
        return cls(
            Shortlister.of(links, selling(data, kin), crowds.trait_lifts(data), last > first),
            links,
            data.features.matrix,
            factors,
            crowds.audiences(data, factors),
            standing(data, kin),
            last,
            last - first if last > first else np.nan,
        )

    def remember(self, query: Query) -> Memory:
        return Memory.of(query.histories, query.tastes.counted, query.now, self.span, query.items)

    def table(self, query: Query, memory: Memory, items: Sparse) -> Floats:
        """The entries of `items` by `SIGNALS`. An item's signals do not depend on what else is asked."""
        history, asked, rows = memory.arrays, items.arrays[:2], items.rows
        followed = kernels.follow(history, memory.mass, self.links.arrays, len(LINKS), *asked)
        standing, taste = self.standing.take(items.columns, axis=0), self._taste(memory).take(rows, axis=0)
        blocks = (
            np.copysign(np.log(1 + 16 * np.abs(followed)), followed),
            kernels.resemble(history, self.terms.arrays, self.terms.width, *asked),
            kernels.align(history, self.factors, self.factors, *asked),
            kernels.align(history, self.factors, self.audiences, *asked),
            self._owned(memory, items),
            self._asker(query, memory).take(rows, axis=0),
            taste,
            np.abs(standing[:, : len(TYPICAL)] - taste[:, :-1]) * (memory.mass[:, :1] > 0).take(rows, axis=0),
            self._lift(query, items)[:, None],
            standing,
        )
        return np.concatenate(blocks, axis=1)

    @staticmethod
    def sources(link: str, items: Ints) -> Ints:
        """The rows of `links` that hold one kind of link from each of `items`."""
        return items * np.int32(len(LINKS)) + np.int32(LINKS.index(link))

    def fits(self, items: int) -> bool:
        dense = self.standing.shape == (items, len(STANDING)) and self.factors.shape[:-1] == (items,)
        sparse = self.links.fits(items * len(LINKS), items) and self.terms.fits(items, self.terms.width)
        return dense and self.audiences.shape == self.factors.shape and sparse and self.shortlist.fits(items)

    def _owned(self, memory: Memory, items: Sparse) -> Floats:
        """Due is how the wait since the last purchase compares with the item's usual gap, or the row's."""
        block = np.zeros((len(items.columns), len(OWNED)), np.float32)
        entry = kernels.locate(memory.offsets, memory.item, items.offsets, items.columns, items.width)
        if len(own := (entry >= 0).nonzero()[0]):
            at = entry[own]
            habits, standing = memory.habits[at], self.standing[memory.item[at]]
            wait, gap = habits[:, WAIT], habits[:, GAP]
            weighed = (
                np.ones_like(wait),
                np.exp2(np.expm1(habits[:, AGE]) / -5),
                habits[:, QUANTITY] - standing[:, STANDING.index("quantity.item")],
                np.tanh(wait - standing[:, STANDING.index("rebuy.gap")]),
                np.tanh(wait - gap) * (gap > 0),
            )
            block[own] = np.hstack((memory.strength[at], habits[:, SHARE:WAIT], np.array(weighed).T))
        return block

    def _asker(self, query: Query, memory: Memory) -> Floats:
        """Stale is how long after training the question comes."""
        stale = np.log1p(np.fmax((query.now - self.now) * (100 / self.span), 0))
        state = np.array([query.live, memory.mass[:, 0] == 0, stale], np.float32).T
        return np.concatenate((memory.outline, state), axis=1)

    def _taste(self, memory: Memory) -> Floats:
        """What each row tends to pick, how many it takes, and how much more that is than others take."""
        popularity, price, usual = self.standing[memory.item, : len(TYPICAL)].T
        taken = memory.habit("quantity")
        picked = np.array([popularity, price, taken, taken - usual]).T.copy()
        return kernels.average(memory.offsets, memory.strength, memory.mass, picked)

    def _lift(self, query: Query, items: Sparse) -> Floats:
        traits = self.shortlist.traits
        known = len(query.traits.values) and len(traits.matrix)
        return traits.at(query.traits, items) if known else np.zeros(len(items.columns), np.float32)
