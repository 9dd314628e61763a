"""Values that together stand for one large thing, and work on each of them.

On one machine there is a single shard, and `map` is a plain call. A cluster offers the same few methods over
many shards that lie in files. Whatever is written against `Shards` therefore runs on both.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from alsolike.kernels.jit import Ints, Longs

T = TypeVar("T")
R = TypeVar("R")
S = TypeVar("S")


@dataclass(frozen=True)
class Shards(Generic[T]):
    """A function gets one shard, and the same shard of each of `others`. It may run twice, and elsewhere.

    A function that needs every shard is given `values`, which loads them one at a time.
    """

    values: Sequence[T]

    def __len__(self) -> int:
        return len(self.values)

    def map(self, function: Callable[..., R], *others: "Shards[Any]") -> "Shards[R]":
        """The results stay where the shards are."""
        return Shards(list(map(function, self.values, *(other.values for other in others))))

    def each(self, function: Callable[..., R], *others: "Shards[Any]") -> list[R]:
        """The results come here, so they should be small."""
        return list(self.map(function, *others).values)

    def sum(self, function: Callable[..., R], *others: "Shards[Any]") -> R:
        results = self.map(function, *others)
        return total(results.values)

    def map_and_sum(
        self, function: Callable[..., tuple[R, S]], *others: "Shards[Any]"
    ) -> tuple["Shards[R]", S]:
        """For a function with two results: the first stays, and the second is summed."""
        pairs = self.each(function, *others)
        return Shards([kept for kept, _ in pairs]), total(summed for _, summed in pairs)

    def joined(self, function: Callable[[T], NDArray[Any]]) -> NDArray[Any]:
        """One long array. On a cluster, the workers write it to a file, which is mapped."""
        return np.concatenate(self.each(function))

    def outlines(self: "Shards[pl.DataFrame]") -> list["Outline"]:
        """Of tables. A cluster keeps them with the files, so they cost no work."""
        return self.each(Outline.of)

    def beside(self, values: Sequence[R]) -> "Shards[R]":
        """Other shards, whose work is done in the same place."""
        return Shards(values)

    def needed(self, entries: float) -> int:
        """Into how many shards that many events, or entries of a matrix, should be cut here."""
        return 1


class Outline(NamedTuple):
    rows: int
    filled: dict[str, int]  # by column, the cells that are not null
    blank: pl.DataFrame  # the columns, with no rows

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Outline":
        return cls(len(table), {column.name: column.count() for column in table}, table.clear())


def rows_in(tables: Shards[pl.DataFrame]) -> int:
    return sum(outline.rows for outline in tables.outlines())


def total(values: Iterable[R]) -> R:
    """The sum, in order. Tuples and dictionaries are summed member by member."""

    def add(left: Any, right: Any) -> Any:
        if type(left) is dict:
            return {name: add(value, right[name]) for name, value in left.items()}
        return tuple(map(add, left, right)) if type(left) is tuple else left + right

    return reduce(add, values)


def located(rows: Ints | Longs, starts: Longs) -> list[Ints]:
    """Ascending numbers among all rows, as each shard's own numbers."""
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return [(part - start).astype(np.int32) for part, start in zip(parts, starts, strict=False)]


def even_spans(sizes: NDArray[Any], count: int) -> list[tuple[int, int]]:
    """Up to `count` (start, stop) runs of `sizes`, with about equal sums."""
    sums = np.cumsum(sizes, dtype=np.float64)
    cuts = np.searchsorted(sums, np.arange(1, count) / count * sums[-1:].sum(), "right")
    edges = sorted({0, *cuts.tolist(), len(sizes)})
    return list(zip(edges, edges[1:] or edges, strict=False))
