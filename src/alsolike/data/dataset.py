"""Everything that was read, and the histories and catalogue that follow from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.data.features import Features
from alsolike.data.feedback import Census, Feedback, Kind
from alsolike.data.histories import Histories, Tastes
from alsolike.data.ids import Ids
from alsolike.data.pieces import Piece
from alsolike.data.shards import Shards, rows_in, total
from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import balanced_spans, run
from alsolike.kernels.jit import Doubles, Floats, Ints

R = TypeVar("R")

PIECE = 1 << 18  # events; more for a large catalogue, since each piece gives figures for every item
VISIT = ("session", "order")  # what stands for a guest


@dataclass(frozen=True)
class Dataset:
    """Clean tables. A column that the files lack is absent.

    `events` always has `item` (categorical), `event` (a `Kind`, as UInt8) and `user` (categorical, null for
    a guest, who then has an order or session). It may have `order`, `session`, `title`, `category`, `brand`
    (categorical), `timestamp` (microseconds, UTC), `position`, `rating` (on ratings only), `quantity`
    (positive, on returns too), `price` and `value`.

    `items` has one row per variant: `item`, and any of `title`, `description`, `category`, `brand`, `group`,
    `image`, `url` (text), `tags` (a list), `price`, `cost`, `stock` (null if untracked), `published`, `fee`
    and other attributes. `profiles` has one row per `user`, with attributes.
    """

    events: pl.DataFrame
    items: pl.DataFrame | None = None
    profiles: pl.DataFrame | None = None
    weights: Mapping[Kind, float] = field(default_factory=dict)  # where they differ from the usual
    keep_fees: bool = False

    def where(self, keep: pl.Expr | pl.Series | Shards[pl.Series]) -> "Dataset":
        """As if the other events had never been exported: nothing derived from them carries over."""
        return replace(self, events=self.events.filter(*keep.values if isinstance(keep, Shards) else [keep]))

    @property
    def shards(self) -> Shards["Dataset"]:
        """Itself, unless it lies on a cluster."""
        return Shards([self])

    @property
    def tables(self) -> Shards[pl.DataFrame]:
        """The events of each shard."""
        return Shards([self.events])

    @cached_property
    def size(self) -> int:
        return rows_in(self.tables)

    @cached_property
    def columns(self) -> list[str]:
        return self.tables.outlines()[0].blank.columns

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog.of(self.tables, self.items, self.keep_fees)

    @cached_property
    def users(self) -> Ids:
        """The known users. They are the first rows of `histories`."""
        return Ids.of(self.events["user"])

    @cached_property
    def histories(self) -> Histories:
        """A row for each known user, then one for each guest's visit or order."""
        return self.histories_in(self.catalog)

    def histories_in(self, catalog: Catalog) -> Histories:
        row, rows = rows_of(self.events, self.users)
        return Histories.of(self.events, row, catalog.numbers(self.events["item"]), rows)

    @cached_property
    def census(self) -> Census:
        counts, lows, highs = zip(*self._logs.each(lambda log: Census.of(log.kind, log.value)), strict=True)
        return Census(total(counts), min(lows), max(highs))

    @cached_property
    def feedback(self) -> Feedback:
        return Feedback.given(self.census, self.weights)

    @cached_property
    def tastes(self) -> Tastes:
        return self.histories.settled(self.feedback, len(self.catalog))

    @cached_property
    def rated(self) -> bool:
        """Whether any rating stands."""
        given = bool(self.census.counts[Kind.RATING])
        return given and self.shards.sum(lambda shard: len(shard.tastes.ratings.values)) > 0

    @cached_property
    def period(self) -> tuple[float, float]:
        """The times of the first and last event in seconds, or NaN. The last is the model's `now`."""
        return _ends(np.ravel(self._logs.each(lambda log: _ends(log.time))))

    def tally(self, count: Callable[[Histories, Floats], R]) -> R:
        """The sum of `count` over blocks of histories, each with what its events count for."""

        def own(shard: Dataset) -> R:
            return total(piecewise(shard, lambda piece: count(piece.log, piece.counted)))

        return self.shards.sum(own)

    @cached_property
    def features(self) -> Features:
        """A row per product."""
        return Features.of(self.catalog.faces)

    @cached_property
    def profiled(self) -> tuple[Ids, Sparse]:
        """The users who have a profile, and a row of attributes for each."""
        if self.profiles is None:
            return Ids(pl.Series([], dtype=pl.String)), Sparse.empty(0, 0)
        table = self.profiles.cast({"user": pl.String}).sort("user")
        return Ids(table["user"]), Features.of(table).matrix

    @cached_property
    def traits(self) -> Sparse:
        """The attributes of each row of `histories`."""
        profiled, traits = self.profiled
        rows = np.full(len(self.histories), -1, np.int32)
        rows[: len(self.users)] = profiled.numbers(self.users.names)
        return traits.take(rows)

    @property
    def _logs(self) -> Shards[Histories]:
        return Shards([self.histories])


def piecewise(data: Dataset, work: Callable[[Piece], R]) -> list[R]:
    """`work` on each piece of the histories of one machine's data, or of one shard."""
    log, counted, users, items = data.histories, data.tastes.counted, len(data.users), len(data.catalog)
    period = data.period

    def piece(span: tuple[int, int]) -> R:
        events = slice(log.offsets[span[0]], log.offsets[span[1]])
        return work(Piece(log.span(*span), counted[events], users - span[0], items, period))

    return run(piece, balanced_spans(log.offsets, max(PIECE, 12 * items)))


def rows_of(events: pl.DataFrame, users: Ids) -> tuple[Ints, int]:
    """Each event's row of `histories`, and how many rows there are."""
    row, rows = users.numbers(events["user"]), len(users)
    if (guest := np.flatnonzero(row < 0)).size:
        keys = [name for name in VISIT if name in events]
        visit = events.select(pl.coalesce(keys).gather(guest)).to_series()
        visits = Ids.of(visit)
        row[guest] = rows + visits.numbers(visit)
        rows += len(visits)
    return row, rows


def _ends(times: Doubles) -> tuple[float, float]:
    return float(np.fmin.reduce(times, initial=np.nan)), float(np.fmax.reduce(times, initial=np.nan))
