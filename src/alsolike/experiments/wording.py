"""A report's result in words."""

from collections.abc import Mapping
from typing import Any

import polars as pl

WAITING = "No verdict before the end: with a fixed horizon, an early look finds false winners."


def verdict(table: pl.DataFrame, guardrails: pl.DataFrame, control: str, winner: str | None) -> str:
    outcomes = table["outcome"]
    if winner is not None:
        opening = f"{winner} beats {control}."
        if (outcomes == "higher").sum() > 1:
            opening += " It leads the arms that do, which were not tested against each other."
    elif (outcomes == "lower").all():
        opening = f"Keep {control}."
    else:
        opening = "Too early to tell." if (outcomes == "early").all() else "No winner."
    harm = pl.when(pl.col("metric") == "returns").then(pl.lit("higher")).otherwise(pl.lit("lower"))
    harmed = guardrails.filter(pl.col("outcome") == harm)
    warnings = [f"Beware: {_finding(row, control)}" for row in harmed.to_dicts()]
    findings = [_finding(row, control) for row in table.to_dicts()]
    if len(table) > 1 and table["low"].count():
        findings.append(f"These intervals are corrected for {len(table)} comparisons.")
    return " ".join([opening, *findings, *warnings])


def correction(comparisons: int) -> str:
    """For a row that is read without the notes."""
    if comparisons == 1:
        return "None: there is one comparison."
    return (
        f"low, high, lift_low, lift_high and p_value are corrected for {comparisons} comparisons "
        "(Bonferroni). uncorrected_low and uncorrected_high are this arm's 95% interval on its own."
    )


def mismatch(arms: pl.DataFrame, p_value: float) -> str:
    seen = "; ".join(f"{arm} has {share:.1%}, not {planned:.1%}" for arm, _, share, planned in arms.rows())
    return (
        f"No verdict: sample-ratio mismatch (p={p_value:.2g}). The users are not split as planned: {seen}. "
        "Either the planned weights were others, or an arm loses users, which biases every figure."
    )


def method(fixed_horizon: bool, comparisons: int, covariate: str | None) -> tuple[str, ...]:
    validity = "for one look, at a time fixed beforehand" if fixed_horizon else "however often you look"
    notes = [f"The 95% intervals hold {validity}."]
    if comparisons > 1:
        notes.append(f"They are widened to hold for the {comparisons} comparisons together (Bonferroni).")
    if covariate:
        notes.append(f"Differences are adjusted for {covariate} (CUPED).")
    return tuple(notes)


def _finding(row: Mapping[str, Any], control: str) -> str:
    arm, metric, outcome = row["arm"], row["metric"], row["outcome"]
    if outcome == "early":
        return f"There is too little data on {metric} to compare {arm} with {control}."
    names, form = ("lift", "lift_low", "lift_high"), "+.1%"
    if row["lift_low"] is None:
        names, form = ("difference", "low", "high"), "+.4g"
    change, low, high = (format(row[name], form) for name in names)
    claim = "is not clearly higher or lower than" if outcome == "open" else f"is {outcome} than"
    return f"With {arm}, {metric} {claim} with {control}: {change} (95% interval {low} to {high})."
