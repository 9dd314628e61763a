"""A `Dataset` whose events lie on a cluster, in shards that each hold all the events of some users.

The shards follow the order of ids, users first and then guests' visits, so that their histories, end to end,
are those that one machine would have. All share one catalogue, feedback scale and period.
"""

from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property, partial
from itertools import pairwise
from operator import attrgetter
from typing import Any, cast

import numpy as np
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.data.dataset import VISIT, Dataset
from alsolike.data.feedback import Feedback
from alsolike.data.histories import Histories, Tastes
from alsolike.data.ids import Ids
from alsolike.data.shards import Shards, rows_in
from alsolike.data.shuffle import Tables, dealt
from alsolike.data.sparse import Sparse, starts_of
from alsolike.errors import InputError
from alsolike.kernels.jit import Ints

COLUMNS = [column.name for column in fields(Histories)[1:]]
USER, GUEST = "0", "1"  # before an id, so that users sort first
SAMPLE = 200  # events for each shard, by whose owners the shards are bounded


class Shard:
    """Stands for the `Dataset` of one shard. Each attribute is loaded when it is first asked for."""

    def __init__(self, sources: dict[str, tuple[Sequence[Any], int]]) -> None:
        self._sources = sources

    def __getattr__(self, name: str) -> Any:
        if name not in self._sources:
            raise AttributeError(name)
        values, place = self._sources[name]
        return vars(self).setdefault(name, values[place])

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self._sources,)


class Sharded(Dataset):
    """It has all that is known of the whole, but no `events`, `users`, `histories` or `tastes` of its own."""

    _tables: Tables
    bounds: pl.Series  # the first owner of each shard after the first
    blank: Dataset  # everything but the events

    def __init__(self, tables: Tables, bounds: pl.Series, blank: Dataset) -> None:
        given = {name: getattr(blank, name) for name in ("items", "profiles", "weights", "keep_fees")}
        vars(self).update(given, _tables=tables, bounds=bounds, blank=blank)

    @classmethod
    def of(cls, tables: Tables, blank: Dataset) -> "Sharded":
        """From events that are cut in any way."""
        size = rows_in(tables)
        count = tables.needed(size)
        sample = pl.concat(tables.each(partial(_some_owners, min(SAMPLE * count / size, 1)))).sort()
        bounds = sample.gather(np.arange(1, count * bool(len(sample))) * len(sample) // count).unique().sort()
        tables = dealt(tables, lambda events: _places(bounds, _owners(events)), len(bounds) + 1)
        return cls(tables, bounds, blank)

    def __repr__(self) -> str:
        return f"<Dataset on a cluster: {self.size:,} events in {len(self.tables)} shards>"

    @property
    def events(self) -> pl.DataFrame:
        raise InputError("These events were read with cluster=, and stay there. Read them without it.")

    @property
    def tables(self) -> Tables:
        return self._tables

    def where(self, keep: pl.Expr | pl.Series | Shards[pl.Series]) -> "Sharded":
        if isinstance(keep, Shards):
            return Sharded(self.tables.map(pl.DataFrame.filter, keep), self.bounds, self.blank)
        return Sharded(self.tables.map(lambda events: events.filter(keep)), self.bounds, self.blank)

    @cached_property
    def shards(self) -> Shards[Dataset]:
        own: dict[str, Shards[Any]] = {"events": self.tables, "histories": self._logs, **self._derived}
        shared = {"catalog": self._catalog.values, "feedback": [self.feedback], "period": [self.period]}
        sources = (
            {name: (shards.values, place) for name, shards in own.items()}
            | {name: (value, 0) for name, value in shared.items()}
            for place in range(len(self.tables))
        )
        return self.tables.beside([cast(Dataset, Shard(one)) for one in sources])

    @cached_property
    def profiled(self) -> tuple[Ids, Sparse]:
        return self.blank.profiled

    @cached_property
    def _catalog(self) -> Shards[Catalog]:
        """Stored once, with its numbering, and not sent with each task."""
        catalog = self.catalog
        catalog.product_of, catalog.offered  # noqa: B018
        return self.tables.beside([catalog])

    @cached_property
    def _logs(self) -> Shards[Histories]:
        catalog = self._catalog.values
        return self.tables.map(lambda events: Dataset(events).histories_in(catalog[0]))

    @cached_property
    def _derived(self) -> dict[str, Shards[Any]]:
        names, traits = self.profiled[0].names, self.profiled[1]
        starts = starts_of(np.bincount(_places(self.bounds, USER + names), minlength=len(self.tables)))
        profiled = [(Ids(names[start:stop]), traits.span(start, stop)) for start, stop in pairwise(starts)]
        return {
            "users": self.tables.map(lambda events: Ids(Ids.of(events["user"]).names)),
            "tastes": self._logs.map(partial(_tastes, self.feedback, len(self.catalog))),
            "profiled": self.tables.beside(profiled),
        }


def stacked(logs: Shards[Histories]) -> Histories:
    """One below the other."""
    lengths = np.concatenate(logs.each(lambda log: log.lengths))
    return Histories(starts_of(lengths), *(logs.joined(attrgetter(name)) for name in COLUMNS))


def _owners(events: pl.DataFrame) -> pl.Series:
    """For each event, text that sorts as its row of `histories` does."""
    visit = (GUEST + pl.col(name).cast(pl.String) for name in VISIT if name in events)
    return events.select(pl.coalesce(USER + pl.col("user").cast(pl.String), *visit)).to_series()


def _some_owners(share: float, events: pl.DataFrame) -> pl.Series:
    return _owners(events.sample(fraction=share, seed=0))


def _places(bounds: pl.Series, owners: pl.Series) -> Ints:
    return bounds.search_sorted(owners, "right").cast(pl.Int32).to_numpy(writable=True)


def _tastes(feedback: Feedback, items: int, log: Histories) -> Tastes:
    tastes = log.settled(feedback, items)
    tastes.likes  # noqa: B018  (stored with it)
    return tastes
