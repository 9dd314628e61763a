"""The first stage of `auto`: a shortlist for each row, and a table of signals about each item on it."""

from dataclasses import dataclass

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels import signals as kernels
from alsolike.kernels.triangle import combine_rows
from alsolike.kernels.jit import Doubles, Floats, Longs
from alsolike.models import als
from alsolike.models.auto.links import LINKS, find_links
from alsolike.models.auto.memory import Memory
from alsolike.models.auto.standing import STANDING, standing
from alsolike.models.factors import best_of
from alsolike.models.protocol import Allowed
from alsolike.models.weights import ItemWeights, best_entries

LINKED, BESTSELLERS, OWN, BY_TRAITS = 100, 50, 50, 20  # places on a shortlist
# How memories mix to find candidates: for a customer, and in an open cart or visit.
MIX = np.array([[0.4, 0.6, 0.3, 0.05], [0.1, 0.2, 0.5, 0.6]], np.float32)

# The columns of the table, each named group.detail.
FOLLOWED = tuple(f"{link}.{memory}" for link in LINKS for memory in (*kernels.MEMORIES, "strongest"))
RESEMBLANCE = tuple(f"{space}.{memory}" for space in ("terms", "factors") for memory in kernels.MEMORIES)
OWNED = (
    *(f"own.{name}" for name in (*kernels.MEMORIES, "has", "share", "age", "first", "back", "units", "kind")),
    *("rebuy.due", "rebuy.own due"),
)
ASKER = (
    *(f"asker.{name}" for name in (*kernels.MEMORIES, "steps", "live", "new", "idle", "stale")),
    *("popularity.usual", "price.usual", "quantity.usual"),
)
MATCH = ("popularity.gap", "price.gap", "quantity.gap", "traits.lift")
SIGNALS = (*FOLLOWED, *RESEMBLANCE, *OWNED, *ASKER, *MATCH, *STANDING)
TERMS, FACTORS, OWN_AT, ASKER_AT, MATCH_AT, STANDING_AT = map(
    SIGNALS.index, ("terms.ever", "factors.ever", OWNED[0], ASKER[0], MATCH[0], STANDING[0])
)
USUAL_GAP = STANDING.index("rebuy.gap")


