"""Draws from the Gaussian conditionals of a Bayesian factorization.

Each kernel is handed its standard normal `noise`. With zeros there, it gives the conditional mean.
"""

import numpy as np

from alsolike.kernels.jit import Floats, Ints, Longs, fast_kernel, u
from alsolike.kernels.vectors import Lanes, dot, load, store

BATCH = 64


@fast_kernel
def draw_vectors(
    offsets: Longs,
    columns: Ints,
    targets: Floats,
    weights: Floats,
    fixed: Floats,
    means: Floats,
    precisions: Floats,
    noise: Floats,
    drawn: Floats,
    errors: Floats,
    lanes: Lanes,
) -> None:
    """Draw each row's x, where target ~ N(x·y, 1/weight) and x ~ N(mean, 1/precisions), and fill in `errors`.

    y is the row of `fixed` that an entry names.
    """
    size = fixed.shape[1]
    upper, x = np.empty((size, size), np.float32), np.empty(size, np.float32)
    near, scaled = np.empty((BATCH, size), np.float32), np.empty((BATCH, size), np.float32)
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        right = load(precisions, 0, lanes) * load(means, row, lanes)
        for a in range(size):
            store(upper, a, 0 * right)
            upper[a, a] = precisions[a]
        for first in range(start, stop, BATCH):
            count = min(BATCH, stop - first)
            for n in range(count):
                at = u(first + n)
                y = load(fixed, columns[at], lanes)
                store(near, n, y)
                store(scaled, n, weights[at] * y)
                right += targets[at] * (weights[at] * y)
            for a in range(0, size, 2):  # two rows at a time fill the registers
                one, two = load(upper, a, lanes), load(upper, a + 1, lanes)
                for n in range(count):
                    y = load(near, n, lanes)
                    one += scaled[n, u(a)] * y
                    two += scaled[n, u(a + 1)] * y
                store(upper, a, one)
                store(upper, a + 1, two)
        for a in range(size):  # Cholesky in place, solving forward on the way; below the diagonal is junk
            line = load(upper, a, lanes)
            for b in range(a):
                line -= upper[b, a] * load(upper, b, lanes)
            store(upper, a, line)
            root = np.sqrt(max(upper[a, a], precisions[a]))
            line *= 1 / root
            store(upper, a, line)
            upper[a, a] = root
            store(x, 0, right)
            right -= x[a] / root * line
            drawn[row, a] = x[a] / root + noise[row, a]
        for a in range(size - 1, -1, -1):
            total = drawn[row, a]
            for b in range(a + 1, size):
                total -= upper[a, u(b)] * drawn[row, u(b)]
            drawn[row, a] = total / upper[a, a]
        for e in range(u(start), u(stop)):
            errors[e] = targets[e] - dot(load(fixed, columns[e], lanes), load(drawn, row, lanes))


@fast_kernel
def draw_effects(
    offsets: Longs,
    holders: Ints,
    amounts: Floats,
    rests: Floats,
    precisions: Floats,
    shrinkage: Floats,
    noise: Floats,
    effects: Floats,
    lanes: Lanes,
) -> None:
    """Redraw each effect ~ N(0, 1/shrinkage), where vector ~ N(Σ amount·effect, 1/precisions).

    A row is a feature, and lists its `holders`. `rests`, each vector less its effects, is kept up to date.
    """
    spread = np.empty(len(precisions), np.float32)
    for feature in range(len(offsets) - 1):
        entries = range(u(offsets[feature]), u(offsets[feature + 1]))
        old = load(effects, feature, lanes)
        pull, squares = 0 * old, np.float32(0)
        for e in entries:
            pull += amounts[e] * load(rests, holders[e], lanes)
            squares += amounts[e] * amounts[e]
        for a in range(len(spread)):
            spread[a] = 1 / np.sqrt(squares * precisions[a] + shrinkage[a])
        deviation = load(spread, 0, lanes)
        pull = (pull + squares * old) * load(precisions, 0, lanes)
        new = deviation * (deviation * pull + load(noise, feature, lanes))
        store(effects, feature, new)
        for e in entries:
            store(rests, holders[e], load(rests, holders[e], lanes) - amounts[e] * (new - old))


@fast_kernel
def draw_path(memory: Floats, targets: Floats, weights: Floats, scale: float, noise: Floats) -> Floats:
    """Draw a path z, where target ~ N(scale·z, 1/weight), by Kalman filtering and then sampling backwards.

    Each z is standard normal, and `memory` is its correlation with the one before.
    """
    path, variances = np.empty(len(targets), np.float32), np.empty(len(targets), np.float32)
    mean, variance = 0.0, 1.0
    for e in range(len(path)):
        mean *= memory[e]
        variance = 1 - memory[e] ** 2 + memory[e] ** 2 * variance
        variance /= 1 + variance * weights[e] * scale**2
        mean += variance * weights[e] * scale * (targets[e] - scale * mean)
        path[e], variances[e] = mean, variance
    after, kept = 0.0, 0.0
    for e in range(len(path) - 1, -1, -1):
        share = variances[e] / (1 - kept**2 + kept**2 * variances[e])
        after = path[e] + share * kept * (after - kept * path[e]) + noise[e] * np.sqrt(share * (1 - kept**2))
        path[e], kept = after, memory[e]
    return path
