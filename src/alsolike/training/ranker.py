"""Teaching the network: raise the softmax share of the chosen items on each shortlist, by AdamW."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alsolike.kernels.executor import run
from alsolike.kernels.jit import Bools, Floats, Ints, Longs
from alsolike.kernels.rows import gather
from alsolike.models.auto.network import Network

UNITS, MEMBERS = 48, 2  # networks that start apart are averaged into one
EPOCHS, FEWEST_STEPS, MOST_STEPS, BATCH = 8, 200, 5_000, 32
RATE, DECAY = 0.003, 0.2
DOUBT = 40  # lists at which what was learnt counts as much as the fixed blend


@dataclass(frozen=True)
class Lessons:
    """Shortlists on which something was chosen."""

    lengths: Longs
    weight: Floats  # by list
    table: Floats  # entries by signals
    chosen: Bools  # by entry

    @classmethod
    def stack(cls, parts: Sequence["Lessons"]) -> "Lessons":
        fields = ([getattr(part, name) for part in parts] for name in cls.__dataclass_fields__)
        return cls(*map(np.concatenate, fields))


def learn(parts: Sequence[Lessons], prior: Floats, used: Bools) -> Network:
    """From the `used` signals. The fewer the lessons, the more of the `prior` blend stays."""
    lists = sum(len(part.lengths) for part in parts)
    if not lists:
        return Network.blend(prior * used)
    lessons = Lessons.stack(parts)
    x = lessons.table
    low, high = x.min(axis=0), x.max(axis=0)
    centre = x.mean(axis=0, dtype=np.float64).astype(np.float32)
    x -= centre
    scale = (used & (high > low)) / (np.sqrt(np.einsum("ij,ij->j", x, x) / len(x)) + np.float32(0.02))
    x *= scale
    members = run(lambda seed: _descend(lessons, seed), range(MEMBERS))
    trust = np.float32(lists / (lists + DOUBT))
    directs, hiddens, biases, outputs = zip(*members, strict=True)
    hidden = np.hstack(hiddens) * scale[:, None]  # so that it takes signals as they come
    direct, output = np.sum(directs, axis=0) * scale * trust / MEMBERS, np.hstack(outputs) * trust / MEMBERS
    return Network(
        prior * used * (1 - trust), low, high, direct, hidden, np.hstack(biases) - centre @ hidden, output
    )


def gradients(
    weights: Sequence[Floats], x: Floats, chosen: Bools, offsets: Longs, weight: Floats
) -> list[Floats]:
    """Of Σ weight · the mean of −log softmax(scores) over a list's chosen entries, by each of `weights`."""
    direct, hidden, bias, output = weights
    starts, lengths = offsets[:-1], np.diff(offsets)
    units = np.maximum(x @ hidden + bias, 0)
    scores = x @ direct + units @ output
    odds, hits = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(lengths)), chosen.astype(x.dtype)
    served, wanted = (
        mass * (weight / np.add.reduceat(mass, starts)).repeat(lengths) for mass in (odds, hits)
    )
    error = served - wanted
    back = np.sign(units) * error[:, None]
    return [error @ x, x.T @ back * output, back.sum(axis=0) * output, error @ units]


def _descend(lessons: Lessons, seed: int) -> list[Floats]:
    random, (lists, signals) = np.random.default_rng(seed), (len(lessons.lengths), lessons.table.shape[1])
    offsets, weight = np.append(0, lessons.lengths.cumsum()), lessons.weight / lessons.weight.mean() / BATCH
    hidden = random.standard_normal((signals, UNITS), np.float32) / np.float32(signals**0.5)
    weights = [
        np.zeros(signals, np.float32),
        hidden,
        np.zeros(UNITS, np.float32),
        np.zeros(UNITS, np.float32),
    ]
    means, squares = ([np.zeros_like(w) for w in weights] for _ in range(2))
    steps = min(max(EPOCHS * lists // BATCH, FEWEST_STEPS), MOST_STEPS)
    order: Ints = np.resize(random.permutation(lists).astype(np.int32), (steps, BATCH))
    for step, batch in enumerate(order, start=1):
        starts, entries = gather(offsets, batch)
        slopes = gradients(
            weights, lessons.table.take(entries, axis=0), lessons.chosen[entries], starts, weight[batch]
        )
        rate = RATE * min(1, 2.01 - 2 * step / steps)
        for w, slope, mean, square in zip(weights, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            w -= rate * (DECAY * w + mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8))
    return weights
