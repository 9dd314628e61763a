"""How many visitors and days a test needs, by replaying the shop's last weeks."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from math import ceil
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy

from alsolike.errors import InputError
from alsolike.experiments.inference import ALPHA, boundary
from alsolike.experiments.measuring import outcomes
from alsolike.experiments.reporting import FEW_USERS

WEEKS = (1, 2, 3, 4, 6, 8, 12, 18, 26)  # whole weeks, since weekdays differ


@dataclass(frozen=True)
class Plan:
    metric: str
    lift: float
    power: float
    baseline: float  # the metric's mean per visitor, over the length of the test
    users: int  # needed, in all arms together
    days: int | None  # None if the traffic is too low
    expected_users: int  # in that time, or else in the longest test
    smallest_lift: float  # that those can show

    @property
    def verdict(self) -> str:
        aim = f"To find a {self.lift * 100:g}% lift in {self.metric} (now {self.baseline:.4g} a visitor)"
        need = f"{aim} with {self.power:.0%} power takes {self.users:,} visitors"
        if self.days:
            return f"{need}: run the test for {self.days} days, with planned_users = {self.users}."
        return (
            f"Traffic is too low ever to tell. {need}, and {WEEKS[-1]} weeks bring about "
            f"{self.expected_users:,}, which can show only a lift of {self.smallest_lift:.0%} or more."
        )

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame([asdict(self) | {"verdict": self.verdict}], schema_overrides={"days": pl.Int64})


class _Period(NamedTuple):
    days: int
    visitors: float
    mean: float
    variance: float


def plan(
    events: pl.DataFrame,
    lift: float = 0.1,
    metric: str = "conversion",
    *,
    weights: Sequence[float] = (1, 1),
    traffic: float = 1,
    power: float = 0.8,
    fixed_horizon: bool = False,
    daily_visitors: float | None = None,
) -> Plan:
    """`events` is as for `outcomes`. The control's weight comes first.

    `daily_visitors` is the number of people a day who are new to the test, where the events miss some.
    """
    if not (0 < lift <= 10 and 0 < traffic <= 1 and 0.5 <= power < 1 and len(weights) > 1):
        raise InputError(
            "A plan needs a lift above 0 (0.1 is 10%), traffic above 0 and up to 1, "
            "power from 0.5 to below 1, and at least two arms."
        )
    periods = [period for period in _replay(events, metric, daily_visitors) if period.mean > 0]
    if not periods:
        raise InputError(f"The last weeks of the history show no {metric}, so there is nothing to plan from.")
    rate = metric in ("conversion", "click_through")
    if rate:
        periods = [period for period in periods if period.mean * (1 + lift) < 1]
        if not periods:
            raise InputError(f"{metric} is too near 100% to rise by {lift:.0%}. Add --daily-visitors N.")
    for days, visitors, mean, variance in periods:
        # A rate's variance follows from its mean. An amount's may grow with the square of the lift.
        lifted = mean * (1 + lift) * (1 - mean * (1 + lift)) if rate else variance * (1 + lift) ** 2
        needed = users_needed(mean * lift, max(variance, lifted), weights, power, fixed_horizon)
        expected = max(int(visitors * traffic), 1)
        smallest = lift * (needed / expected) ** 0.5
        needed = max(needed, ceil(FEW_USERS * 1.25 * sum(weights) / min(weights)))
        if expected >= needed:
            return Plan(metric, lift, power, mean, needed, days, expected, smallest)
    return Plan(metric, lift, power, mean, needed, None, expected, smallest)


def users_needed(
    difference: float, variance: float, weights: Sequence[float], power: float, fixed_horizon: bool
) -> int:
    """n = (z + z_power)² σ² (1/c + 1/t) / δ², for the shares c of the control and t of the smallest arm."""
    alpha = ALPHA / (len(weights) - 1)
    z = scipy.special.ndtri(1 - alpha / 2) if fixed_horizon else boundary(1, alpha)
    split = sum(weights) * (1 / weights[0] + 1 / min(weights[1:]))
    return ceil(float((z + scipy.special.ndtri(power)) ** 2 * variance * split / difference**2))


def _replay(events: pl.DataFrame, metric: str, daily_visitors: float | None) -> Iterator[_Period]:
    """Each length of test, as if it had just ended. People return, so twice the time is not twice the users.

    Beyond the history, visitors are taken to keep coming at the rate of its last half.
    """
    events = events.drop_nulls(["user", "timestamp"])
    if events.is_empty():
        raise InputError("A plan needs events with times.")
    if daily_visitors is None and not events["event"].cast(pl.String).is_in(["view", "click"]).any():
        raise InputError(
            "The history has no views, so it cannot say how many people visit. Add --daily-visitors N."
        )
    age = (pl.col("timestamp").max() - pl.col("timestamp")) / timedelta(days=1)
    events = events.with_columns(age=age)
    span = max(float(events["age"].to_numpy().max()), 1)
    firsts = events.group_by("user").agg(pl.col("age").max())["age"]
    arrivals = int((firsts <= span / 2).sum()) / (span / 2)
    values, replayed = np.empty(0), 0.0
    for days in (7 * weeks for weeks in WEEKS):
        if replayed < span:
            replayed, recent = min(days, span), events.filter(pl.col("age") <= days)
            users = outcomes(recent.select("user", "timestamp", arm=pl.lit("")), recent, quiet=True)
            if metric not in users:
                continue
            values = users[metric].to_numpy()
        if len(values):
            visitors = max(len(values), (daily_visitors or 0) * replayed)
            mean, square = float(values.sum() / visitors), float(values @ values / visitors)
            more = (daily_visitors or arrivals) * (days - replayed)
            yield _Period(days, visitors + more, mean, square - mean**2)
