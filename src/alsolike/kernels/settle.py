"""From an event log to what each row thinks of each item."""

from enum import IntEnum

import numpy as np

from alsolike.kernels.jit import Bools, Bytes, Floats, Ints, Longs, kernel


class Kind(IntEnum):
    """What happened. Saved models hold these numbers, and simultaneous events sort by them."""

    VIEW = 0
    WISH = 1
    CART = 2
    PURCHASE = 3
    CANCEL = 4
    RETURN = 5
    LIKE = 6
    RATING = 7
    DISLIKE = 8


@kernel
def worth(kind: Bytes, value: Floats, weights: Floats, low: float, high: float) -> Floats:
    """See `Feedback.worth`."""
    out, middle = np.empty(len(kind), np.float32), (low + high) / 2
    for e in range(len(kind)):
        above = min((value[e] - middle) / (high - middle), 1)
        liking = (0.25 + 0.75 * above) * ((above >= 0) & (value[e] > 0))
        out[e] = weights[kind[e]] * (liking if kind[e] == Kind.RATING else 1)
    return out


@kernel
def settle(
    offsets: Longs, item: Ints, kind: Bytes, value: Floats, worth: Floats, owning: Bools, items: int
) -> tuple[Floats, Longs, Ints, Floats, Floats, Bools, int]:
    """Net returns and keep each latest opinion, reading every row from its newest event back.

    `worth` is what each event would count for if it stood. Returns what it does count for; then one entry
    per row and item (offsets, item, summed weight, rating or NaN, owned); then the unmatched returns.
    """
    size = len(item)
    counted = np.zeros(size, np.float32)
    starts = np.zeros(len(offsets), np.int64)
    pair_item, weight = np.empty(size, np.int32), np.empty(size, np.float32)
    rating, owned = np.empty(size, np.float32), np.empty(size, np.bool_)
    # Per pair: units sent back that no purchase has explained yet, and what is known so far.
    pending, state = np.empty(size, np.float32), np.empty(size, np.uint8)
    judged, disliked, kept, undone = 1, 2, 4, 8
    slot = np.empty(items, np.int64)  # a sparse set: an entry counts only if its pair points back at it
    end = unmatched = 0
    for row in range(len(offsets) - 1):
        start, doubts = end, False
        for e in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            p, what = slot[item[e]], kind[e]
            if not (start <= p < end and pair_item[p] == item[e]):
                p = slot[item[e]] = end
                pair_item[p], weight[p], rating[p], owned[p] = item[e], 0, np.nan, False
                pending[p], state[p] = 0, 0
                end += 1
            stands = True
            if what == Kind.PURCHASE:
                stands = value[e] > pending[p]
                pending[p] = max(pending[p] - value[e], 0)
                state[p] |= kept if stands else undone
                owned[p] |= stands
            elif what == Kind.CANCEL or what == Kind.RETURN:
                pending[p] += value[e]
                stands, doubts = False, True
            elif what >= Kind.LIKE:
                if what == Kind.RATING and np.isnan(rating[p]):
                    rating[p] = value[e]
                stands = not state[p] & judged
                if stands and worth[e] <= 0:
                    state[p] |= disliked
                    doubts = True
                state[p] |= judged
            owned[p] |= owning[what]
            if stands:
                counted[e] = worth[e]
                weight[p] += worth[e]
        starts[row + 1] = end
        if doubts:  # looking at an item that was then disliked or sent back is no sign of liking it
            for e in range(offsets[row], offsets[row + 1]):
                p = slot[item[e]]
                if state[p] & disliked or state[p] & (kept | undone) == undone:
                    counted[e] = weight[p] = 0
                if pending[p] > 0 and Kind.CANCEL <= kind[e] <= Kind.RETURN:
                    pending[p] -= value[e]
                    unmatched += 1
    return counted, starts, pair_item[:end], weight[:end], rating[:end], owned[:end], unmatched
