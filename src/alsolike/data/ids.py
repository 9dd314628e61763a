"""Text ids to dense numbers, and back."""

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from alsolike.kernels.jit import Ints
from alsolike.kernels.ordering import Codes, look_up, number_hashes, present

NULL = 2**32 - 1  # a code that no category has
BLOCK = 1 << 16  # rows hashed or compared at a time
MANY = 100_000  # names, from which they are searched, since a dictionary of them would be slow to build
ROOM = 1 << 12  # distinct values that the first hash table holds


@dataclass(frozen=True)
class Ids:
    """Distinct names in sorted order, so that a tie broken by number is broken by id."""

    names: pl.Series
    coded: pl.Series | None = field(default=None, compare=False)  # the same names as categories, if at hand

    @classmethod
    def of(cls, *columns: pl.Series) -> "Ids":
        if len(columns) == 1 and columns[0].dtype == pl.Categorical:
            coded = categories(columns[0])
            both = pl.DataFrame({"id": coded.cast(pl.String), "coded": coded}).sort("id")
            return cls(both["id"], both["coded"])
        distinct = pl.concat([column.unique().cast(pl.String).alias("id") for column in columns])
        return cls(distinct.drop_nulls().unique().sort())

    def __len__(self) -> int:
        return len(self.names)

    def number(self, name: str) -> int:
        """The number of one name, or -1."""
        if len(self) < MANY or not self._sorted:
            return self._numbers.get(name, -1)
        place = bisect_left(self.names, name, hi=len(self) - 1)
        return place if self.names[place] == name else -1

    def numbers(self, column: pl.Series) -> Ints:
        """The number of each name; -1 for null and for unknown names."""
        if self.coded is not None and column.dtype == self.coded.dtype:
            return by_category(column, self.coded, np.arange(len(self), dtype=np.int32))
        if column.dtype == pl.Categorical:
            distinct = categories(column)
            return by_category(column, distinct, self.numbers(distinct.cast(pl.String)))
        if len(self) >= max(MANY, 8 * len(column)) and self._sorted:
            asked = column.cast(pl.String)
            place = self.names.search_sorted(asked).clip(0, len(self) - 1).cast(pl.Int32)
            return np.where((self.names.gather(place) == asked).fill_null(False), place, np.int32(-1))
        known = self.names.to_frame("id").with_row_index("number")
        found = column.cast(pl.String).to_frame("id").join(known, on="id", how="left", maintain_order="left")
        return found["number"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)

    @cached_property
    def _sorted(self) -> bool:
        """They are, unless products were added after training."""
        return bool((self.names[:-1] < self.names[1:]).all())

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(self.names.to_list(), range(len(self)), strict=True))


def _codes(column: pl.Series) -> Codes:
    codes = column.to_physical().cast(pl.UInt32).fill_null(NULL).to_numpy()
    codes.flags.writeable = False  # so that each kernel is compiled for one kind of array
    return codes


def categories(column: pl.Series) -> pl.Series:
    """The distinct values of a categorical column, without null."""
    highest = column.to_physical().max()
    if not isinstance(highest, int) or highest > len(column):  # codes are shared by all columns
        return column.unique().drop_nulls()
    codes = np.flatnonzero(present(_codes(column), highest + 1))
    return pl.Series(column.name, codes, column.to_physical().dtype).cat.to(column.dtype)


def by_category(column: pl.Series, known: pl.Series, numbers: Ints, otherwise: int = -1) -> Ints:
    """For each value of a categorical column, the number that is given for it among the `known` values."""
    codes = _codes(known)
    table = np.full(int(codes.max(initial=0)) + 2, otherwise, np.int32)
    table[codes] = numbers
    found = np.empty(len(column), np.int32)
    look_up(table, _codes(column), found)
    return found


def factorize(column: pl.Series) -> tuple[pl.Series, Codes]:
    """A column's distinct values, null included, and the place of each of its values among them."""
    if column.dtype == pl.Categorical:
        known = categories(column)
        places = by_category(column, known, np.arange(len(known), dtype=np.int32), len(known))
        return known.cast(pl.String).extend_constant(None, int(column.has_nulls())), places.view(np.uint32)
    # With millions of ids, numbering their hashes is several times faster than a cast to categories.
    blocks = [slice(start, start + BLOCK) for start in range(0, len(column), BLOCK)]
    hashes, numbers = np.empty(len(column), np.uint64), np.empty(len(column), np.uint32)
    seed, room = 0, ROOM
    while True:
        for block in blocks:
            hashes[block] = column[block].hash(seed).to_numpy()
        while True:
            slots, first = np.zeros(4 * room, np.uint32), np.empty(room, np.uint32)
            if (count := number_hashes(hashes, slots, np.empty(room, np.uint64), first, numbers)) >= 0:
                break
            room *= 4
        distinct = column.gather(first[:count]).rechunk()
        if all(distinct.gather(numbers[block]).equals(column[block]) for block in blocks):
            return distinct, numbers
        seed += 1  # two values shared a hash
