"""Text ids to dense numbers, and back."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from alsolike.kernels.jit import Ints
from alsolike.kernels.ordering import number_hashes

BLOCK = 1 << 19  # rows of text compared at a time
ROOM = 1 << 12  # distinct values that the first hash table holds


@dataclass(frozen=True)
class Ids:
    """Distinct names in sorted order, so that a tie broken by number is broken by id."""

    names: pl.Series
    coded: pl.Series | None = field(default=None, compare=False)  # the same names as categories, if at hand

    @classmethod
    def of(cls, *columns: pl.Series) -> "Ids":
        if len(columns) == 1 and columns[0].dtype == pl.Categorical:
            coded = columns[0].unique().drop_nulls()
            both = pl.DataFrame({"id": coded.cast(pl.String), "coded": coded}).sort("id")
            return cls(both["id"], both["coded"])
        distinct = pl.concat([column.unique().cast(pl.String).alias("id") for column in columns])
        return cls(distinct.drop_nulls().unique().sort())

    def __len__(self) -> int:
        return len(self.names)

    def number(self, name: str) -> int:
        """The number of one name, or -1."""
        return self._numbers.get(name, -1)

    def numbers(self, column: pl.Series) -> Ints:
        """The number of each name; -1 for null and for unknown names."""
        if self.coded is not None and column.dtype == self.coded.dtype:
            return by_category(column, self.coded, np.arange(len(self), dtype=np.int32))
        if column.dtype == pl.Categorical:
            distinct = column.unique().drop_nulls()
            return by_category(column, distinct, self.numbers(distinct.cast(pl.String)))
        known = self.names.to_frame("id").with_row_index("number")
        found = column.cast(pl.String).to_frame("id").join(known, on="id", how="left", maintain_order="left")
        return found["number"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(self.names.to_list(), range(len(self)), strict=True))


def by_category(column: pl.Series, categories: pl.Series, numbers: Ints) -> Ints:
    """For each value of a categorical column, the number given for its category; else -1."""
    codes = categories.to_physical().to_numpy()
    table = np.full(int(codes.max(initial=0)) + 2, -1, np.int32)
    table[codes] = numbers
    last = len(table) - 1
    return (
        pl.Series(table).gather(column.to_physical().fill_null(last).clip(None, last)).to_numpy(writable=True)
    )


def factorize(column: pl.Series) -> tuple[pl.Series, Ints]:
    """A column's distinct values, null included, and the place of each of its values among them."""
    if column.dtype == pl.Categorical:
        known = column.unique().drop_nulls()
        places = by_category(column, known, np.arange(len(known), dtype=np.int32))
        if column.has_nulls():
            places[places < 0] = len(known)
        return known.cast(pl.String).extend_constant(None, int(column.has_nulls())), places
    seed, room = 0, ROOM
    while True:  # with millions of ids, numbering hashes is several times faster than a cast to categories
        hashes = column.hash(seed).to_numpy(writable=True)
        first, places = number_hashes(hashes, room)
        while len(places) < len(column):
            room *= 4
            first, places = number_hashes(hashes, room)
        distinct = column.gather(first).rechunk()
        blocks = (slice(start, start + BLOCK) for start in range(0, len(column), BLOCK))
        if all(distinct.gather(places[block]).equals(column[block]) for block in blocks):
            return distinct, places
        seed += 1  # two values shared a hash
