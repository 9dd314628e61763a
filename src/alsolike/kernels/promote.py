"""Reordering lists by gain, above a floor of relevance."""

import numpy as np

from alsolike.kernels.jit import Doubles, Floats, Longs, kernel


@kernel
def promote(offsets: Longs, score: Floats, gain: Doubles, floor: float) -> Longs:
    """The new order of rows whose scores fall. An entry's lead is its score less the last of its row.

    Each place goes to the greatest gain among the entries left that have at least `floor` times the lead
    of the entry which held that place before. Equal gains keep their order.
    """
    order = np.arange(len(score))
    for row in range(len(offsets) - 1):
        stop = offsets[row + 1]
        for place in range(offsets[row], stop):
            last = np.float64(score[stop - 1])
            needed, best = floor * (score[place] - last), place
            for rival in range(place + 1, stop):
                if score[order[rival]] - last < needed:
                    break
                if gain[order[rival]] > gain[order[best]]:
                    best = rival
            for passed in range(best, place, -1):
                order[passed], order[passed - 1] = order[passed - 1], order[passed]
    return order
