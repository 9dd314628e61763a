"""Choosing the best k entries of each row: highest score first, and equal scores by ascending item.

A score and its item are packed into one integer key, which is smaller the better the entry. Keys gather in a
pool that is cut back to its best k whenever it fills. The worst of those is a floor, and most later scores
fail one comparison with it. Kernels fill a table `best` with k keys per row, and `ranked` sorts it.
"""

import numpy as np

from alsolike.kernels.jit import Bools, Floats, Ints, Longs, fast_kernel, kernel

Rows = tuple[Longs, Ints, Floats]

LOW = 0x7FFFFFFF
VACANT = 0x7F7FFFFF << 32 | LOW  # the worst key of a finite score, so -inf and NaN reach no floor
NEVER, TINY = np.float32(-np.inf), np.finfo(np.float32).tiny
RUN = 32  # scores that are compared with the floor at once

u = np.uint64  # an unsigned index is spared the test for counting from the end


def vacant(rows: int, k: int) -> Longs:
    best = np.empty((rows, k), np.int64)
    best.fill(VACANT)
    return best


def ranked(best: Longs) -> Rows:
    best.sort()
    return _unpacked(best)


@kernel
def _key(score: np.float32, item: int | np.int32) -> np.int64:
    bits = np.int64(np.float32(np.float32(0) - score).view(np.int32))  # 0 and -0 both give 0
    return (bits ^ (bits >> 63 & LOW)) << 32 | item


@kernel
def _score(key: np.int64) -> np.float32:
    return np.float32(0) - np.int32(key >> 32 ^ (key >> 63 & LOW)).view(np.float32)


@kernel
def _unpacked(best: Longs) -> Rows:
    offsets, end = np.empty(len(best) + 1, np.int64), 0
    items, scores = np.empty(best.size, np.int32), np.empty(best.size, np.float32)
    for row in range(len(best)):
        offsets[row] = end
        for c in range(best.shape[1]):
            items[u(end)], scores[u(end)] = best[row, c] & LOW, _score(best[row, c])
            end += best[row, c] != VACANT
    offsets[-1] = end
    return offsets, items[:end], scores[:end]


@kernel
def _order(pool: Longs, a: np.uint64, b: np.uint64) -> None:
    pool[a], pool[b] = min(pool[a], pool[b]), max(pool[a], pool[b])


@kernel
def _cut(pool: Longs, size: int, k: int) -> np.float32:
    """Quickselect: bring the best k of at least k keys to the front, the worst last. Returns its score."""
    low, high = 0, size - 1
    while low < high:
        middle = u((low + high) >> 1)
        _order(pool, u(low), middle)
        _order(pool, u(low), u(high))
        _order(pool, u(high), middle)  # leaves the median of the three at `high`
        pivot, split = pool[u(high)], low
        for e in range(u(low), u(high)):
            key = pool[e]
            pool[e], pool[u(split)] = pool[u(split)], key
            split += key < pivot
        pool[u(high)], pool[u(split)] = pool[u(split)], pivot
        low, high = split + 1 if split < k else low, split - 1 if split >= k - 1 else high
    return _score(pool[k - 1])


@kernel
def _reaches(scores: Floats, start: int, floor: np.float32) -> bool:
    count = np.int32(0)
    for c in range(RUN):
        count = np.int32(count + (scores[u(start + c)] >= floor))
    return bool(count > 0)


@kernel
def _improve(best: Longs, pool: Longs, scores: Floats, items: Ints, floor: np.float32) -> np.float32:
    """Merge the scores that reach `floor` into one row's `best`. Returns its floor from then on."""
    k, size = len(best), np.int64(0)
    floor = max(floor, _score(best[k - 1]))
    for c in range(k):
        pool[c] = best[c]
        size += best[c] != VACANT
    for start in range(0, len(scores), RUN):
        if start + RUN > len(scores) or _reaches(scores, start, floor):
            first = size
            for place in range(u(start), u(min(start + RUN, len(scores)))):
                pool[u(size)] = place
                size += scores[place] >= floor
            for e in range(u(first), u(size)):
                pool[e] = _key(scores[u(pool[e])], items[u(pool[e])])
            if size >= 2 * k:
                size, floor = k, _cut(pool, size, k)
    if size >= k:
        floor = _cut(pool, size, k)
    for c in range(min(size, k)):
        best[c] = pool[c]
    return floor


@kernel
def among_entries(best: Longs, offsets: Longs, items: Ints, scores: Floats) -> None:
    pool = np.empty(2 * best.shape[1] + RUN, np.int64)
    for row in range(len(best)):
        start, stop = offsets[row], offsets[row + 1]
        _improve(best[row], pool, scores[start:stop], items[start:stop], NEVER)


@kernel
def among_tile(
    best: Longs, rows: Ints, scores: Floats, items: Ints, free: Bools, offsets: Longs, barred: Ints
) -> Floats:
    """Improve `rows` by their scores of more `items`, if `free` and not `barred`. Returns their floors."""
    size, floors = len(items), np.empty(len(rows), np.float32)
    pool, line = np.empty(2 * best.shape[1] + RUN, np.int64), np.empty(size, np.float32)
    places, open_ = np.empty(len(free), np.uint32), np.empty(size, np.bool_)
    for c in range(size):
        places[u(items[c])], open_[c] = c, free[u(items[c])]
    for r in range(len(rows)):
        for c in range(size):
            line[c] = scores[r, c] if open_[c] else NEVER
        for e in range(u(offsets[rows[r]]), u(offsets[rows[r] + 1])):
            c = places[u(barred[e])]  # any number at all, for an item of another tile
            if c < size and items[c] == barred[e]:
                line[c] = NEVER
        floors[r] = _improve(best[rows[r]], pool, line, items, NEVER)
    return floors


