"""Text ids to dense numbers, and back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from alsolike.kernels.jit import Ints


@dataclass(frozen=True)
class Ids:
    """Distinct names in sorted order, so that a tie broken by number is broken by id."""

    names: pl.Series

    @classmethod
    def of(cls, *columns: pl.Series) -> "Ids":
        distinct = pl.concat([column.unique().cast(pl.String).alias("id") for column in columns])
        return cls(distinct.drop_nulls().unique().sort())

    def __len__(self) -> int:
        return len(self.names)

    def number(self, name: str) -> int:
        """The number of one name, or -1."""
        return self._numbers.get(name, -1)

    def numbers(self, column: pl.Series) -> Ints:
        """The number of each name; -1 for null and for unknown names."""
        if column.dtype == pl.Categorical:  # look up each distinct name once
            distinct = column.unique().drop_nulls()
            codes = distinct.to_physical().to_numpy()
            table = np.full(int(codes.max(initial=0)) + 2, -1, np.int32)
            table[codes] = self.numbers(distinct.cast(pl.String))
            return table.take(column.to_physical().fill_null(len(table) - 1).to_numpy())
        known = self.names.to_frame("id").with_row_index("number")
        found = column.cast(pl.String).to_frame("id").join(known, on="id", how="left", maintain_order="left")
        return found["number"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(self.names.to_list(), range(len(self)), strict=True))
