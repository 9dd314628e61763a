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
    k, size = len(best), 0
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
    slot = np.empty(len(free), np.int64)  # a sparse set: a slot counts only if its entry points back at it
    for row in range(len(offsets) - 1):
        starts[row], first, last = end, offsets[row], offsets[row + 1]
        for e in range(first, last):
            slot[barred[e]] = e
        for place in range(len(items)):
            item = items[place]
            if end == starts[row] + k:
                break
            if free[item] and not (first <= slot[item] < last and barred[slot[item]] == item):
                chosen[end], values[end] = item, scores[place]
                end += 1
    starts[-1] = end
    return starts, chosen[:end], values[:end]


@kernel
def _reached(left: Rows, row: int, right: Rows, found: Ints) -> int:
    """List the columns that a row of left @ right touches, with repeats, or all columns if that is fewer."""
    starts, sources, _ = left
    offsets, columns, _ = right
    count = 0
    for s in range(starts[row], starts[row + 1]):
        start, size = offsets[sources[s]], offsets[sources[s] + 1] - offsets[sources[s]]
        if count + size >= len(found):
            for column in range(len(found)):
                found[column] = column
            return len(found)
        for e in range(size):
            found[u(count + e)] = columns[u(start + e)]
        count += size
    return count


@kernel
def _add_row(sums: Floats, left: Rows, row: int, right: Rows) -> None:
    """Add one row of left @ right to `sums`."""
    starts, sources, weights = left
    offsets, columns, values = right
    for s in range(starts[row], starts[row + 1]):
        weight = weights[s]
        for e in range(u(offsets[sources[s]]), u(offsets[sources[s] + 1])):
            sums[np.uint32(columns[e])] += weight * values[e]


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
    pool, items = np.empty(2 * best.shape[1] + RUN, np.int64), np.empty(len(free), np.int32)
    sums, scores = np.empty(len(free), np.float32), np.empty(len(free), np.float32)
    for row in range(len(best)):
        count = _reached(left, row, right, items)
        for c in range(count):
            sums[u(items[c])] = 0
        _add_row(sums, left, row, right)
        for e in range(u(offsets[row]), u(offsets[row + 1])):
            sums[u(barred[e])] = 0
        for c in range(count):
            item = u(items[c])
            scores[c], sums[item] = sums[item] if free[item] else NEVER, 0  # a repeat finds nothing left
        if len(row_norms):
            for c in range(count):
                scores[c] /= row_norms[row] * column_norms[u(items[c])] + shrink
        _improve(best[row], pool, scores[:count], items, TINY)


@fast_kernel
def _add_moments(sums: Floats, left: Rows, row: int, right: Rows) -> None:
    """Add 1, xy, x² and y² to `sums` wherever the row has an x and a column of `right` has a y."""
    starts, sources, xs = left
    offsets, columns, ys = right
    for s in range(starts[row], starts[row + 1]):
        x = xs[s]
        for e in range(u(offsets[sources[s]]), u(offsets[sources[s] + 1])):
            at, y = u(4) * np.uint32(columns[e]), ys[e]
            sums[at] += np.float32(1)
            sums[at + u(1)] += x * y
            sums[at + u(2)] += x * x
            sums[at + u(3)] += y * y


@kernel
def among_cosines(
    best: Longs,
    left: Rows,
    right: Rows,
    sizes: Longs,
    row_norms: Floats,
    column_norms: Floats,
    shrink: np.float32,
) -> None:
    """The cosines of rows of `left` with columns of `right`, times n / (n + shrink) for n shared entries.

    Without norms only the shared entries count, and there must be two. A column of size n is left out.
    """
    pool, items = np.empty(2 * best.shape[1] + RUN, np.int64), np.empty(len(sizes), np.int32)
    sums, scores = np.empty(4 * len(sizes), np.float32), np.empty(len(sizes), np.float32)
    least = 1 if len(row_norms) else 2
    for row in range(len(best)):
        count = _reached(left, row, right, items)
        for c in range(count):
            for moment in range(4):
                sums[u(4 * items[c] + moment)] = 0
        _add_moments(sums, left, row, right)
        for c in range(count):
            item = items[c]
            n, xy, xx, yy = sums[4 * item], sums[4 * item + 1], sums[4 * item + 2], sums[4 * item + 3]
            norms = row_norms[row] * column_norms[item] if len(row_norms) else np.sqrt(xx * yy)
            counts = (n >= least) & (n != sizes[item]) & (norms > 0)
            scores[c], sums[4 * item] = xy * n / (norms * (n + shrink)) if counts else NEVER, 0
        _improve(best[row], pool, scores[:count], items, NEVER)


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
