"""Rearranging rows that are stored end to end."""

import numpy as np

from alsolike.kernels.jit import Bools, Doubles, Floats, Ints, Longs, kernel


@kernel
def gather(offsets: Longs, rows: Ints) -> tuple[Longs, Longs]:
    """The offsets and entry numbers of `rows`. Row -1 is empty."""
    starts = np.zeros(len(rows) + 1, np.int64)
    for r, row in enumerate(rows):
        starts[r + 1] = starts[r] + (offsets[row + 1] - offsets[row] if row >= 0 else 0)
    entries = np.empty(starts[-1], np.int64)
    for r, row in enumerate(rows):
        for step in range(starts[r + 1] - starts[r]):
            entries[starts[r] + step] = offsets[row] + step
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


@kernel
def group(row: Ints, rows: int) -> tuple[Longs, Longs]:
    """A stable counting sort: the offsets of each row, and the entry numbers in row order."""
    starts = np.zeros(rows + 1, np.int64)
    for r in row:
        starts[r + 1] += 1
    free = np.empty(rows, np.int64)
    for r in range(rows):
        free[r] = starts[r]
        starts[r + 1] += starts[r]
    entries = np.empty(len(row), np.int64)
    for e, r in enumerate(row):
        entries[free[r]] = e
        free[r] += 1
    return starts, entries


@kernel
def transpose(offsets: Longs, columns: Ints, values: Floats, width: int) -> tuple[Longs, Ints, Floats]:
    """The same matrix by columns, with each new row in ascending order."""
    starts = np.zeros(width + 1, np.int64)
    for column in columns:
        starts[column + 1] += 1
    free = np.empty(width, np.int64)
    for c in range(width):
        free[c] = starts[c]
        starts[c + 1] += starts[c]
    rows, moved = np.empty(len(columns), np.int32), np.empty(len(columns), np.float32)
    for row in range(len(offsets) - 1):
        for e in range(offsets[row], offsets[row + 1]):
            to = free[columns[e]]
            free[columns[e]] = to + 1
            rows[to], moved[to] = row, values[e]
    return starts, rows, moved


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
