"""Least squares for each row of a sparse matrix, by conjugate gradients."""

import numpy as np

from alsolike.kernels.jit import Floats, Ints, Longs, fast_kernel
from alsolike.kernels.vectors import Lanes, dot, load, store


@fast_kernel
def descend(
    offsets: Longs,
    columns: Ints,
    weights: Floats,
    targets: Floats,
    fixed: Floats,
    diagonal: Floats,
    solved: Floats,
    steps: int,
    tolerance: float,
    stretch: float,
    lanes: Lanes,
) -> None:
    """Move each row x of `solved` toward the solution of (D + Σ weight·yyᵀ) x = Σ target·y.

    The sums run over the row's entries, y being the row of `fixed` that an entry names. D, the `diagonal`,
    is also the preconditioner. Stops after `steps`, or once the residual has shrunk to `tolerance` of what
    it was. The whole move is multiplied by `stretch`: anything below 2 still lowers the loss.
    """
    d = load(diagonal, 0, lanes)
    inverse = 1 / d
    for row in range(len(offsets) - 1):
        entries = range(np.uint64(offsets[row]), np.uint64(offsets[row + 1]))
        x = load(solved, row, lanes)
        residual = 0 - d * x
        for e in entries:
            y = load(fixed, columns[e], lanes)
            residual += (targets[e] - weights[e] * dot(y, x)) * y
        direction = residual * inverse
        size = dot(residual, direction)
        enough = max(size * tolerance**2, 1e-30)
        for step in range(steps):
            if size <= enough:
                break
            bent = d * direction
            if step == steps - 1:  # no new residual is needed, which saves half the work
                curvature = dot(direction, bent)
                for e in entries:
                    curvature += weights[e] * dot(load(fixed, columns[e], lanes), direction) ** 2
                x += stretch * size / curvature * direction
                break
            for e in entries:
                y = load(fixed, columns[e], lanes)
                bent += weights[e] * dot(y, direction) * y
            length = size / dot(direction, bent)
            x += stretch * length * direction
            residual -= length * bent
            before, size = size, dot(residual, residual * inverse)
            direction = residual * inverse + size / before * direction
        store(solved, row, x)
