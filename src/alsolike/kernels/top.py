"""Choosing the best k entries of each row: highest score first, and equal scores by ascending item.

A score and its item are packed into one integer key that sorts that way. A heap holds the k best keys so
far, with the worst at its root, and most scores fail one comparison with that floor and never reach it.
"""

import numpy as np
from numpy.typing import NDArray

from alsolike.kernels.jit import Bools, Floats, Ints, Longs, kernel

Rows = tuple[Longs, Ints, Floats]
Heaps = NDArray[np.int64]

LOW = 0x7FFFFFFF
VACANT = (-0x7F800001 << 32) | LOW  # the best key that a score of -inf can have
RUN = 64  # scores that are compared with the floor at once


@kernel
def _key(score: np.float32, item: int) -> int:
    bits = np.int64(np.float32(score + np.float32(0)).view(np.int32))  # -0 + 0 is +0
    return int(((bits ^ (bits >> 63 & LOW)) << 32) | (LOW - item))


@kernel
def _score(key: int) -> np.float32:
    return np.int32((key >> 32) ^ (key >> 63 & LOW)).view(np.float32)


@kernel
def _sink(heap: Longs, size: int, key: int) -> None:
    """Put `key` in place of the root."""
    at, child = 0, 1
    while child < size:
        child += heap[min(child + 1, size - 1)] < heap[child]
        if key <= heap[child]:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = key


@kernel
def _offer(heap: Longs, score: np.float32, item: int) -> np.float32:
    """Keep the item if it is among the best so far, and return the floor."""
    key = _key(score, item)
    if key > heap[0]:
        _sink(heap, len(heap), key)
    return _score(heap[0])


@kernel
def vacant(rows: int, k: int) -> Heaps:
    heaps = np.empty((rows, k), np.int64)
    heaps[:] = VACANT
    return heaps


@kernel
def ranked(heaps: Heaps) -> Rows:
    """Empty the heaps into rows, best first."""
    offsets = np.zeros(len(heaps) + 1, np.int64)
    items, scores = np.empty(heaps.size, np.int32), np.empty(heaps.size, np.float32)
    for row in range(len(heaps)):
        heap, end = heaps[row], offsets[row]
        for size in range(len(heap) - 1, -1, -1):
            if heap[0] != VACANT:
                to = offsets[row] + size
                items[to], scores[to], end = LOW - (heap[0] & LOW), _score(heap[0]), end + 1
            _sink(heap, size, heap[size])
        offsets[row + 1] = end
    return offsets, items[: offsets[-1]], scores[: offsets[-1]]


@kernel
def offer_entries(heaps: Heaps, offsets: Longs, items: Ints, scores: Floats) -> None:
    for row in range(len(heaps)):
        heap = heaps[row]
        floor = _score(heap[0])
        for e in range(offsets[row], offsets[row + 1]):
            if scores[e] >= floor:
                floor = _offer(heap, scores[e], items[e])


@kernel
def offer_tile(heaps: Heaps, scores: Floats, items: Ints, free: Bools, offsets: Longs, barred: Ints) -> None:
    """Offer each row its scores of `items`, where they are `free` and not `barred` for it."""
    shut = np.empty(len(free), np.int32)
    for item in items:
        shut[item] = -1
    for row in range(len(heaps)):
        heap, line = heaps[row], scores[row]
        floor = _score(heap[0])
        for e in range(offsets[row], offsets[row + 1]):
            shut[barred[e]] = row
        for start in range(0, len(items), RUN):
            run, reached = line[start : start + RUN], False
            for c in range(len(run)):
                reached |= run[c] >= floor
            if reached:
                for c in range(len(run)):
                    if run[c] >= floor:
                        item = items[start + c]
                        if free[item] and shut[item] != row:
                            floor = _offer(heap, run[c], item)


@kernel
def first_free(items: Ints, scores: Floats, k: int, free: Bools, offsets: Longs, barred: Ints) -> Rows:
    """For each row, the first k of a ranking that are `free` and not `barred` for it."""
    starts = np.zeros(len(offsets), np.int64)
    size = (len(offsets) - 1) * k
    chosen, values = np.empty(size, np.int32), np.empty(size, np.float32)
    shut = np.empty(len(free), np.int32)
    for item in items:
        shut[item] = -1
    end = 0
    for row in range(len(offsets) - 1):
        for e in range(offsets[row], offsets[row + 1]):
            shut[barred[e]] = row
        for place, item in enumerate(items):
            if end == starts[row] + k:
                break
            if free[item] and shut[item] != row:
                chosen[end], values[end] = item, scores[place]
                end += 1
        starts[row + 1] = end
    return starts, chosen[:end], values[:end]


@kernel
def _add_rows(sums: Floats, sources: Ints, weights: Floats, right: Rows) -> None:
    offsets, columns, values = right
    for s, source in enumerate(sources):
        weight = weights[s]
        for e in range(np.uint64(offsets[source]), np.uint64(offsets[source + 1])):
            sums[np.uint32(columns[e])] += weight * values[e]


@kernel
def offer_products(
    heaps: Heaps,
    left: Rows,
    right: Rows,
    free: Bools,
    offsets: Longs,
    barred: Ints,
    row_norms: Floats,
    column_norms: Floats,
    shrink: np.float32,
) -> None:
    """Offer the positive entries of left @ right, over `row_norm · column_norm + shrink` if there are norms."""
    starts, columns, _ = right
    sums = np.zeros(len(free), np.float32)
    for row in range(len(heaps)):
        heap, a, b = heaps[row], left[0][row], left[0][row + 1]
        _add_rows(sums, left[1][a:b], left[2][a:b], right)
        for e in range(offsets[row], offsets[row + 1]):
            sums[barred[e]] = 0
        for source in left[1][a:b]:
            for item in columns[starts[source] : starts[source + 1]]:
                score, sums[item] = sums[item], 0
                if score > 0 and free[item]:
                    if len(row_norms):
                        score /= row_norms[row] * column_norms[item] + shrink
                    _offer(heap, score, item)


@kernel
def products_at(left: Rows, right: Rows, width: int, offsets: Longs, items: Ints) -> Floats:
    """The entries of left @ right at each row's `items`."""
    sums, found = np.empty(width, np.float32), np.empty(len(items), np.float32)
    for row in range(len(offsets) - 1):
        a, b = left[0][row], left[0][row + 1]
        for e in range(offsets[row], offsets[row + 1]):
            sums[items[e]] = 0
        _add_rows(sums, left[1][a:b], left[2][a:b], right)
        for e in range(offsets[row], offsets[row + 1]):
            found[e] = sums[items[e]]
    return found


@kernel
def dots_at(users: Floats, vectors: Floats, offsets: Longs, items: Ints) -> Floats:
    found = np.empty(len(items), np.float32)
    for row in range(len(users)):
        for e in range(offsets[row], offsets[row + 1]):
            total = np.float32(0)
            for f in range(users.shape[1]):
                total += users[row, f] * vectors[items[e], f]
            found[e] = total
    return found
