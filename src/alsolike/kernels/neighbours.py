"""Finding the evidence that neighbourhood models weigh."""

import numpy as np

from alsolike.kernels.jit import Floats, Ints, Longs, kernel

Rows = tuple[Longs, Ints, Floats]

u = np.uint64  # an unsigned index is spared the test for counting from the end


@kernel
def witnesses(rows: Rows, order: Ints, weights: Floats, width: int, budget: int) -> tuple[Rows, Floats]:
    """The weighted rows by column, for multiplying with the rows, and the weighted norm of each column.

    A column takes rows in `order`, which is shortest first, while their lengths sum to at most `budget`. Its
    values are scaled up to stand for the rows left out. A row of one entry relates nothing and is skipped.
    """
    offsets, columns, values = rows
    starts, spent = np.zeros(width + 1, np.int64), np.zeros(width, np.int64)
    alone, taken, left_out = np.zeros(width), np.zeros(width), np.zeros(width)  # squared norms
    for row in range(len(order)):
        first, last = offsets[order[row]], offsets[order[row] + 1]
        for e in range(u(first), u(last)):
            c, square = u(columns[e]), weights[order[row]] * values[e] * values[e]
            if last - first == 1:
                alone[c] += square
            elif spent[c] + last - first > budget:
                left_out[c] += square
            else:
                taken[c] += square
                spent[c] += last - first
                starts[c + u(1)] += 1
    norms, scale, free = np.empty(width, np.float32), np.empty(width, np.float32), spent
    for column in range(width):
        norms[column] = np.sqrt(alone[column] + taken[column] + left_out[column])
        scale[column], free[column] = 1 + left_out[column] / taken[column], starts[column]
        starts[column + 1] += starts[column]
    chosen, weighted = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for row in range(len(order)):
        first, last = offsets[order[row]], offsets[order[row] + 1]
        for e in range(u(first), u(last if last - first > 1 else first)):
            c, to = u(columns[e]), free[u(columns[e])]
            if to < starts[c + u(1)]:
                chosen[to], weighted[to], free[c] = (
                    order[row],
                    weights[order[row]] * values[e] * scale[c],
                    to + 1,
                )
    return (starts, chosen, weighted), norms


@kernel
def matches(
    own: Rows, lists: Rows, width: int, offsets: Longs, items: Ints, most: int
) -> tuple[Rows, Floats]:
    """For each row and each of its `items`, the first `most` entries of the item's list that the row has too.

    Returns them as a row per item asked for, and the values that the row itself has there.
    """
    (own_starts, own_columns, own_values), (starts, columns, values) = own, lists
    room = end = 0
    for asked in range(len(items)):
        room += min(most, starts[items[asked] + 1] - starts[items[asked]])
    ends, shared = np.empty(len(items) + 1, np.int64), np.empty(room, np.int32)
    theirs, ours = np.empty(room, np.float32), np.empty(room, np.float32)
    slot = np.zeros(width, np.int64)  # by column, one past its entry in the latest row that has it
    for row in range(len(offsets) - 1):
        for e in range(own_starts[row], own_starts[row + 1]):
            slot[own_columns[e]] = e + 1
        for asked in range(offsets[row], offsets[row + 1]):
            ends[asked] = end
            for f in range(u(starts[items[asked]]), u(starts[items[asked] + 1])):
                at = slot[u(columns[f])]
                if at > own_starts[row]:
                    shared[end], theirs[end], ours[end] = columns[f], values[f], own_values[at - 1]
                    end += 1
                    if end - ends[asked] == most:
                        break
    ends[-1] = end
    return (ends, shared[:end], theirs[:end]), ours[:end]
