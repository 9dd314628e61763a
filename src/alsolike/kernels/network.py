"""A layer of a small network. Unlike BLAS, it starts no threads and scores a row the same in any batch."""

import numpy as np

from alsolike.kernels.jit import Floats, fast_kernel
from alsolike.kernels.vectors import Lanes, larger, load, store


@fast_kernel
def layer(x: Floats, weights: Floats, lanes: Lanes) -> Floats:
    """relu(x @ weights[:-1] + weights[-1])."""
    out = np.empty((len(x), weights.shape[1]), np.float32)
    zeros = np.zeros(weights.shape[1], np.float32)
    for row in range(len(x)):
        units = load(weights, x.shape[1], lanes)
        for j in range(x.shape[1]):
            units += x[row, j] * load(weights, j, lanes)
        store(out, row, larger(units, load(zeros, 0, lanes)))
    return out
