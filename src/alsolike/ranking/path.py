"""The query path. Every list, served or evaluated, of whatever model, is made here.

eligibility -> candidates, topped up -> objective -> pins, caps, boosts, diversity -> exploration
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import run, spans
from alsolike.kernels.jit import Bools, Doubles, Floats, Ints, Longs
from alsolike.models.content import Content
from alsolike.models.popular import Chart
from alsolike.models.protocol import Allowed, Model
from alsolike.ranking.exploration import Exposure, explored
from alsolike.ranking.lists import CONTENT, MODEL, POPULAR, PROFILE, Offer, Ranked, fill
from alsolike.ranking.objectives import Objectives
from alsolike.ranking.shaping import POOL, Composer, relevance
from alsolike.ranking.shelf import Shelf

BLOCK = 1_024  # rows that one worker ranks at a time


@dataclass(frozen=True)
class QueryPath:
    model: Model
    content: Content | None
    bestsellers: Chart
    exposure: Exposure
    objectives: Objectives

    @cached_property
    def sources(self) -> dict[int, Model]:
        """The model, then what tops up its lists."""
        return (
            {MODEL: self.model}
            | ({CONTENT: self.content} if self.content else {})
            | {POPULAR: self.bestsellers}
        )

    def lists(self, query: Query, shelf: Shelf, n: int, salts: Longs | None = None) -> Ranked:
        """`salts` set the rows' random draws apart; they are the row numbers unless given."""
        salts = np.arange(len(query)) if salts is None else salts
        if len(query) > BLOCK:
            blocks = [np.arange(*span, dtype=np.int32) for span in spans(len(query), BLOCK)]
            return Ranked.stack(
                run(lambda rows: self.lists(query.take(rows), shelf, n, salts[rows]), blocks, "Ranking")
            )

        def offer(model: Model) -> Offer:
            return lambda rows, allowed, k: model.candidates(
                query if rows is None else query.take(rows), allowed, k
            )

        offers = {source: offer(model) for source, model in self.sources.items()}
        ranked = self._page(offers, query, shelf.allowed(query), shelf, n, salts)
        if not isinstance(self.model, Chart) and (strangers := query.histories.lengths == 0).any():
            label = np.where(query.traits.lengths > 0, PROFILE, POPULAR)[ranked.items.rows]
            np.copyto(ranked.source, label, "unsafe", strangers[ranked.items.rows] & (ranked.source == MODEL))
        return ranked

    def alternatives(self, item: int, shelf: Shelf, n: int) -> Ranked:
        items = np.array([item], np.int32)

        def offer(model: Model) -> Offer:
            return lambda rows, allowed, k: model.similar(items, allowed, k)

        offers = {source: offer(model) for source, model in self.sources.items()}
        allowed = Allowed(shelf.items, Sparse.singles(items, len(shelf.items)))
        return self._page(
            offers, Query.of_items(items, len(shelf.items)), allowed, shelf, n, items.astype(np.int64)
        )

    def _page(
        self, offers: Mapping[int, Offer], query: Query, allowed: Allowed, shelf: Shelf, n: int, salts: Longs
    ) -> Ranked:
        """A page is made after those before it, from what they left, so pages never overlap."""
        for page in range(1, shelf.rules.page + 1):
            if shelf.rules.plain or not len(query):
                ranked = fill(offers, allowed, n)
            else:
                ranked = self._shaped(offers, query, allowed, shelf, n, page)
            if shelf.rules.explore:
                untried = Allowed(self._untried(shelf), allowed.barred)
                keys = [(shelf.rules.seed, salt, page) for salt in salts.tolist()]
                ranked = explored(ranked, n, self.exposure, offers, untried, shelf, keys)
            if page < shelf.rules.page:
                allowed = allowed.without(ranked.items)
        return ranked

    def _shaped(
        self, offers: Mapping[int, Offer], query: Query, allowed: Allowed, shelf: Shelf, n: int, page: int
    ) -> Ranked:
        rules, popularity = shelf.rules, self.bestsellers.scores
        pool = fill(offers, allowed, max(POOL, 2 * n))
        if rules.boosts and (boosted := shelf.boost > 1).any():  # a strong boost reaches beyond the pool
            pool = pool.beside(
                fill(offers, Allowed(allowed.items & boosted, allowed.barred).without(pool.items), n)
            )
        if rules.objective != "relevance":
            pool = self.objectives.reorder(pool, query, shelf, popularity, (page - 1) * n)
        if not rules.composed:
            return pool.head(n)
        unbarred, floor = Sparse.empty(1, len(popularity)), rules.damping and popularity.mean() / 10

        def lean(items: Ints) -> Doubles:
            return shelf.boost[items] * (popularity[items] + floor + 1e-9) ** -rules.damping

        def compose(row: int) -> Ranked:
            def fetch(items: Bools, k: int) -> Ranked:
                return fill(offers, Allowed(items, unbarred), k, np.array([row], np.int32))

            free = allowed.items.copy()
            free[allowed.barred.span(row, row + 1).columns] = False
            return Composer(shelf, free, fetch, self._likeness, lean).compose(pool.row(row), n, page == 1)

        return Ranked.stack([compose(row) for row in range(len(query))])

    def _untried(self, shelf: Shelf) -> Bools:
        """Kept from the last list, which most often had the same shelf."""
        items, untried = self._last_untried[0]
        if items is not shelf.items:
            self._last_untried[0] = _, untried = shelf.items, self.exposure.untried(shelf.items)
        return untried

    @cached_property
    def _last_untried(self) -> list[tuple[Bools, Bools]]:
        return [(self.exposure.new, self.exposure.new)]

    def _likeness(self, item: int, others: Ints) -> Floats:
        """By content where there is any, and otherwise by rank among the model's own similar items."""
        if self.content:
            return np.minimum(self.content.cosines(item, others), 1)
        one, width = np.array([item], np.int32), len(self.bestsellers.scores)
        near = self.model.similar(one, Allowed(np.ones(width, bool), Sparse.singles(one, width)), POOL // 2)
        likeness = np.zeros(width, np.float32)
        likeness[near.columns] = 0.9 * relevance(near.places / 4)
        return likeness[others]
