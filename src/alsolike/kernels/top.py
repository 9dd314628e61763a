"""Choosing the best k entries of each row: highest score first, and equal scores by ascending item.

A score and its item are packed into one integer key, which is smaller the better the entry. Keys gather in a
pool that is cut back to its best k whenever it fills. The worst of those is a floor, and most later scores
fail one comparison with it. Kernels fill a table `best` with k keys per row, and `ranked` sorts it.
"""

# mypy: allow-untyped-decorators

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from alsolike.kernels.jit import Bools, Floats, Ints, Longs, Rows, fast_kernel, helper, kernel, u
from alsolike.kernels.vectors import LANE, LINE, fetch, larger, load, spread, store

Scale = tuple[Floats, Floats, np.float32]  # the norms of the rows and columns, or none, and the shrinkage

LOW = 0x7FFFFFFF
VACANT = 0x7F7FFFFF << 32 | LOW  # the worst key of a finite score, so -inf and NaN reach no floor
NEVER, TINY = np.float32(-np.inf), np.finfo(np.float32).tiny
AHEAD = 4  # rows that are fetched from memory before they are needed
RUN = 32  # scores that are compared with the floor at once
LANES = (0,) * (RUN // LANE)


def vacant(rows: int, k: int) -> Longs:
    best = np.empty((rows, k), np.int64)
    best.fill(VACANT)
    return best


def ranked(best: Longs) -> Rows:
    best.sort()
    return _unpacked(best)


@helper
def _key(score: np.float32, item: int | np.int32) -> np.int64:
    bits = np.int64(np.float32(np.float32(0) - score).view(np.int32))  # 0 and -0 both give 0
    return (bits ^ (bits >> 63 & LOW)) << 32 | item


@helper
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


@helper
def _order(pool: Longs, a: np.uint64, b: np.uint64) -> None:
    pool[a], pool[b] = min(pool[a], pool[b]), max(pool[a], pool[b])


@helper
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


@intrinsic
def _reaching(_: Any, scores: Any, start: Any, floor: Any) -> Any:
    """A bit for each of `RUN` scores from `start`, set if it reaches `floor`. Numba would compare singly."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        run = ir.VectorType(ir.FloatType(), RUN)
        first = builder.gep(context.make_array(scores)(context, builder, arguments[0]).data, [arguments[1]])
        loaded = builder.load(builder.bitcast(first, run.as_pointer()), align=4)
        reached = builder.fcmp_ordered(">=", loaded, spread(builder, arguments[2], RUN))
        return builder.zext(builder.bitcast(reached, ir.IntType(RUN)), ir.IntType(64))

    packed = scores.dtype == types.float32 and scores.layout == "C"
    return (types.int64(scores, types.int64, types.float32), emit) if packed else None


@helper
def _first_floor(pool: Longs, scores: Floats, k: int) -> np.float32:
    """A floor that few more than k scores reach: the k-th best top of about 2k hands dealt from them."""
    runs = 2 * k // RUN
    tops = np.empty(runs * RUN, np.float32)
    for c in range(runs * RUN):
        tops[c] = NEVER
    for run in range(runs):
        top = load(tops, run, LANES)
        for dealt in range(run, len(scores) // RUN, runs):
            top = larger(top, load(scores, dealt, LANES))
        store(tops, run, top)
    for c in range(runs * RUN):
        pool[c] = _key(tops[c], np.int32(c))
    return _cut(pool, runs * RUN, k)


@helper
def _improve(best: Longs, pool: Longs, scores: Floats, items: Ints, floor: np.float32) -> np.float32:
    """Merge the scores that reach `floor` into one row's `best`. Returns its floor from then on."""
    k, size = len(best), 0
    if k >= RUN and len(scores) >= 8 * k and best[k - 1] == VACANT:
        floor = max(floor, _first_floor(pool, scores, k))
    floor = max(floor, _score(best[k - 1]))
    for c in range(k):
        pool[c] = best[c]
        size += best[c] != VACANT
    for start in range(0, len(scores), RUN):
        bits = 0
        if start + RUN <= len(scores):
            bits = _reaching(scores, start, floor)
        else:
            for c in range(len(scores) - start):
                bits |= int(scores[u(start + c)] >= floor) << c
        while bits:
            place = u(start + trailing_zeros(bits))
            pool[u(size)] = _key(scores[place], items[place])
            size, bits = size + 1, bits & (bits - 1)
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


@helper
def _reached(left: Rows, row: int, right: Rows, found: Ints) -> int:
    """List the columns that a row of left @ right touches, with repeats. -1 if reading all is quicker."""
    (starts, sources, _), (offsets, columns, _) = left, right
    count = 0
    for s in range(starts[row], starts[row + 1]):
        count += offsets[sources[s] + 1] - offsets[sources[s]]
        if 6 * count > len(found):
            return -1
    count = 0
    for s in range(starts[row], starts[row + 1]):
        start, size = offsets[sources[s]], offsets[sources[s] + 1] - offsets[sources[s]]
        for e in range(size):
            found[u(count + e)] = columns[u(start + e)]
        count += size
    return count


@helper
def _add_row(sums: Floats, left: Rows, row: int, right: Rows) -> None:
    """Add one row of left @ right to `sums`."""
    (starts, sources, weights), (offsets, columns, values) = left, right
    last = starts[row + 1] - 1
    for s in range(starts[row], last + 1):
        soon, later = sources[u(min(s + AHEAD, last))], sources[u(min(s + 2 * AHEAD, last))]
        fetch(offsets, later)
        for e in range(offsets[soon] & -LINE, min(offsets[soon + 1], offsets[soon] + 8 * LINE), LINE):
            fetch(columns, e)
            fetch(values, e)
        weight = weights[s]
        for e in range(u(offsets[sources[s]]), u(offsets[sources[s] + 1])):
            sums[np.uint32(columns[e])] += weight * values[e]


@kernel
def among_products(
    best: Longs, left: Rows, right: Rows, free: Bools, offsets: Longs, barred: Ints, scale: Scale
) -> None:
    """The positive entries of left @ right, over `row_norm · column_norm + shrink` if there are norms."""
    (row_norms, column_norms, shrink), width = scale, len(free)
    pool, touched = np.empty(2 * best.shape[1] + RUN, np.int64), np.empty(width, np.int32)
    sums, scores, norms = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.float32),
    )
    every, blank = np.empty(width, np.int32), False  # a few short rows clear only the sums that they touch
    for row in range(len(best)):
        count = _reached(left, row, right, touched)
        if not blank and (count < 0 or len(best) > 8):
            blank = True
            for c in range(width):
                sums[c], every[c] = 0, c
        for c in range(0 if blank else count):
            sums[u(touched[c])] = 0
        _add_row(sums, left, row, right)
        for e in range(u(offsets[row]), u(offsets[row + 1])):
            sums[u(barred[e])] = 0
        if count < 0:
            items, by_item, count = every, column_norms, width
            for c in range(width):
                scores[c], sums[c] = sums[c] * np.float32(free[c]), 0
        else:
            items, by_item = touched, norms
            for c in range(count):
                item = u(touched[c])
                scores[c], sums[item] = sums[item] if free[item] else NEVER, 0  # a repeat finds nothing left
            for c in range(count if len(row_norms) else 0):  # three times slower within the loop above
                norms[c] = column_norms[u(touched[c])]
        if len(row_norms):
            norm = row_norms[row]
            for c in range(count):
                scores[c] /= norm * by_item[c] + shrink
        _improve(best[row], pool, scores[:count], items, TINY)


