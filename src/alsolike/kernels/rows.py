"""Rearranging rows that are stored end to end.

Arrays that are written out of order come from NumPy, which asks for huge pages where Numba does not.
"""

import numpy as np

from alsolike.kernels.jit import Bools, Doubles, Floats, Ints, Longs, Rows, helper, kernel, u
from alsolike.kernels.vectors import fetch

AHEAD = 16  # entries whose places are fetched from memory before they are written


@kernel
def gather(offsets: Longs, rows: Ints) -> tuple[Longs, Longs]:
    """The offsets and entry numbers of `rows`. Row -1 is empty."""
    starts = np.zeros(len(rows) + 1, np.int64)
    for r in range(len(rows)):
        row = rows[r]
        starts[r + 1] = starts[r] + (offsets[row + 1] - offsets[row] if row >= 0 else 0)
    entries = np.empty(starts[-1], np.int64)
    for r in range(len(rows)):
        for step in range(starts[r + 1] - starts[r]):
            entries[starts[r] + step] = offsets[rows[r]] + step
    return starts, entries


@kernel
def thin(offsets: Longs, keep: Bools) -> Longs:
    """The offsets that remain when only the entries in `keep` do."""
    starts = np.zeros(len(offsets), np.int64)
    for row in range(len(offsets) - 1):
        count = starts[row]
        for e in range(offsets[row], offsets[row + 1]):
            count += keep[e]
        starts[row + 1] = count
    return starts


def group(row: Ints, rows: int) -> tuple[Longs, Longs]:
    """A stable counting sort: the offsets of each row, and the entry numbers in row order."""
    free, entries = np.zeros(rows + 2, np.int64), np.empty(len(row), np.int64)
    _group(row, free, entries)
    return free[:-1], entries


def transpose(offsets: Longs, columns: Ints, values: Floats, width: int) -> Rows:
    """The same matrix by columns, with each new row in ascending order."""
    free = np.zeros(width + 2, np.int64)
    rows, moved = np.empty(len(columns), np.int32), np.empty(len(columns), np.float32)
    _transpose(offsets, columns, values, free, rows, moved)
    return free[:-1], rows, moved


@helper
def _make_room(keys: Ints, free: Longs) -> None:
    """Set free[key + 1] to where a key's entries start. Dealing moves it on to the next key's start."""
    for e in range(len(keys)):
        free[u(keys[e] + 2)] += 1
    for key in range(1, len(free)):
        free[key] += free[key - 1]


@kernel
def _group(row: Ints, free: Longs, entries: Longs) -> None:
    _make_room(row, free)
    for e in range(len(row)):
        fetch(entries, free[u(row[u(min(e + AHEAD, len(row) - 1))] + 1)])
        to = free[u(row[e] + 1)]
        entries[u(to)], free[u(row[e] + 1)] = e, to + 1


@kernel
def _transpose(offsets: Longs, columns: Ints, values: Floats, free: Longs, rows: Ints, moved: Floats) -> None:
    _make_room(columns, free)
    for row in range(len(offsets) - 1):
        for e in range(offsets[row], offsets[row + 1]):
            soon = free[u(columns[u(min(e + AHEAD, len(columns) - 1))] + 1)]
            fetch(rows, soon)
            fetch(moved, soon)
            column = u(columns[u(e)] + 1)
            to = free[column]
            rows[u(to)], moved[u(to)], free[column] = row, values[u(e)], to + 1


@kernel
def number_steps(offsets: Longs, time: Doubles, position: Doubles) -> Ints:
    """Count the distinct (time, position) moments in each sorted row, from 0. NaN equals NaN."""
    steps = np.zeros(len(time), np.int32)
    for row in range(len(offsets) - 1):
        for e in range(offsets[row] + 1, offsets[row + 1]):
            same_time = time[e] == time[e - 1] or (np.isnan(time[e]) and np.isnan(time[e - 1]))
            same_place = position[e] == position[e - 1] or (
                np.isnan(position[e]) and np.isnan(position[e - 1])
            )
            steps[e] = steps[e - 1] + (0 if same_time and same_place else 1)
    return steps


@kernel
def unite(offsets: Longs, columns: Ints, width: int) -> tuple[Longs, Ints]:
    """Each row's distinct columns in several matrices: a line of `offsets` each, and `columns` in turn."""
    starts, united = np.zeros(offsets.shape[1], np.int64), np.empty(len(columns), np.int32)
    slot = np.empty(width, np.int64)  # a sparse set: an entry counts only if `united` points back at it
    end = 0
    for row in range(len(starts) - 1):
        base = 0
        for part in range(len(offsets)):
            for column in columns[base + offsets[part, row] : base + offsets[part, row + 1]]:
                if not (starts[row] <= slot[column] < end and united[slot[column]] == column):
                    slot[column], united[end] = end, column
                    end += 1
            base += offsets[part, -1]
        starts[row + 1] = end
    return starts, united[:end]
