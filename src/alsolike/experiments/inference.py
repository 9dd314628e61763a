"""Intervals for a difference of means, as functions of counts, means and variances. They work on arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy  # its subpackages load on first use
from numpy.typing import NDArray

ALPHA = 0.05
TIGHTEST = 8.2  # the mixture boundary is lowest at this many times its prior's weight

Numbers = Any  # a number, or an array of them


class Sample(NamedTuple):
    users: Numbers
    mean: Numbers
    variance: Numbers

    @classmethod
    def of(cls, values: NDArray[np.float64]) -> "Sample":
        return cls(len(values), values.mean(), values.var(ddof=1))


class Gap(NamedTuple):
    """A treated mean less the control's."""

    difference: Numbers
    low: Numbers
    high: Numbers
    lift: Numbers  # the same as a share of the control's mean
    lift_low: Numbers
    lift_high: Numbers
    p_value: Numbers


def boundary(progress: Numbers, alpha: float) -> Numbers:
    """How many standard errors chance exceeds with probability `alpha`, at any time at all.

    Robbins's normal mixture: z² = (1 + 1/t) log((1 + t) / α²), where t grows with the users so far.
    `progress` is their share of the planned number.
    """
    t = TIGHTEST * progress
    return np.sqrt((1 + 1 / t) * np.log((1 + t) / alpha**2))


def always_valid(control: Sample, treated: Sample, progress: Numbers, comparisons: int = 1) -> Gap:
    """Valid at every look at once."""
    ours, theirs = _uncertainties(control, treated)
    t, squared = TIGHTEST * progress, (treated.mean - control.mean) ** 2 / (ours + theirs)
    p = np.sqrt(1 + t) * np.exp(-squared / (2 + 2 / t))
    z = boundary(progress, ALPHA / comparisons)
    return _gap(control.mean, treated.mean, ours, theirs, z, p * comparisons)


def welch(control: Sample, treated: Sample, comparisons: int = 1) -> Gap:
    """Valid at one look, chosen beforehand. For arms of one size, it is exactly Welch's test."""
    ours, theirs = control.variance / control.users, treated.variance / treated.users
    freedom = (ours + theirs) ** 2 / (ours**2 / (control.users - 1) + theirs**2 / (treated.users - 1))
    ours, theirs = _uncertainties(control, treated)
    p = 2 * scipy.special.stdtr(freedom, -abs(treated.mean - control.mean) / np.sqrt(ours + theirs))
    z = scipy.special.stdtrit(freedom, 1 - ALPHA / comparisons / 2)
    return _gap(control.mean, treated.mean, ours, theirs, z, p * comparisons)


def cuped(values: NDArray[np.float64], earlier: NDArray[np.float64]) -> NDArray[np.float64]:
    """y − θ(x − x̄): less what each user's past `earlier` foretold. θ is fitted on all arms together."""
    centred = earlier - earlier.mean()
    spread = centred @ centred
    return values - centred * (centred @ values / spread) if spread else values


def ratio_p_value(users: Sequence[int], weights: Sequence[float]) -> float:
    """The chance that a fair split by `weights` strays this far: Pearson's chi-squared test."""
    expected = np.array(weights) * sum(users) / sum(weights)
    return float(scipy.stats.chisquare(users, expected).pvalue) if sum(users) else 1.0


def _uncertainties(*arms: Sample) -> list[Numbers]:
    """The variance of each arm's mean.

    With heavy tails, a small arm that has not yet met its big spenders has a low mean and a low variance,
    and so looks surely worse. Hence the arms' pooled variance is used wherever it gives the wider interval.
    """
    pooled = sum(arm.users * arm.variance for arm in arms) / sum(arm.users for arm in arms)
    wider = sum((pooled - arm.variance) / arm.users for arm in arms) > 0
    return [np.where(wider, pooled, arm.variance) / arm.users for arm in arms]


def _gap(control: Numbers, treated: Numbers, ours: Numbers, theirs: Numbers, z: Numbers, p: Numbers) -> Gap:
    """From two means and their variances. The lift's interval is Fieller's, where that is bounded."""
    difference, margin = treated - control, z * np.sqrt(ours + theirs)
    base = np.where(control > 0, control, np.nan)
    room = np.where(base**2 > z**2 * ours, base**2 - z**2 * ours, np.nan)
    reach = z * np.sqrt(treated**2 * ours + room * theirs)
    low, high = ((treated * base + side * reach) / room - 1 for side in (-1, 1))
    return Gap(
        difference, difference - margin, difference + margin, difference / base, low, high, np.minimum(p, 1)
    )