@fast_kernel
def _add_moments(sums: Floats, left: Rows, row: int, right: Rows) -> None:
    """Add 1, xy, x² and y² to `sums` wherever the row has an x and a column of `right` has a y."""
    (starts, sources, xs), (offsets, columns, ys) = left, right
    for s in range(starts[row], starts[row + 1]):
        x = xs[s]
        for e in range(u(offsets[sources[s]]), u(offsets[sources[s] + 1])):
            at, y = u(4) * np.uint32(columns[e]), ys[e]
            sums[at] += np.float32(1)
            sums[at + u(1)] += x * y
            sums[at + u(2)] += x * x
            sums[at + u(3)] += y * y


@kernel
def among_cosines(best: Longs, left: Rows, right: Rows, sizes: Longs, scale: Scale) -> None:
    """The cosines of rows of `left` with columns of `right`, times n / (n + shrink) for n shared entries.

    Without norms only the shared entries count, and there must be two. A column of size n is left out.
    """
    (row_norms, column_norms, shrink), width = scale, len(sizes)
    pool, items = np.empty(2 * best.shape[1] + RUN, np.int64), np.empty(width, np.int32)
    sums, scores = np.empty(4 * width, np.float32), np.empty(width, np.float32)
    least = 1 if len(row_norms) else 2
    for row in range(len(best)):
        count = _reached(left, row, right, items)
        if count < 0:
            count = width
            for c in range(width):
                items[c] = c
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
