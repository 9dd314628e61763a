"""What every model offers.

A model is a frozen dataclass of arrays, numbers and other such dataclasses, which is all that saving it
needs. Its module has a `Params` struct and `fit(data, params)`; there is no unfitted state.
"""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import msgspec

from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Bools, Doubles, Floats, Ints


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of each model's `Params`."""


@dataclass(frozen=True)
class Allowed:
    """What a list may hold."""

    items: Bools  # by product, for all rows
    barred: Sparse  # by row, the exceptions: in any order, possibly repeated

    def take(self, rows: Ints) -> "Allowed":
        return Allowed(self.items, self.barred.take(rows))

    def without(self, more: Sparse) -> "Allowed":
        return Allowed(self.items, self.barred.beside(more))


class Model(Protocol):
    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        """Up to `k` allowed items per row, best first and ties by number; fewer where it has no evidence."""

    def score(self, query: Query, items: Sparse) -> Floats:
        """The score of each entry of `items` for its row, on the scale of `candidates`. Always finite."""

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        """Like `candidates`, with a row of alternatives for each of `items`."""

    def fits(self, items: int) -> bool:
        """Whether its arrays are safe for kernels to index with that many products. Asked on loading."""


@runtime_checkable
class Rater(Protocol):
    """A model that predicts ratings."""

    def predict(self, query: Query, items: Sparse, times: Doubles) -> Floats:
        """Each row's rating of each of its `items` at `times` (NaN: now); NaN if it cannot say."""

    def fits(self, items: int) -> bool: ...
