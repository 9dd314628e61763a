"""Teaching the network: raise the softmax share of the chosen items on each shortlist, by AdamW."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from alsolike.data.sparse import starts_of
from alsolike.kernels.executor import run
from alsolike.kernels.jit import Bools, Floats, Longs
from alsolike.kernels.rows import gather
from alsolike.models.auto.network import NARROW, WIDE, Member, Network

MEMBERS = 2  # networks that start apart are averaged
EPOCHS, MOST_STEPS, BATCH = 4, 2_500, 32
RATE, DECAY = 0.003, 0.2
KEPT_MISSES = 0.45  # the share of a shortlist's unchosen items that a lesson keeps
DOUBT = 700  # lists at which half of what was learnt is believed


@dataclass(frozen=True)
class Lessons:
    """Shortlists on which something was chosen."""

    lengths: Longs
    weight: Floats  # by list
    table: NDArray[np.float16]  # entries by signals
    chosen: Bools  # by entry

    def __len__(self) -> int:
        return len(self.lengths)


@dataclass(frozen=True)
class Batch:
    offsets: Longs
    weight: Floats  # by list
    x: Floats  # entries by standardised signals
    start: Floats  # by entry, the score that the network corrects
    chosen: Bools

    def take(self, lists: Longs) -> "Batch":
        offsets, at = gather(self.offsets, lists.astype(np.int32))
        return Batch(offsets, self.weight[lists], self.x.take(at, axis=0), self.start[at], self.chosen[at])

    def shares(self, mass: Floats) -> Floats:
        """Scaled so that each list's entries add up to its weight."""
        totals: Floats = np.add.reduceat(mass, self.offsets[:-1])
        return mass * (self.weight / totals).repeat(np.diff(self.offsets))


def learn(parts: Sequence[Lessons], prior: Floats, used: Bools) -> Network:
    """Corrections to the `prior` blend, from the `used` signals. The fewer the lessons, the smaller."""
    prior, lists = prior * used, sum(map(len, parts))
    if not lists:
        return Network(prior, np.zeros_like(prior), np.zeros_like(prior), ())
    x = np.concatenate([part.table for part in parts], dtype=np.float32)
    lengths, weight, chosen = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("lengths", "weight", "chosen")
    )
    start, low, high = np.vecdot(x, prior), x.min(axis=0), x.max(axis=0)
    start -= ~chosen * np.float32(np.log(KEPT_MISSES))  # each miss stands for those left out too
    sample = x[:: 1 + len(x) // 50_000].astype(np.float64)
    centre = sample.mean(axis=0).astype(np.float32)
    scale = ((used & (high > low)) / (sample.std(axis=0) + 0.02)).astype(np.float32)
    x -= centre
    x *= scale
    whole = Batch(starts_of(lengths), weight / weight.mean(), x, start, chosen)
    say = np.float32(lists**2 / (lists**2 + DOUBT**2) / MEMBERS)

    def member(seed: int) -> Member:
        direct, first, second, output = _descend(whole, seed)
        inputs = first[:-1] * scale[:, None]  # so that it takes signals as they come
        first = np.vstack([inputs, first[-1] - centre @ inputs])
        return Member(direct * scale * say, first, second.copy(), output * say)

    return Network(prior, low, high, tuple(run(member, range(MEMBERS))))


def gradients(weights: Sequence[Floats], batch: Batch) -> list[Floats]:
    """Of Σ weight · the mean of −log softmax(scores) over a list's chosen entries, by each of `weights`."""
    direct, first, second, output = weights
    wide = _layer(batch.x, first)
    narrow = _layer(wide, second)
    scores = batch.start + batch.x @ direct + narrow @ output
    scores -= np.maximum.reduceat(scores, batch.offsets[:-1]).repeat(np.diff(batch.offsets))
    error = batch.shares(np.exp(scores.clip(-50))) - batch.shares(batch.chosen.astype(scores.dtype))
    at_narrow = np.outer(error, output)
    at_narrow *= narrow > 0
    at_wide = at_narrow @ second[:-1].T
    at_wide *= wide > 0
    return [error @ batch.x, _slope(batch.x, at_wide), _slope(wide, at_narrow), error @ narrow]


def _layer(x: Floats, weights: Floats) -> Floats:
    units: Floats = x @ weights[:-1]
    units += weights[-1]
    np.maximum(units, 0, out=units)
    return units


def _slope(x: Floats, error: Floats) -> Floats:
    return np.vstack([x.T @ error, np.ones(len(x), x.dtype) @ error])


def _descend(whole: Batch, seed: int) -> list[Floats]:
    random, lists, signals = np.random.default_rng(seed), len(whole.weight), whole.x.shape[1]
    shapes = [(signals,), (signals + 1, WIDE), (WIDE + 1, NARROW), (NARROW,)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    flat, mean, square = np.zeros((3, ends[-1]), np.float32)
    weights = [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
    for layer in weights[1:3]:
        layer[:-1] = random.standard_normal(layer[:-1].shape) / len(layer) ** 0.5
    steps = min(1 + EPOCHS * lists // BATCH, MOST_STEPS)
    for step, some in enumerate(np.resize(random.permutation(lists), (steps, BATCH)), start=1):
        slope = np.concatenate(gradients(weights, whole.take(some)), axis=None)
        mean += 0.1 * (slope - mean)
        square += 0.01 * (slope * slope - square)
        direction = mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.99**step) + 1e-12)
        flat -= RATE * min(1, 2.01 - 2 * step / steps) * (direction + DECAY * flat)
    return weights
