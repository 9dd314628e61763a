"""Counting who wanted what, with old events fading."""

import numpy as np

from alsolike.kernels.jit import Doubles, Floats, Ints, Longs, fast_kernel, u


def tally(offsets: Longs, item: Ints, worth: Floats, items: int) -> Doubles:
    """Sum `worth` by item. A row's j-th newest event on an item counts 1/j, so no user makes a hit."""
    totals = np.zeros(items)
    _tally(offsets, item, worth, np.zeros(items, np.float32), totals)
    return totals


@fast_kernel
def _tally(offsets: Longs, item: Ints, worth: Floats, repeats: Floats, totals: Doubles) -> None:
    for row in range(len(offsets) - 1):
        for e in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            if worth[u(e)] > 0:
                i = u(item[u(e)])
                repeats[i] += np.float32(1)
                totals[i] += worth[u(e)] / repeats[i]
        for e in range(offsets[row], offsets[row + 1]):
            repeats[u(item[u(e)])] = 0
