"""Ranking for something other than relevance: the probability of an event, times its value."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, partial
from itertools import count

import numpy as np
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.data.dataset import Dataset
from alsolike.data.feedback import Kind
from alsolike.data.histories import Histories
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.errors import InputError
from alsolike.kernels.jit import Bools, Doubles, Floats, Ints, Longs
from alsolike.kernels.promote import promote
from alsolike.progress import notice
from alsolike.ranking.calibrator import Calibrator
from alsolike.ranking.lists import Ranked
from alsolike.ranking.rules import Objective
from alsolike.ranking.shaping import POOL, relevance
from alsolike.ranking.shelf import Shelf

Sums = tuple[Doubles, Longs]  # by product and one more: the sum of some values, and their number

CLUES = 14
BULK = 0.5  # the power of the usual quantity in a purchase's value: between ignoring it and trusting it
PRIOR = 10  # how many events' worth of the shop's mean each product's mean is mixed with
ENOUGH = 30  # held-out events among the pools, for a calibrator


class Event(IntEnum):
    PURCHASE = 0
    CLICK = 1
    FIVE_STAR = 2


# For each objective, its event and what the data must hold.
GOALS: dict[Objective, tuple[Event, tuple[str, ...]]] = {
    "five-star": (Event.FIVE_STAR, ("ratings",)),
    "click": (Event.CLICK, ("views",)),
    "purchase": (Event.PURCHASE, ("purchases",)),
    "revenue": (Event.PURCHASE, ("purchases", "prices")),
    "profit": (Event.PURCHASE, ("purchases", "prices", "costs")),
    "watch-time": (Event.CLICK, ("values",)),
}
REMEDIES = {
    "ratings": "train on events with a rating column",
    "views": "train on events that include views or clicks",
    "purchases": "train on events that include purchases",
    "prices": "give a catalogue with a price column (--items)",
    "costs": "give a catalogue with a cost column (--items)",
    "values": "train on events with a value column (--column value=HEADER)",
}


@dataclass(frozen=True)
class Average:
    """A mean by product, shrunk towards the mean of all, which also stands for products that came later."""

    means: Doubles  # the last is that of all

    @classmethod
    def of(cls, sums: Doubles, counts: Longs) -> "Average | None":
        if not counts.any():
            return None
        return cls((sums + PRIOR * sums.sum() / counts.sum()) / (counts + PRIOR))

    def __call__(self, items: Ints) -> Doubles:
        return self.means.take(items, mode="clip")


@dataclass(frozen=True)
class Objectives:
    """An average is None if the events say nothing of it."""

    kinds: tuple[str, ...]  # which of views and purchases the events held
    conversion: Average | None  # the share of purchases among views and purchases
    five_stars: Average | None  # their share among ratings
    units: Average | None  # the log of the quantity of a purchase
    watched: Average | None  # the `value` of an event
    calibrators: tuple[Calibrator | None, ...] = (None,) * len(Event)

    @classmethod
    def of(cls, data: Dataset) -> "Objectives":
        items, counts = len(data.catalog), data.census.counts
        kinds = ("views",) * bool(counts[Kind.VIEW]) + ("purchases",) * bool(counts[Kind.PURCHASE])
        conversion = five_stars = units = watched = None
        if len(kinds) == 2:
            conversion = Average.of(*data.tally(partial(_conversions, items)))
        if counts[Kind.RATING]:
            five_stars = Average.of(*data.tally(partial(_five_stars, items, data.feedback.top_from)))
        if "quantity" in data.columns:
            units = Average.of(*data.tally(partial(_log_units, items)))
        if "value" in data.columns:
            watched = Average.of(*data.shards.sum(_value_sums))
        return cls(kinds, conversion, five_stars, units, watched)

    def supported(self, catalog: Catalog) -> list[Objective]:
        return [objective for objective in GOALS if not self._lacking(objective, catalog)]

    def check(self, objective: Objective, catalog: Catalog) -> None:
        if lacking := self._lacking(objective, catalog):
            raise InputError(
                f"The objective {objective} needs {' and '.join(lacking)}, and the data has none. "
                f"Choose another, or {', and '.join(REMEDIES[need] for need in lacking)}."
            )

    def reorder(self, pool: Ranked, query: Query, shelf: Shelf, popularity: Floats, above: int) -> Ranked:
        """By expected value, as far as the floor allows. `above` items went to earlier pages."""
        objective, items = shelf.rules.objective, pool.items
        self.check(objective, shelf.catalog)
        event = GOALS[objective][0]
        if calibrator := self.calibrators[event]:
            chance = probability = calibrator(self.clues(pool, query, shelf, popularity, above))
        else:
            rate = (self.conversion, None, self.five_stars)[event]
            chance = relevance(items.places + above) * (rate(items.columns) if rate else 1)
            probability = np.full(len(chance), np.nan)
            if not next(self._guesses):
                notice(
                    f"This model has no calibrated probability for {objective}, so rank stands in for it. "
                    f"To calibrate, train with --objective {objective}, on enough events for {ENOUGH} of "
                    "that kind to be predicted in the last period."
                )
        # Scores compare only within a source, and what lies beyond the pool stays there.
        starts = (items.places % POOL == 0) | (np.diff(pool.source, prepend=0) != 0)
        gain = chance * self._value(items, query, shelf)
        order = promote(np.append(np.flatnonzero(starts), len(starts)), items.values, gain, shelf.rules.floor)
        return Ranked(
            Sparse(items.offsets, items.columns[order], items.values[order], items.width),
            pool.source[order],
            {"probability": probability[order].astype(np.float32)},
        )

    def clues(self, pool: Ranked, query: Query, shelf: Shelf, popularity: Floats, above: int = 0) -> Doubles:
        """A row for each entry. None depends on the scale of the scores, which differs from fit to fit."""
        items, rows, columns = pool.items, pool.items.rows, pool.items.columns
        rank, known = np.log1p(items.places + above), np.log1p(query.tastes.likes.lengths)[rows]
        had = items.among(query.tastes.owned)
        rates = (self.conversion, self.five_stars)
        return np.column_stack(
            [
                *(rank, rank**2, _standard_scores(items), pool.source != pool.source[items.offsets[rows]]),
                *(known, known == 0, known * rank),
                *(had, items.among(query.tastes.likes) & ~had),
                np.log(popularity[columns] + 1e-3),
                np.log1p(np.fmax(shelf.prices[columns], 0)),
                self.units(columns) if self.units else np.zeros(len(rows)),
                *(np.log(rate(columns) + 1e-3) if rate else np.zeros(len(rows)) for rate in rates),
            ]
        )

    def fits(self, items: int) -> bool:
        averages = (self.conversion, self.five_stars, self.units, self.watched)
        calibrators = (self.calibrators[event] for event in Event)
        return all(average.means.shape == (items + 1,) for average in averages if average) and all(
            calibrator.fits(CLUES) for calibrator in calibrators if calibrator
        )

    def _lacking(self, objective: Objective, catalog: Catalog) -> list[str]:
        table = catalog.table
        held = [*self.kinds, self.five_stars and "ratings", self.watched and "values"]
        held += [f"{c}s" for c in ("price", "cost") if c in table and table[c].null_count() < len(table)]
        return [need for need in GOALS[objective][1] if need not in held]

    def _value(self, items: Sparse, query: Query, shelf: Shelf) -> Doubles:
        """What the event is worth on each entry; nothing, if its price or cost is not known."""
        objective, columns = shelf.rules.objective, items.columns
        if objective in ("revenue", "profit"):
            each = shelf.prices[columns] - (shelf.costs[columns] if objective == "profit" else 0)
            return np.nan_to_num(each) * self._units(items, query) ** BULK
        return self.watched(columns) if self.watched and objective == "watch-time" else np.ones(len(columns))

    def _units(self, items: Sparse, query: Query) -> Doubles:
        """The geometric mean of the row's own quantities of an item and the item's usual one."""
        if not self.units:
            return np.ones(len(items.columns))
        own = _kept(query.histories, query.tastes.counted)
        logs, times = own.totals(np.log(own.value), items), own.totals(np.ones(len(own.value)), items)
        return np.exp((logs + self.units(items.columns)) / (times + 1))

    @cached_property
    def _guesses(self) -> "count[int]":
        return count()


def _sums(item: Ints, values: Floats | Doubles | Bools, items: int) -> Sums:
    return np.bincount(item, values, items + 1).astype(np.float64), np.bincount(item, minlength=items + 1)


def _conversions(items: int, log: Histories, _: Floats) -> Sums:
    bought = log.kind == np.uint8(Kind.PURCHASE)
    met = bought | (log.kind == np.uint8(Kind.VIEW))
    return _sums(log.item[met], bought[met], items)


def _five_stars(items: int, top_from: float, log: Histories, _: Floats) -> Sums:
    rated = log.kind == np.uint8(Kind.RATING)
    return _sums(log.item[rated], log.value[rated] >= top_from, items)


def _log_units(items: int, log: Histories, counted: Floats) -> Sums:
    kept = _kept(log, counted)
    return _sums(kept.item, np.log(kept.value), items)


def _value_sums(shard: Dataset) -> Sums:
    """In order of value, so that the order of the rows changes no digit."""
    valued = shard.events.select("item", "value").filter(pl.col("value") >= 0).sort("value")
    return _sums(shard.catalog.numbers(valued["item"]), valued["value"].to_numpy(), len(shard.catalog))


def _kept(log: Histories, counted: Floats) -> Histories:
    """The purchases that were not sent back."""
    return log.where((log.kind == Kind.PURCHASE) & (counted > 0))


def _standard_scores(lists: Sparse) -> Doubles:
    """In standard deviations from the mean of the first `POOL` scores of the row."""
    rows, counted = lists.rows, lists.places < POOL

    def mean(values: Floats | Doubles) -> Doubles:
        return np.bincount(rows, values * counted)[rows] / np.minimum(lists.lengths, POOL)[rows]

    gaps: Doubles = lists.values - mean(lists.values)
    return gaps / np.sqrt(mean(gaps**2) + 1e-20)
