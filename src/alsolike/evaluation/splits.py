"""Setting events aside."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from alsolike.data.dataset import Dataset
from alsolike.errors import InputError

LAST_SHARE = 0.12  # of the events, in a time split
HELD_SHARE = 0.2  # of each user's items, where there is no order at all


@dataclass(frozen=True)
class Split:
    past: Dataset
    future: Dataset
    method: str


def timed(data: Dataset) -> bool:
    first, last = data.period
    return last > first


def split(data: Dataset, cut: datetime | None = None, until: datetime | None = None, seed: int = 0) -> Split:
    """One cut in time for everyone. Only data with no times is split user by user."""
    if not timed(data):
        if cut or until:
            raise InputError(
                "--split and --until need events with times. Leave them out for a per-user hold-out."
            )
        return _per_user(data, seed)
    time = pl.col("timestamp").dt.epoch("us")
    if until:
        data = data.where((time < _microseconds(until)).fill_null(True))
    times = data.events.select(time.drop_nulls()).to_series()
    if times.n_unique() < 2:
        raise InputError("There are no events to test on before --until. Choose a later date.")
    if cut:
        moment = _microseconds(cut)
    else:  # never the very first moment, which would leave nothing to learn from
        later = times.filter(times > times.min())
        moment = max(int(times.quantile(1 - LAST_SHARE, "higher") or 0), int(later.to_numpy().min()))
    after = (time >= moment).fill_null(False)
    past, future = data.where(~after), data.where(after)
    if past.events.is_empty() or future.events.is_empty():
        first, last = (_day(seconds) for seconds in data.period)
        raise InputError(f"--split must fall within the events, which run from {first} to {last}.")
    return Split(
        past, future, f"time split: learnt before {_day(moment / 1e6)}, tested until {_day(future.period[1])}"
    )


def _per_user(data: Dataset, seed: int) -> Split:
    """Each user's last position, or else a random fifth of their items. Users with only one keep it."""
    events = data.events
    who = [pl.col(name).cast(pl.String) for name in ("user", "session", "order") if name in events]
    row = data.users.numbers(events["user"]) if not events["user"].has_nulls() else pl.coalesce(who)
    keys = events.select(row=row, item=data.catalog.numbers(events["item"]))
    if "position" in events:
        position = pl.col("position")
        last = (position == position.max().over("row")) & (position > position.min().over("row"))
        held = keys.with_columns(events["position"]).select(last.fill_null(False)).to_series()
        method = "per-user hold-out, since there are no times: each user's last step"
    else:
        pairs = keys.unique().sort("row", "item")
        pairs = pairs.with_columns(draw=np.random.default_rng(seed).random(len(pairs)))
        quota = (pl.len().over("row") * HELD_SHARE + 0.65).floor()
        pairs = pairs.with_columns(held=pl.col("draw").rank("ordinal").over("row") <= quota)
        held = keys.join(pairs, on=["row", "item"], how="left", maintain_order="left")["held"]
        method = "per-user hold-out, since there are no times: a random fifth of each user's items"
    return Split(data.where(~held), data.where(held), method)


def _microseconds(moment: datetime) -> int:
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6)


def _day(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