@dataclass(frozen=True)
class Signals:
    links: tuple[Sparse, ...]  # by `LINKS`
    reach: ItemWeights  # all the links in one, leaning to what sells now
    terms: Sparse  # items by content terms
    factors: Floats  # items by ALS factors, at unit length
    standing: Floats  # items by `STANDING`
    hot: Floats  # by item, what sells now
    traits: ItemWeights  # user attributes by items: how much likelier such users are to choose it
    now: float
    span: float  # of the events, in seconds; NaN without times

    @classmethod
    def of(cls, data: Dataset) -> "Signals":
        first, last = data.period
        links = find_links(data)
        table, hot = standing(data, links[LINKS.index("content")])
        lean = (hot + 0.1 * hot.mean() + 1e-9) ** (0.3 if last > first else 0.1)
        weights = {"previous": 0.5, "content": 0.5, "codes": 0.1}
        merged = sum(link.to_scipy() * weights.get(name, 1) for name, link in zip(LINKS, links, strict=True))
        reach = Sparse.from_scipy(merged)
        reach = best_entries(reach.with_values(reach.values * lean[reach.columns]), 150)
        factors = als.fit(
            data, als.Params(factors=64, iterations=6, regularization=20, alpha=8)
        ).factors.vectors
        factors = factors / (np.linalg.norm(factors, axis=1, keepdims=True) + np.float32(1e-6))
        span = last - first if last > first else np.nan
        return cls(
            links, ItemWeights(reach), data.features.matrix, factors, table, hot, _traits(data), last, span
        )

    def remember(self, query: Query) -> Memory:
        return Memory.of(query.histories, query.tastes.counted, query.now, self.span, query.items)

    def shortlist(self, query: Query, memory: Memory, allowed: Allowed, k: int) -> Sparse:
        """The row's own items, linked ones and bestsellers: at least `k`, if that many are allowed."""
        items, mix = (
            query.items,
            (MIX[query.live.view(np.uint8)] / (memory.mass + np.float32(1e-9)))[memory.rows],
        )
        profile = memory.weighted((memory.strength * mix).sum(axis=1), items)
        own = profile.with_values(memory.strength[:, 1] * (self.hot[memory.item] + 1e-4) ** 0.25)
        barred = kernels.locate(*allowed.barred.arrays[:2], memory.offsets, memory.item, items) >= 0
        linked = self.reach.best(profile, allowed, LINKED)
        sellers = best_of(self.hot, allowed, size := max(k, LINKED + BESTSELLERS))
        if k <= BESTSELLERS:  # more of them only make up for what links do not give
            sellers = sellers.where(sellers.places < (size - linked.lengths)[sellers.rows])
        parts = [linked, sellers]
        if (free := allowed.items[memory.item] & ~barred).any():
            parts.append(best_entries(own.where(free), OWN))
        if len(query.traits.values) and len(self.traits.matrix):
            parts.append(self.traits.best(query.traits, allowed, BY_TRAITS))
        return Sparse.unite(parts)

    def table(self, query: Query, memory: Memory, items: Sparse) -> Floats:
        """The entries of `items` by `SIGNALS`. An item's signals do not depend on what else is asked about."""
        table = np.zeros((len(items.columns), len(SIGNALS)), np.float32)
        history, asked, rows = memory.arrays, items.arrays[:2], items.rows
        for number, link in enumerate(self.links):
            if len(link.values):
                kernels.follow(history, memory.mass, link.arrays, *asked, table, number * (kernels.M + 1))
        followed = table[:, :TERMS]
        np.copysign(np.log(1 + 16 * np.abs(followed)), followed, out=followed)
        kernels.resemble(history, self.terms.arrays, self.terms.width, *asked, table, TERMS)
        kernels.align(history, self.factors, *asked, table, FACTORS)
        entry = kernels.locate(memory.offsets, memory.item, *asked, query.items)
        if (own := np.flatnonzero(entry >= 0)).size:
            table[own, OWN_AT:ASKER_AT] = self._owned(memory, entry[own]).T
        table[:, ASKER_AT:MATCH_AT] = asker = self._asker(query, memory)[rows]
        table[:, STANDING_AT:] = standing = self.standing[items.columns]
        table[:, MATCH_AT : MATCH_AT + 3] = np.abs(standing[:, :3] - asker[:, -3:]) * (asker[:, :1] > 0)
        if len(query.traits.values) and len(self.traits.matrix):
            table[:, MATCH_AT + 3] = self.traits.at(query.traits, items)
        return table

    def fits(self, items: int) -> bool:
        linked = len(self.links) == len(LINKS) and all(link.fits(items, items) for link in self.links)
        shaped = self.standing.shape == (items, len(STANDING)) and self.hot.shape == self.factors.shape[
            :-1
        ] == (items,)
        sparse = self.terms.fits(items, self.terms.width) and self.traits.fits(items, len(self.traits.matrix))
        return linked and shaped and sparse and self.reach.fits(items)

    def _owned(self, memory: Memory, entry: Longs) -> Floats:
        """`OWNED` by entries. Due is how the time since the last purchase compares with the usual gap."""
        occasions, age, first_age, back, units, strongest = memory.habits[entry].T
        waited, own_gap = np.log(60 + age), np.log(60 + (first_age - age) / np.maximum(occasions - 1, 1))
        columns = (
            *memory.strength[entry].T,
            np.ones(len(entry)),
            occasions / (memory.steps[memory.rows[entry]] + 1),
            *np.log1p([self._share(age), self._share(first_age), back, units]),
            strongest,
            np.tanh(waited - self.standing[memory.item[entry], USUAL_GAP]),
            np.tanh(waited - own_gap) * (occasions > 1),
        )
        return np.array(columns, np.float32)

    def _asker(self, query: Query, memory: Memory) -> Floats:
        """Rows by `ASKER`."""
        traits = self.standing[memory.item, :3]
        traits[:, 2] = np.log1p(
            memory.habits[:, 4] / memory.habits[:, 0]
        )  # what this row takes, not the usual
        usual = combine_rows(
            memory.offsets, np.arange(len(traits), dtype=np.int32), memory.strength[:, 1].copy(), traits
        )
        known = memory.steps > 0
        idle = np.append(memory.habits[:, 1], 0)[memory.offsets[:-1]] * known
        columns = (
            *np.log1p(memory.mass.T),
            np.log1p(memory.steps),
            query.live,
            ~known,
            *np.log1p([self._share(idle), self._share(query.now - self.now)]),
            *(usual.T / (memory.mass[:, 1] + 1e-9)),
        )
        return np.array(columns, np.float32).T

    def _share(self, seconds: Floats | Doubles) -> Doubles:
        """In hundredths of the period; 0 without times."""
        return np.fmax(seconds * np.float64(100 / self.span), 0)


def _traits(data: Dataset) -> ItemWeights:
    """The shrunk log of how often users with a trait chose each of the most popular items, over chance."""
    likes = data.tastes.likes
    if not len(data.traits.values):
        return ItemWeights(Sparse.empty(0, likes.width))
    common = np.argsort(-likes.column_counts(), kind="stable")[:2_000].astype(np.int32)
    votes = likes.with_values(likes.values / np.sqrt(likes.row_sums())[likes.rows]).to_scipy()[:, common]
    seen = (data.traits.to_scipy().T @ votes).toarray()
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / (seen.sum() or 1)
    lift = np.log((seen + 0.5) / (expected + 0.5), dtype=np.float32)
    offsets = np.arange(len(lift) + 1) * len(common)
    return ItemWeights(Sparse(offsets, np.tile(common, len(lift)), lift.ravel(), likes.width))
