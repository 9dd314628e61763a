"""Least squares for each row x of a sparse matrix: (D + Σ weight·yyᵀ) x = Σ target·y.

The sums run over the row's entries, y being the row of `fixed` that an entry names. D is diagonal. Entries
go in batches that stay in the nearest cache, first the dot products and then the sum, because one loop for
both runs out of registers.
"""

import numpy as np

from alsolike.kernels.jit import Floats, Ints, Longs, fast_kernel, helper, u
from alsolike.kernels.vectors import Lanes, dot, load, prefetch, store

BATCH, AHEAD = u(32), u(8)


@fast_kernel
def improve(
    offsets: Longs,
    columns: Ints,
    weights: Floats,
    fixed: Floats,
    diagonal: Floats,
    solved: Floats,
    stretch: float,
    lanes: Lanes,
) -> None:
    """Take one step from each x in `solved`, for targets of 1 + weight.

    The step goes to the best point in the plane of x and the preconditioned gradient p, times `stretch`.
    Any stretch below 2 lowers the loss.
    """
    d, last = load(diagonal, 0, lanes), u(len(columns) - 1)
    inverse, longest = load(_preconditioner(diagonal), 0, lanes), _longest(offsets)
    on_x, on_p = np.empty(longest, np.float32), np.empty(longest, np.float32)
    for row in range(len(offsets) - 1):
        start, stop = u(offsets[row]), u(offsets[row + 1])
        x = load(solved, row, lanes)
        residual = 0 - d * x
        for first in range(start, stop, BATCH):
            batch = range(first, min(first + BATCH, stop))
            for e in batch:
                prefetch(fixed, columns[min(e + AHEAD, last)], lanes)
                on_x[e - start] = dot(load(fixed, columns[e], lanes), x)
            for e in batch:
                pull = np.float32(1) + weights[e] - weights[e] * on_x[e - start]
                residual += pull * load(fixed, columns[e], lanes)
        p = residual * inverse
        rp, rx, pp, px, xx = dot(residual, p), dot(residual, x), dot(p, d * p), dot(p, d * x), dot(x, d * x)
        for e in range(start, stop):
            on_p[e - start] = dot(load(fixed, columns[e], lanes), p)
        for e in range(start, stop):
            pp += weights[e] * on_p[e - start] * on_p[e - start]
            px += weights[e] * on_p[e - start] * on_x[e - start]
            xx += weights[e] * on_x[e - start] * on_x[e - start]
        area = np.float64(pp) * xx - np.float64(px) * px
        if area > 1e-3 * pp * xx + 1e-50:
            share = stretch / area
            x += (share * rp * xx - share * rx * px) * p + (share * rx * pp - share * rp * px) * x
        elif not pp < 1e-30:
            x += stretch * rp / pp * p
        store(solved, row, x)


@fast_kernel
def solve(
    offsets: Longs,
    columns: Ints,
    weights: Floats,
    targets: Floats,
    fixed: Floats,
    diagonal: Floats,
    solved: Floats,
    error: float,
    lanes: Lanes,
) -> None:
    """Fill `solved` by conjugate gradients, until each residual has shrunk to `error` of its right side."""
    d, on_p = load(diagonal, 0, lanes), np.empty(BATCH, np.float32)
    inverse = 1 / d
    for row in range(len(offsets) - 1):
        start, stop = u(offsets[row]), u(offsets[row + 1])
        x = residual = 0 * d
        for e in range(start, stop):
            residual += targets[e] * load(fixed, columns[e], lanes)
        p = residual * inverse
        size = dot(residual, p)
        enough = max(size * error**2, 1e-30)
        for _ in range(16 * len(lanes)):
            if size <= enough:
                break
            bent = d * p
            for first in range(start, stop, BATCH):
                batch = range(first, min(first + BATCH, stop))
                for e in batch:
                    on_p[e - first] = weights[e] * dot(load(fixed, columns[e], lanes), p)
                for e in batch:
                    bent += on_p[e - first] * load(fixed, columns[e], lanes)
            length = size / dot(p, bent)
            x += length * p
            residual -= length * bent
            before, size = size, dot(residual, residual * inverse)
            p = residual * inverse + size / before * p
        store(solved, row, x)


@helper
def _preconditioner(diagonal: Floats) -> Floats:
    """Steeper than D⁻¹, since a row's entries crowd along the strongest factors."""
    inverse, top = np.empty_like(diagonal), max(diagonal)
    for a in range(len(diagonal)):
        inverse[a] = (diagonal[a] / top) ** -1.6 / top
    return inverse


@helper
def _longest(offsets: Longs) -> int:
    longest = 0
    for row in range(len(offsets) - 1):
        longest = max(longest, offsets[row + 1] - offsets[row])
    return longest
