"""Each arm against the control, and what may be concluded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from alsolike.errors import InputError
from alsolike.experiments import inference, wording
from alsolike.experiments.definition import PLANNED_USERS, Experiment
from alsolike.experiments.inference import Gap, Sample

MISMATCH = 0.001  # the p-value below which the split is taken to be broken
FEW_USERS = 100  # in an arm; with fewer, a mean is too far from normal for a verdict
MOST_ARMS = 50
COVARIATES = {  # the metrics of `outcomes`, and what foretells each
    "conversion": "earlier_conversion",
    "revenue": "earlier_revenue",
    "profit": "earlier_revenue",
    "click_through": None,
    "returns": None,
}
FIGURES = ("mean", "control_mean", *Gap._fields, "uncorrected_low", "uncorrected_high")
COLUMNS = {"arm": str, "metric": str, "users": int} | dict.fromkeys(FIGURES, float) | {"outcome": str}


@dataclass(frozen=True)
class Report:
    """`table` and `guardrails` have `COLUMNS`. Means are as observed; the rest is adjusted by a covariate.

    An `outcome` is `higher`, `lower`, `open` (the interval holds zero), `early` or `mismatch`.
    """

    verdict: str
    winner: str | None
    table: pl.DataFrame  # the primary metric by treated arm, with `correction`, `ratio_p_value`, `verdict`
    guardrails: pl.DataFrame  # a row per other metric and treated arm
    arms: pl.DataFrame  # the control first: arm, users, share, planned, and perhaps products, concentration
    ratio_p_value: float
    notes: tuple[str, ...]  # on the method

    def __str__(self) -> str:
        return self.verdict


def analyse(
    experiment: Experiment, users: pl.DataFrame, now: float, shown: pl.DataFrame | None = None
) -> Report:
    """Judge a defined experiment by its `outcomes`.

    `shown` has `arm`, `item` and `times`. An arm's `concentration` is the chance that two of its showings
    are of the same item.
    """
    if experiment.metric not in users:
        raise InputError(
            f"The events say nothing of {experiment.metric}, the primary metric. "
            "Revenue needs prices, profit needs costs too, and click_through needs clicks."
        )
    result = report(
        users,
        experiment.control,
        experiment.metric,
        weights=experiment.weights,
        guardrails=[name for name in COVARIATES if name in users and name != experiment.metric],
        covariates=COVARIATES,
        planned_users=experiment.planned_users,
        fixed_horizon=experiment.fixed_horizon,
        waiting=experiment.fixed_horizon and now < experiment.period[1],
    )
    if crossed := int(users["crossed"].sum()):
        note = f"{crossed:,} of {len(users):,} users saw more than one arm, and count in their first."
        result = replace(result, notes=(*result.notes, note))
    if shown is not None:
        times = pl.col("times").cast(pl.Float64)
        items = shown.cast({"arm": pl.String}).group_by("arm", "item").agg(times.sum())
        spread = items.group_by("arm").agg(
            products=pl.len(), concentration=((times / times.sum()) ** 2).sum()
        )
        result = replace(result, arms=result.arms.join(spread, on="arm", how="left", maintain_order="left"))
    return result


def report(
    users: pl.DataFrame,
    control: str,
    metric: str,
    *,
    weights: Mapping[str, float] | None = None,
    guardrails: Sequence[str] = (),
    covariates: Mapping[str, str | None] | None = None,
    planned_users: int = PLANNED_USERS,
    fixed_horizon: bool = False,
    waiting: bool = False,
) -> Report:
    """Judge a table with a row per user: `arm`, and a number for each metric and covariate.

    `weights` is the planned split, even unless given. `covariates` names, by metric, a column from before
    the experiment. While `waiting` for a fixed horizon there is no verdict.
    """
    users = users.cast({"arm": pl.String})
    arms = _arms(users["arm"], control, weights)
    ratio_p = inference.ratio_p_value(arms["users"].to_list(), arms["planned"].to_list())
    withheld = "mismatch" if ratio_p < MISMATCH else "early" if waiting else None
    members = {arm: (users["arm"] == arm).to_numpy() for arm in arms["arm"]}
    progress = None if fixed_horizon else len(users) / planned_users
    covariates, rows = covariates or {}, []
    for name in (metric, *guardrails):
        values = adjusted = _numbers(users, name)
        if (covariate := covariates.get(name)) and len(users):
            adjusted = inference.cuped(values, _numbers(users, covariate))
        for arm in arms["arm"][1:]:
            ours, theirs = members[control], members[arm]
            row = {"arm": arm, "metric": name, "users": int(theirs.sum())}
            row |= {"mean": _mean(values[theirs]), "control_mean": _mean(values[ours])}
            row |= _compared(adjusted[ours], adjusted[theirs], progress, len(arms) - 1)
            if values.min(initial=0) == 0 and "lift_low" in row:  # no more than all of it can be lost
                row["lift_low"] = np.maximum(row["lift_low"], -1)
            rows.append(row | {"outcome": withheld or row["outcome"]})
    results = pl.DataFrame(rows, COLUMNS).fill_nan(None)
    table, others = results[: len(arms) - 1], results[len(arms) - 1 :]
    ahead = table.filter(pl.col("outcome") == "higher").sort("difference")
    winner = ahead["arm"][-1] if len(ahead) else None
    if withheld:
        verdict = wording.mismatch(arms, ratio_p) if withheld == "mismatch" else wording.WAITING
    else:
        verdict = wording.verdict(table, others, control, winner)
    notes = wording.method(fixed_horizon, len(table), covariates.get(metric))
    correction = pl.lit(wording.correction(len(table)))
    table = table.with_columns(correction=correction, ratio_p_value=ratio_p, verdict=pl.lit(verdict))
    return Report(verdict, winner, table, others, arms, ratio_p, notes)


def _arms(column: pl.Series, control: str, weights: Mapping[str, float] | None) -> pl.DataFrame:
    counts: dict[str, int] = dict(column.value_counts().rows())
    if column.has_nulls():
        raise InputError(f"{column.null_count():,} rows have no arm. Fill them in, or remove them.")
    if len(counts) > MOST_ARMS:
        raise InputError(f"The arm column has {len(counts):,} different values. Is it the right column?")
    weights = weights or dict.fromkeys(counts, 1)
    if unplanned := sorted(set(counts) - set(weights)):
        raise InputError(
            f"There are users in {', '.join(unplanned)}, which has no weight. Give every arm one."
        )
    if not all(0 < weight < np.inf for weight in weights.values()):
        raise InputError("The weight of an arm must be a number above 0.")
    if control not in weights or len(weights) < 2:
        found = ", ".join(sorted(weights)) or "none"
        raise InputError(f"A report needs the control {control!r} and another arm. The arms are: {found}.")
    names = [control, *sorted(set(weights) - {control})]
    users = np.array([counts.get(name, 0) for name in names])
    planned = np.array([weights[name] for name in names]) / sum(weights.values())
    return pl.DataFrame(
        {"arm": names, "users": users, "share": users / max(len(column), 1), "planned": planned}
    )


def _numbers(users: pl.DataFrame, name: str) -> Any:
    values = users[name].cast(pl.Float64).to_numpy()
    if missing := np.count_nonzero(~np.isfinite(values)):
        raise InputError(
            f"{name} is not a number for {missing:,} of {len(values):,} users. "
            "Write 0 for those who did nothing: leaving them out would bias the result."
        )
    return values


def _mean(values: Any) -> float | None:
    return float(values.mean()) if len(values) else None


def _compared(control: Any, treated: Any, progress: float | None, comparisons: int) -> dict[str, Any]:
    """There is no interval while nothing varies within the arms."""
    fewest = min(len(control), len(treated))
    if fewest < 2 or not (np.ptp(control) or np.ptp(treated)):
        return {"difference": treated.mean() - control.mean() if fewest else None, "outcome": "early"}
    ours, theirs = Sample.of(control), Sample.of(treated)
    gap, alone = (
        inference.welch(ours, theirs, k)
        if progress is None
        else inference.always_valid(ours, theirs, progress, k)
        for k in (comparisons, 1)
    )
    figures = gap._asdict() | {"uncorrected_low": alone.low, "uncorrected_high": alone.high}
    outcome = (
        "early" if fewest < FEW_USERS else "higher" if gap.low > 0 else "lower" if gap.high < 0 else "open"
    )
    return {name: float(value) for name, value in figures.items()} | {"outcome": outcome}
