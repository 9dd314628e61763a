"""Ordered event logs, one per row, and the matrices that follow from them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import call
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from alsolike.data.feedback import Feedback, Kind
from alsolike.data.ids import Ids
from alsolike.data.sparse import Sparse, offsets_fit, pair_keys, within
from alsolike.kernels import rows as kernels
from alsolike.kernels.executor import balanced_spans, run
from alsolike.kernels.jit import Bools, Bytes, Doubles, Floats, Ints, Longs
from alsolike.kernels.ordering import sort_rows
from alsolike.kernels.settle import settle

BLOCK = 1 << 17  # events sorted or settled at a time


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
        size = len(row)
        jobs: list[Callable[[], Any]] = [lambda: kernels.group(row, rows), lambda: _keys(events, item)]
        (offsets, entries), given = run(call, jobs) if size > BLOCK else map(call, jobs)
        blanks = (np.nan, 0.0, np.int32(0), np.uint8(0), np.float32(1), np.int32(-1))
        time, item, kind = np.empty(size), np.empty(size, np.int32), np.empty(size, np.uint8)
        value, basket, step = np.empty(size, np.float32), np.empty(size, np.int32), np.empty(size, np.int32)

        def fill(span: tuple[int, int]) -> None:
            part = slice(offsets[span[0]], offsets[span[1]])
            starts, which = offsets[span[0] : span[1] + 1] - part.start, entries[part]
            keys: Any = tuple(
                np.full(len(which), blank) if key is None else key.take(which)
                for key, blank in zip(given, blanks, strict=True)
            )
            order = sort_rows(starts, keys)
            time[part], position, item[part], kind[part], value[part], basket[part] = (
                key.take(order) for key in keys
            )
            step[part] = kernels.number_steps(starts, time[part], position)

        run(fill, balanced_spans(offsets, BLOCK))
        return cls(offsets, item, time, step, kind, basket, value)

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

    def span(self, start: int, stop: int) -> "Histories":
        """Rows `start` to `stop`, sharing this one's events."""
        events = slice(self.offsets[start], self.offsets[stop])
        return self._select(self.offsets[start : stop + 1] - events.start, events)

    def where(self, keep: Bools) -> "Histories":
        return self._select(kernels.thin(self.offsets, keep), keep)

    def then(self, later: "Histories") -> "Histories":
        """Each row followed by the same row of `later`, whose steps and baskets stay apart from its own."""
        baskets = np.where(later.basket < 0, -1, later.basket + self.basket.max(initial=-1) + 1)
        steps = later.step + self.step.max(initial=-1) + 1
        ends = (later.item, later.time, steps, later.kind, baskets, later.value)
        pairs: Iterable[tuple[Any, Any]] = zip(self._columns, ends, strict=True)
        columns = [np.concatenate(pair) for pair in pairs]
        both = Histories(self.offsets, *columns)
        return both._select(*kernels.group(np.append(self.rows, later.rows), len(self)))

    def settled(self, feedback: Feedback, items: int) -> "Tastes":
        if len(self.item) > 2 * BLOCK and len(parts := balanced_spans(self.offsets, BLOCK)) > 1:
            return Tastes.stack(run(lambda span: self.span(*span)._settled(feedback, items), parts))
        return self._settled(feedback, items)

    def _settled(self, feedback: Feedback, items: int) -> "Tastes":
        worth = feedback.worth(self.kind, self.value)
        counted, offsets, item, weight, rating, owned, unmatched = settle(
            self.offsets, self.item, self.kind, self.value, worth, feedback.owning, items
        )
        return Tastes(counted, Sparse(offsets, item, np.log2(1 + weight), items), rating, owned, unmatched)

    def totals(self, amounts: Floats | Doubles | Bools, asked: Sparse) -> Doubles:
        """For each entry of `asked`, the sum of `amounts` over its row's events on its item."""
        rows, items = np.append(self.rows, asked.rows), np.append(self.item, asked.columns)
        pair = np.unique(pair_keys(rows, items), return_inverse=True)[1]
        sums = np.bincount(pair[: len(amounts)], amounts, len(pair))
        return sums[pair[len(amounts) :]].astype(np.float64)

    def fits(self, items: int) -> bool:
        """Whether it is safe to hand to a kernel."""
        alike = all(column.shape == (len(self.item),) for column in self._columns)
        known = within(self.item, items) and bool(self.kind.max(initial=0) < len(Kind))
        return alike and known and offsets_fit(self.offsets, len(self.item))

    @property
    def _columns(self) -> tuple[Ints, Doubles, Ints, Bytes, Ints, Floats]:
        return self.item, self.time, self.step, self.kind, self.basket, self.value

    def _select(self, offsets: Longs, which: Longs | Bools | slice) -> "Histories":
        item, time, step, kind, basket, value = self._columns
        return Histories(
            offsets, item[which], time[which], step[which], kind[which], basket[which], value[which]
        )


def _keys(events: pl.DataFrame, item: Ints) -> tuple[NDArray[Any] | None, ...]:
    """What `sort_rows` orders events by; None for what the table lacks."""
    time = position = value = basket = None
    if "timestamp" in events:
        time = events["timestamp"].dt.epoch("us").to_numpy() / 1e6
    if "position" in events:
        position = events["position"].cast(pl.Float64).to_numpy()
    if amounts := [name for name in ("rating", "quantity") if name in events]:
        value = events.select(pl.coalesce(*amounts, 1).cast(pl.Float32)).to_series().to_numpy()
    if baskets := [name for name in ("order", "session") if name in events]:
        names = events.select(pl.coalesce(baskets)).to_series()
        basket = Ids.of(names).numbers(names)
    kind = events["event"].cast(pl.UInt8).to_numpy()
    return time, position, item.astype(np.int32, copy=False), kind, value, basket


@dataclass(frozen=True)
class Tastes:
    """Histories with returns netted and only the latest opinion of each item standing."""

    counted: Floats  # per event, what it counts for: 0 if it was undone, replaced or negative
    pairs: Sparse  # every item that a row met, newest first, with log₂(1 + the sum of what counts)
    rating: Floats  # per pair, or NaN
    has: Bools  # per pair
    unmatched_returns: int

    @classmethod
    def stack(cls, parts: Sequence["Tastes"]) -> "Tastes":
        counted, rating, has = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("counted", "rating", "has")
        )
        pairs = Sparse.stack([part.pairs for part in parts])
        return cls(counted, pairs, rating, has, sum(part.unmatched_returns for part in parts))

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
