"""`auto`: many signals pick a shortlist, and a small network orders it. `training.auto` fits it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import run, spans
from alsolike.kernels.jit import Doubles, Floats, Ints
from alsolike.models.auto.network import Network
from alsolike.models.auto.signals import SIGNALS, Signals
from alsolike.models.protocol import Allowed, Rater
from alsolike.models.weights import ItemWeights, best_entries

BLOCK = 32  # rows whose table stays in cache


def blend(weights: Mapping[str, float]) -> Floats:
    return np.array([weights.get(name, 0) for name in SIGNALS], np.float32)


# Alternatives look alike and appeal to the same people. Sharing an order is no part of it.
ALIKE = blend({"terms.ever": 1, "factors.ever": 0.6, "regression.ever": 0.03, "price.gap": -0.03})


@dataclass(frozen=True)
class Auto:
    signals: Signals
    network: Network
    rater: Rater | None  # where there are ratings

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        if len(query) > BLOCK:
            blocks = [np.arange(*span, dtype=np.int32) for span in spans(len(query), BLOCK)]
            return Sparse.stack(
                run(lambda rows: self.candidates(query.take(rows), allowed.take(rows), k), blocks)
            )
        memory = self.signals.remember(query)
        items = self.signals.shortlist(query, memory, allowed, k)
        return best_entries(items.with_values(self.network(self.signals.table(query, memory, items))), k)

    def score(self, query: Query, items: Sparse) -> Floats:
        return self.network(self.signals.table(query, self.signals.remember(query), items))

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        signals, links = self.signals, ItemWeights(self.signals.links)
        sources = (signals.sources(link, items) for link in ("content", "regression", "walk"))
        near = Sparse.unite([links.similar(rows, allowed, max(k, 50)) for rows in sources])
        query = Query.of_items(items, near.width)
        table = signals.table(query, signals.remember(query), near)
        return best_entries(near.with_values(np.vecdot(table, ALIKE)), k)

    def predict(self, query: Query, items: Sparse, times: Doubles) -> Floats:
        if self.rater is None:
            return np.full(len(items.columns), np.nan, np.float32)
        return self.rater.predict(query, items, times)

    def fits(self, items: int) -> bool:
        return (
            self.signals.fits(items)
            and self.network.fits(len(SIGNALS))
            and (not self.rater or self.rater.fits(items))
        )