@kernel
def first_free(items: Ints, scores: Floats, k: int, free: Bools, offsets: Longs, barred: Ints) -> Rows:
    """For each row, the first k of a ranking that are `free` and not `barred` for it."""
    starts, size, end = np.empty(len(offsets), np.int64), (len(offsets) - 1) * k, 0
    chosen, values = np.empty(size, np.int32), np.empty(size, np.float32)
    shut = np.empty(len(free), np.int32)
    for place in range(len(items)):
        shut[items[place]] = -1
    for row in range(len(offsets) - 1):
        starts[row] = end
        for e in range(offsets[row], offsets[row + 1]):
            shut[barred[e]] = row
        for place in range(len(items)):
            if end == starts[row] + k:
                break
            chosen[end], values[end] = items[place], scores[place]
            end += free[items[place]] & (shut[items[place]] != row)
    starts[-1] = end
    return starts, chosen[:end], values[:end]


@kernel
def _add_row(sums: Floats, left: Rows, row: int, right: Rows) -> None:
    """Add one row of left @ right to `sums`."""
    starts, sources, weights = left
    offsets, columns, values = right
    for s in range(starts[row], starts[row + 1]):
        weight, e, stop = weights[s], u(offsets[sources[s]]), u(offsets[sources[s] + 1])
        while e + u(4) <= stop:
            for step in range(4):
                sums[np.uint32(columns[e + u(step)])] += weight * values[e + u(step)]
            e += u(4)
        for rest in range(e, stop):
            sums[np.uint32(columns[rest])] += weight * values[rest]


@kernel
def _add_row_noting(sums: Floats, left: Rows, row: int, right: Rows, touched: Ints) -> int:
    """`_add_row`, which also lists the columns that it found at zero, and counts them."""
    starts, sources, weights = left
    offsets, columns, values = right
    count = 0
    for s in range(starts[row], starts[row + 1]):
        weight = weights[s]
        for e in range(u(offsets[sources[s]]), u(offsets[sources[s] + 1])):
            column = np.uint32(columns[e])
            before = sums[column]
            sums[column], touched[u(count)] = before + weight * values[e], column
            count += before == 0
    return count


@kernel
def _blank(left: Rows, right: Rows, width: int) -> tuple[Floats, Longs]:
    """Sums that are zero wherever left @ right reaches, and the number of products in each of its rows."""
    starts, sources, _ = left
    offsets, columns, _ = right
    sums, work, total = np.empty(width, np.float32), np.empty(len(starts) - 1, np.int64), 0
    for row in range(len(work)):
        work[row] = 0
        for s in range(starts[row], starts[row + 1]):
            work[row] += offsets[sources[s] + 1] - offsets[sources[s]]
        total += work[row]
    if 8 * total > width:
        for column in range(width):
            sums[column] = 0
    else:
        for s in range(len(sources)):
            for e in range(offsets[sources[s]], offsets[sources[s] + 1]):
                sums[columns[e]] = 0
    return sums, work


@kernel
def among_products(
    best: Longs,
    left: Rows,
    right: Rows,
    free: Bools,
    offsets: Longs,
    barred: Ints,
    row_norms: Floats,
    column_norms: Floats,
    shrink: np.float32,
) -> None:
    """The positive entries of left @ right, over `row_norm · column_norm + shrink` if there are norms."""
    width, scaled = len(free), len(row_norms) > 0
    sums, work = _blank(left, right, width)
    pool, items = np.empty(2 * best.shape[1] + RUN, np.int64), np.empty(2 * width, np.int32)
    scores, norms = np.empty(2 * width, np.float32), np.empty(2 * width, np.float32)
    for row in range(len(best)):
        scan, count = work[row] > 2 * width, width  # whether to read all columns, or list the touched ones
        if scan:
            _add_row(sums, left, row, right)
        else:
            count = _add_row_noting(sums, left, row, right, items)
        for e in range(u(offsets[row]), u(offsets[row + 1])):
            sums[u(barred[e])] = 0
        if scan:
            for c in range(count):
                items[c], scores[c], sums[c] = c, sums[c] * free[c], 0
        else:
            for c in range(count):
                item = u(items[c])
                scores[c], sums[item] = sums[item] if free[item] else NEVER, 0
        if scaled:
            for c in range(count):
                scores[c] /= row_norms[row] * column_norms[u(items[c])] + shrink
        _improve(best[row], pool, scores[:count], items, TINY)


@kernel
def products_at(left: Rows, right: Rows, width: int, offsets: Longs, items: Ints) -> Floats:
    """The entries of left @ right at each row's `items`."""
    sums, found = np.empty(width, np.float32), np.empty(len(items), np.float32)
    for row in range(len(offsets) - 1):
        for e in range(offsets[row], offsets[row + 1]):
            sums[items[e]] = 0
        _add_row(sums, left, row, right)
        for e in range(offsets[row], offsets[row + 1]):
            found[e] = sums[items[e]]
    return found


@fast_kernel
def dots_at(users: Floats, vectors: Floats, offsets: Longs, items: Ints) -> Floats:
    """The entries of users @ vectors.T at each row's `items`."""
    found = np.empty(len(items), np.float32)
    for row in range(len(offsets) - 1):
        for e in range(offsets[row], offsets[row + 1]):
            total, item = np.float32(0), u(items[e])
            for f in range(users.shape[1]):
                total += users[row, f] * vectors[item, f]
            found[e] = total
    return found
