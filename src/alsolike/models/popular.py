"""Bestsellers: score(i) = Σ worth · 2^(−age / half_life), over the events on i."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated

import msgspec
import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.histories import Histories
from alsolike.data.query import Query
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Doubles, Floats, Ints
from alsolike.kernels.tally import tally
from alsolike.models.factors import first_of
from alsolike.models.protocol import Allowed, Settings

DAY = 86_400
ENOUGH = 4_000  # events that a half-life must span, lest a quiet shop's list be noise


class Params(Settings, frozen=True):
    half_life: Annotated[float, msgspec.Meta(gt=0)] | None = None  # days; from the data unless given


@dataclass(frozen=True)
class Chart:
    """One order of the items, the same for everyone."""

    scores: Floats

    def candidates(self, query: Query, allowed: Allowed, k: int) -> Sparse:
        return first_of(self._ranking, allowed, k)

    def score(self, query: Query, items: Sparse) -> Floats:
        return self.scores[items.columns]

    def similar(self, items: Ints, allowed: Allowed, k: int) -> Sparse:
        return first_of(self._ranking, allowed, k)

    def fits(self, items: int) -> bool:
        return self.scores.shape == (items,)

    @cached_property
    def _ranking(self) -> Sparse:
        order = np.argsort(-self.scores, kind="stable").astype(np.int32)
        return Sparse(np.array([0, len(order)]), order, self.scores[order], len(order))


def fit(data: Dataset, params: Params) -> Chart:
    sales = faded_sales(data, params.half_life * DAY if params.half_life else usual_half_life(data))
    return Chart((sales / (sales.max(initial=0) or 1)).astype(np.float32))


def usual_half_life(data: Dataset) -> float:
    """In seconds: as short as it can be while it spans enough events, but no shorter than two days."""
    first, last = data.period
    if not last > first or data.size <= ENOUGH / 4:
        return np.inf
    shortest, enough = min((last - first) / 20, 2 * DAY), min(ENOUGH, data.size)
    if data.tally(lambda log, _: np.count_nonzero(log.time > last - shortest)) >= enough:
        return shortest
    latest = data.tally(lambda log, _: [_latest(np.fmax(log.time, first), enough)])
    return float(last - _latest(np.concatenate(latest), enough).min())


def faded_sales(data: Dataset, half_life: float) -> Doubles:
    """By item, with the half-life in seconds. An event with no time is as old as the oldest."""
    return data.tally(partial(_faded, len(data.catalog), *data.period, half_life))


def _faded(items: int, first: float, last: float, half_life: float, log: Histories, worth: Floats) -> Doubles:
    if half_life < np.inf and last > first:
        halvings = (np.fmax(log.time, first) - last).astype(np.float32) / np.float32(half_life)
        worth = worth * np.exp2(np.maximum(halvings, -60))  # old sales still outrank none
    return tally(log.offsets, log.item, worth, items)


def _latest(times: Doubles, count: int) -> Doubles:
    return np.partition(times, -count)[-count:].copy() if len(times) > count else times
