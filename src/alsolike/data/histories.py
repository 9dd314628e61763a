"""Ordered event logs, one per row, and the matrices that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from alsolike.data.feedback import Feedback, Kind
from alsolike.data.sparse import Sparse, offsets_fit, within
from alsolike.kernels import rows as kernels
from alsolike.kernels.jit import Bools, Bytes, Doubles, Floats, Ints, Longs
from alsolike.kernels.settle import settle


@dataclass(frozen=True)
class Histories:
    """Events as they happened, oldest first in each row: nothing is netted or merged yet."""

    offsets: Longs
    item: Ints  # the product
    time: Doubles  # seconds since 1970, or NaN
    step: Ints  # rises along a row; simultaneous events, and events in no known order, share one
    kind: Bytes
    basket: Ints  # events of a row that share an order or visit share a number; -1 for none
    value: Floats  # the rating of a rating, and otherwise the quantity

    @classmethod
    def of(cls, events: pl.DataFrame, row: Ints, item: Ints, rows: int) -> "Histories":
        """From a table of events (see `Dataset`) with each one's row and product. Any order will do."""
        absent = pl.lit(None, pl.Float64)
        baskets = [pl.col(name) for name in ("order", "session") if name in events.columns]
        amounts = [pl.col(name) for name in ("rating", "quantity") if name in events.columns]
        log = events.select(
            row=pl.Series(row),
            time=pl.col("timestamp").dt.epoch("us") / 1e6 if "timestamp" in events.columns else absent,
            position=pl.col("position").cast(pl.Float64) if "position" in events.columns else absent,
            item=pl.Series(item),
            kind=pl.col("event"),
            value=pl.coalesce(*amounts, 1).cast(pl.Float32),
            basket=pl.coalesce(baskets).rank("dense").cast(pl.Int32).fill_null(-1) if baskets else -1,
        ).sort(pl.all())
        offsets = np.searchsorted(log["row"].to_numpy(), np.arange(rows + 1)).astype(np.int64)
        time, position, item, kind, value, basket = (c.to_numpy(writable=True) for c in log.drop("row"))
        return cls(offsets, item, time, kernels.number_steps(offsets, time, position), kind, basket, value)

    @classmethod
    def basket_of(cls, items: Ints, time: float, kind: Kind = Kind.PURCHASE) -> "Histories":
        """One row that holds one basket."""
        zeros, size = np.zeros(len(items), np.int32), len(items)
        times, kinds, ones = np.full(size, time), np.full(size, kind, np.uint8), np.ones(size, np.float32)
        return cls(np.array([0, size]), items, times, zeros, kinds, zeros, ones)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Longs:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def rows(self) -> Ints:
        """The row of each event."""
        return np.arange(len(self), dtype=np.int32).repeat(self.lengths)

    def take(self, rows: Ints) -> "Histories":
        """The given rows; -1 gives an empty one."""
        return self._select(*kernels.gather(self.offsets, rows))

    def where(self, keep: Bools) -> "Histories":
        return self._select(kernels.thin(self.offsets, keep), keep)

    def then(self, later: "Histories") -> "Histories":
        """Each row followed by the same row of `later`, whose steps and baskets stay apart from its own."""
        baskets = np.where(later.basket < 0, -1, later.basket + self.basket.max(initial=-1) + 1)
        steps = later.step + self.step.max(initial=-1) + 1
        ends = (later.item, later.time, steps, later.kind, baskets, later.value)
        columns: list[Any] = [np.append(*pair) for pair in zip(self._columns, ends, strict=True)]
        both = Histories(self.offsets, *columns)
        return both._select(*kernels.group(np.append(self.rows, later.rows), len(self)))

    def settled(self, feedback: Feedback, items: int) -> "Tastes":
        worth = feedback.worth(self.kind, self.value)
        counted, offsets, item, weight, rating, owned, unmatched = settle(
            self.offsets, self.item, self.kind, self.value, worth, feedback.owning, items
        )
        return Tastes(counted, Sparse(offsets, item, np.log2(1 + weight), items), rating, owned, unmatched)

    def fits(self, items: int) -> bool:
        """Whether it is safe to hand to a kernel."""
        alike = all(column.shape == (len(self.item),) for column in self._columns)
        known = within(self.item, items) and bool(self.kind.max(initial=0) < len(Kind))
        return alike and known and offsets_fit(self.offsets, len(self.item))

    @property
    def _columns(self) -> tuple[Ints, Doubles, Ints, Bytes, Ints, Floats]:
        return self.item, self.time, self.step, self.kind, self.basket, self.value

    def _select(self, offsets: Longs, which: Longs | Bools) -> "Histories":
        item, time, step, kind, basket, value = self._columns
        return Histories(
            offsets, item[which], time[which], step[which], kind[which], basket[which], value[which]
        )


@dataclass(frozen=True)
class Tastes:
    """Histories with returns netted and only the latest opinion of each item standing."""

    counted: Floats  # per event, what it counts for: 0 if it was undone, replaced or negative
    pairs: Sparse  # every item that a row met, newest first, with log₂(1 + the sum of what counts)
    rating: Floats  # per pair, or NaN
    has: Bools  # per pair
    unmatched_returns: int

    @cached_property
    def likes(self) -> Sparse:
        """Positive weights. One purchase is 1."""
        return self.pairs.where(self.pairs.values > 0)

    @cached_property
    def ratings(self) -> Sparse:
        return self.pairs.with_values(self.rating).where(~np.isnan(self.rating))

    @cached_property
    def owned(self) -> Sparse:
        return self.pairs.where(self.has)
