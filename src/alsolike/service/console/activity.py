"""What the log of lists says. A list is clicked when any event echoes its id."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from alsolike.data.catalog import Catalog
from alsolike.kernels.jit import Doubles
from alsolike.service.store import DAY, Store

UNITS = {"minute": 60, "hour": 3_600, "day": DAY}
NEWEST = 100_000  # lists whose items are counted
COUNTS = {"placement": pl.String, "route": pl.String, "lists": pl.Int64, "clicked": pl.Int64, "ago": pl.Int64}

_SHOWN = "FROM alsolike_lists WHERE time > ? AND time <= ? AND items <> '[]'"
_CLICKED = "CASE WHEN EXISTS (SELECT 1 FROM alsolike_events WHERE list = alsolike_lists.id) THEN 1 END"


@dataclass(frozen=True)
class Activity:
    unit: str
    periods: int  # whole units, counted back from now
    counts: pl.DataFrame  # `COUNTS`, for each period that ended some units `ago`
    places: Doubles  # for each product on sale, most shown first, how often the newest lists held it

    @classmethod
    def of(cls, store: Store, catalog: Catalog, days: int, now: float) -> "Activity":
        """One short read for each period, since a long one would hold up an erasure."""
        first = store.rows("SELECT MIN(time) FROM alsolike_lists WHERE time > ?", now - days * DAY)[0][0]
        span = now - (first or now)
        unit = next((name for name in ("day", "hour") if span > 2 * UNITS[name]), "minute")
        step, periods = UNITS[unit], max(math.ceil(span / UNITS[unit]), 2)
        sql = f"SELECT placement, route, COUNT(*), COUNT({_CLICKED}) {_SHOWN} GROUP BY placement, route"
        rows = [
            (*row, ago)
            for ago in range(periods)
            for row in store.rows(sql, now - (ago + 1) * step, now - ago * step)
        ]
        lists = store.rows(f"SELECT items {_SHOWN} ORDER BY time DESC LIMIT {NEWEST}", now - days * DAY, now)
        items = pl.Series([row[0] for row in lists], dtype=pl.String).str.json_decode(pl.List(pl.String))
        times = np.bincount(catalog.numbers(items.explode()) + 1, minlength=len(catalog) + 1)[1:]
        places = np.sort(times[catalog.available])[::-1].astype(np.float64)
        return cls(unit, periods, pl.DataFrame(rows, COUNTS, orient="row"), places)

    @property
    def lists(self) -> int:
        return int(self.counts["lists"].sum())

    @property
    def clicked(self) -> int:
        return int(self.counts["clicked"].sum())

    @property
    def covered(self) -> int:
        return int(np.count_nonzero(self.places))

    @property
    def over_time(self) -> pl.DataFrame:
        """A quiet period has no lists, and no rate."""
        periods = pl.DataFrame({"ago": range(self.periods)})
        return _rated(periods.join(self.counts, on="ago", how="left"), "ago")

    @property
    def by_placement(self) -> pl.DataFrame:
        """Requests that name no placement go by their route."""
        named = pl.coalesce("placement", "/v1/" + pl.col("route"))
        return _rated(self.counts.with_columns(named), "placement")


def _rated(counts: pl.DataFrame, key: str) -> pl.DataFrame:
    sums = counts.group_by(key).agg(pl.col("lists", "clicked").sum()).sort(key)
    return sums.with_columns(rate=pl.col("clicked") / pl.col("lists"))
