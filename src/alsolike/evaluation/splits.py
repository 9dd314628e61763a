"""Setting events aside."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import numpy as np
import polars as pl

from alsolike.data.dataset import Dataset, rows_of
from alsolike.data.shards import Shards
from alsolike.data.sparse import starts_of
from alsolike.errors import InputError
from alsolike.kernels.jit import Doubles, Longs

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
    times = data.tables.map(lambda events: np.sort(events.select(time.drop_nulls()).to_series().to_numpy()))
    ends = np.concatenate(times.each(lambda own: np.append(own[:1], own[-1:])))
    if not len(ends) or ends.min() == ends.max():
        raise InputError("There are no events to test on before --until. Choose a later date.")
    moment = _microseconds(cut) if cut else _usual_cut(times, range(ends.min(), ends.max() + 1))
    del times
    after = (time >= moment).fill_null(False)
    past, future = data.where(~after), data.where(after)
    if not past.size or not future.size:
        first, last = (_day(seconds) for seconds in data.period)
        raise InputError(f"--split must fall within the events, which run from {first} to {last}.")
    return Split(
        past, future, f"time split: learnt before {_day(moment / 1e6)}, tested until {_day(future.period[1])}"
    )


def draws(seed: int, first: int, count: int, width: int = 1) -> Doubles:
    """`count` rows of an endless table of uniform numbers, so that shards draw what one machine would."""
    return np.random.Generator(np.random.PCG64(seed).advance(int(first) * width)).random((count, width))


def _usual_cut(times: Shards[Longs], period: range) -> int:
    """From sorted times. Never the very first moment, which would leave nothing to learn from."""

    def up_to(moment: int) -> int:
        return sum(int(np.searchsorted(own, moment, "right")) for own in times.values)

    before = max(math.ceil((up_to(period[-1]) - 1) * (1 - LAST_SHARE)), up_to(period[0]))
    return period[bisect_right(period, before, key=up_to)]


def _per_user(data: Dataset, seed: int) -> Split:
    """Each user's last position, or else a random fifth of their items. Users with only one keep it."""
    if "position" in data.columns:
        held, method = data.shards.map(_last_steps), "each user's last step"
    else:
        firsts = starts_of(data.shards.each(lambda shard: len(shard.tastes.pairs.columns)))[:-1]
        held = data.shards.map(partial(_random_items, seed), data.shards.beside(firsts.tolist()))
        method = "a random fifth of each user's items"
    past, future = data.where(held.map(pl.Series.not_)), data.where(held)
    return Split(past, future, f"per-user hold-out, since there are no times: {method}")


def _last_steps(shard: Dataset) -> pl.Series:
    position = pl.col("position")
    last = (position == position.max().over("row")) & (position > position.min().over("row"))
    keys = shard.events.select(position, row=rows_of(shard.events, shard.users)[0])
    return keys.select(last.fill_null(False)).to_series()


def _random_items(seed: int, shard: Dataset, first: int) -> pl.Series:
    events = shard.events
    keys = pl.DataFrame(
        {"row": rows_of(events, shard.users)[0], "item": shard.catalog.numbers(events["item"])}
    )
    pairs = keys.unique().sort("row", "item")
    pairs = pairs.with_columns(draw=draws(seed, first, len(pairs))[:, 0])
    quota = (pl.len().over("row") * HELD_SHARE + 0.65).floor()
    pairs = pairs.with_columns(held=pl.col("draw").rank("ordinal").over("row") <= quota)
    return keys.join(pairs, on=["row", "item"], how="left", maintain_order="left")["held"]


def _microseconds(moment: datetime) -> int:
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6)


def _day(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
