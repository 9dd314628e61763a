"""Numbering the values of a column, and putting each row's events in order."""

import numpy as np
from numpy.typing import NDArray

from alsolike.kernels.jit import Bytes, Doubles, Floats, Ints, Longs, kernel

Keys = tuple[Doubles, Doubles, Ints, Bytes, Floats, Ints]  # time, position, item, kind, value, basket


@kernel
def number_hashes(hashes: NDArray[np.uint64], room: int) -> tuple[Ints, Ints]:
    """Where each distinct hash first occurs, and the number of every hash, in order of appearance.

    `room` is a power of two. Gives up, with no numbers, when there are more distinct hashes than that.
    """
    mask = np.uint64(4 * room - 1)
    slots = np.zeros(4 * room, np.uint32)  # a number plus one, or 0 if free
    seen, first = np.empty(room + 1, np.uint64), np.empty(room, np.int32)
    numbers = np.empty(len(hashes), np.int32)
    count = 0
    for e in range(len(hashes)):
        at = hashes[e] & mask
        while slots[at] and seen[slots[at]] != hashes[e]:
            at = (at + np.uint64(1)) & mask
        if not slots[at]:
            if count == room:
                return first, numbers[:0]
            first[count] = e
            count += 1
            slots[at], seen[count] = count, hashes[e]
        numbers[e] = slots[at] - 1
    return first[:count], numbers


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
