"""Finding the evidence that neighbourhood models weigh."""

import numpy as np

from alsolike.kernels.jit import Doubles, Floats, Ints, Longs, Rows, helper, kernel, u
from alsolike.kernels.vectors import fetch

AHEAD = 12  # rows that are fetched from memory before they are needed


@helper
def _fetch_ahead(rows: Rows, order: Ints, weights: Floats, place: int) -> None:
    offsets, columns, values = rows
    soon, later = u(order[min(place + AHEAD, len(order) - 1)]), order[min(place + 2 * AHEAD, len(order) - 1)]
    fetch(offsets, later)
    fetch(weights, later)
    for e in (offsets[soon], offsets[soon + u(1)]):
        fetch(columns, e)
        fetch(values, e)


@kernel
def admit(rows: Rows, order: Ints, weights: Floats, width: int, budget: int) -> tuple[Longs, Doubles]:
    """Let each column take its rows in `order`, shortest first, while their lengths sum to at most `budget`.

    Returns how many it takes, and its weighted squares in the rows taken, in those left out, and in rows of
    one entry, which relate nothing and are never taken.
    """
    offsets, columns, values = rows
    counts, spent, squares = np.zeros(width, np.int64), np.zeros(width, np.int64), np.zeros((3, width))
    for place in range(len(order)):
        _fetch_ahead(rows, order, weights, place)
        row = order[place]
        length, weight = offsets[row + 1] - offsets[row], weights[row]
        for e in range(u(offsets[row]), u(offsets[row + 1])):
            column, part = u(columns[e]), 2
            if length > 1:
                spent[column] += length
                counts[column] += spent[column] <= budget
                part = spent[column] > budget
            squares[u(part), column] += weight * values[e] * values[e]
    return counts, squares


@kernel
def deal(rows: Rows, order: Ints, weights: Floats, scales: Floats, by_column: Rows) -> None:
    """Fill each column with the rows that it admits, times the row's weight and its own scale."""
    (offsets, columns, values), (starts, chosen, weighted) = rows, by_column
    counts = np.zeros(len(scales), np.int64)
    for place in range(len(order)):
        _fetch_ahead(rows, order, weights, place)
        row = order[place]
        if offsets[row + 1] - offsets[row] > 1:
            for e in range(u(offsets[row]), u(offsets[row + 1])):
                column = u(columns[e])
                to = starts[column] + counts[column]
                if to < starts[column + u(1)]:
                    chosen[u(to)], weighted[u(to)] = row, weights[row] * values[e] * scales[column]
                    counts[column] += 1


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
