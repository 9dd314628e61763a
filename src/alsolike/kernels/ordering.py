"""Numbering the values of a column, and putting each row's events in order.

Arrays as long as the data come from the caller: NumPy asks for huge pages, which Numba does not.
"""

import numpy as np
from numpy.typing import NDArray

from alsolike.kernels.jit import Bools, Bytes, Doubles, Floats, Ints, Longs, kernel, u

Hashes = NDArray[np.uint64]
Codes = NDArray[np.uint32]
Keys = tuple[Doubles, Doubles, Ints, Bytes, Floats, Ints]  # time, position, item, kind, value, basket


@kernel
def number_hashes(hashes: Hashes, slots: Codes, seen: Hashes, first: Codes, numbers: Codes) -> int:
    """Number hashes in order of appearance, noting where each `first` occurs. Returns how many there are.

    `slots` is a zeroed table whose size is a power of two. Returns -1 if `first` turns out too short.
    """
    mask, count = u(len(slots) - 1), 0
    for e in range(len(hashes)):
        at = hashes[e] & mask
        while slots[at] and seen[slots[at] - 1] != hashes[e]:
            at = (at + u(1)) & mask
        if not slots[at]:
            if count == len(first):
                return -1
            first[count], seen[count] = e, hashes[e]
            count += 1
            slots[at] = count
        numbers[e] = slots[at] - 1
    return count


@kernel
def present(codes: Codes, limit: int) -> Bools:
    """Which of the codes below `limit` occur."""
    found = np.zeros(limit + 1, np.bool_)
    for code in codes:
        found[min(code, limit)] = True
    return found[:limit]


@kernel
def look_up(table: Ints, codes: Codes, found: Ints) -> None:
    """The table's entry for each code. Its last entry serves every code beyond."""
    for e in range(len(codes)):
        found[e] = table[min(codes[e], len(table) - 1)]


@kernel
def sort_rows(offsets: Longs, keys: Keys) -> Longs:
    """The entry numbers that sort each row by its keys in turn, NaN first.

    A merge sort that leaves alone two runs that are already in order, as most are in a log.
    """
    time, position, item, kind, value, basket = keys

    def after(a: int, b: int) -> bool:
        if time[a] != time[b] and not (np.isnan(time[a]) and np.isnan(time[b])):
            return bool(time[a] > time[b] or np.isnan(time[b]))
        if position[a] != position[b] and not (np.isnan(position[a]) and np.isnan(position[b])):
            return bool(position[a] > position[b] or np.isnan(position[b]))
        if item[a] != item[b]:
            return bool(item[a] > item[b])
        if kind[a] != kind[b]:
            return bool(kind[a] > kind[b])
        return bool(value[a] > value[b] or (value[a] == value[b] and basket[a] > basket[b]))

    order, spare = np.empty(len(time), np.int64), np.empty(len(time), np.int64)
    for row in range(len(offsets) - 1):
        start, stop, width = offsets[row], offsets[row + 1], 1
        for e in range(start, stop):
            order[e] = e
        while width < stop - start:
            for low in range(start, stop - width, 2 * width):
                middle, high = low + width, min(low + 2 * width, stop)
                if not after(order[middle - 1], order[middle]):
                    continue
                for e in range(low, middle):
                    spare[e] = order[e]
                left, right = low, middle
                while left < middle:
                    to = left + right - middle
                    if right < high and after(spare[left], order[right]):
                        order[to] = order[right]
                        right += 1
                    else:
                        order[to] = spare[left]
                        left += 1
            width *= 2
    return order
