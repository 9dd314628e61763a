"""Counting who wanted what, with old events fading."""

import numpy as np

from alsolike.kernels.jit import Doubles, Floats, Ints, Longs, fast_kernel


@fast_kernel
def tally(offsets: Longs, item: Ints, worth: Floats, items: int) -> Doubles:
    """Sum `worth` by item. A row's j-th newest event on an item counts 1/j, so no user makes a hit."""
    totals = np.zeros(items)
    last_row, repeats = np.full(items, -1, np.int32), np.zeros(items, np.float32)
    for row in range(len(offsets) - 1):
        for e in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            if worth[e] > 0:
                i = item[e]
                repeats[i] = repeats[i] + 1 if last_row[i] == row else 1
                last_row[i] = row
                totals[i] += worth[e] / repeats[i]
    return totals
