"""Boiling a history down to the items that it liked, each remembered in four ways."""

import numpy as np

from alsolike.kernels.jit import Doubles, Floats, Ints, Longs, fast_kernel, helper

# All of the history; fading slowly; fading with each step; its last step alone.
MEMORIES = ("ever", "lately", "just now", "last")
# What a row has done with an item itself. All but the first two are logs: the ages in hundredths of the
# training period, and the wait since the last occasion and the usual gap between occasions in seconds.
HABITS = ("occasions", "share", "age", "first age", "steps back", "quantity", "wait", "gap")
# What the row is like: how much it remembers, its length, its newest and oldest ages, and its repeats.
OUTLINE = (*MEMORIES, "steps", "idle", "tenure", "repeats")
M, H, OUTLINED = len(MEMORIES), len(HABITS), len(OUTLINE)
OCCASIONS, SHARE, AGE, FIRST_AGE, BACK, QUANTITY, WAIT, GAP = range(H)
STEPS, IDLE, TENURE, REPEATS = range(M, OUTLINED)


@fast_kernel
def remember(
    offsets: Longs,
    item: Ints,
    time: Doubles,
    step: Ints,
    counted: Floats,
    quantity: Floats,
    now: Doubles,
    span: float,
    most: int,
    items: int,
) -> tuple[Longs, Ints, Floats, Floats, Floats, Floats]:
    """The `most` items that each row last liked (offsets, item, memories, habits); its mass and outline."""
    size = min(len(item), most * len(now))
    starts, kept = np.zeros(len(offsets), np.int64), np.empty(size, np.int32)
    memories, habits = np.zeros((size, M), np.float32), np.zeros((size, H), np.float32)
    mass, outline = np.zeros((len(now), M), np.float32), np.zeros((len(now), OUTLINED), np.float32)
    slot = np.empty(items, np.int64)  # a sparse set: an entry counts only if `kept` points back at it
    seen_at, end = np.empty(size, np.int32), 0
    for row in range(len(now)):
        start, back, at, latest, slow, fast = end, -1, -1, np.nan, 1.0, 1.0
        for e in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            if counted[e] <= 0:
                continue
            if step[e] != at:
                at, back = step[e], back + 1
                latest = time[e] if back == 0 else latest
                halvings = 8 * (latest - time[e]) / span
                slow = 0.5 ** (back / 40 + halvings if halvings >= 0 else back / 6)
                fast = 0.6**back
            p = slot[item[e]]
            age = now[row] - time[e] if now[row] - time[e] > 0 else 0
            if not (start <= p < end and kept[p] == item[e]):
                if end - start == most:
                    continue
                p = slot[item[e]] = end
                kept[p], seen_at[p], habits[p, AGE], habits[p, BACK] = item[e], -1, age, back
                end += 1
            memories[p, 0] += counted[e]
            memories[p, 1] += counted[e] * slow
            memories[p, 2] += counted[e] * fast
            memories[p, 3] += counted[e] * (back == 0)
            habits[p, OCCASIONS] += seen_at[p] != back
            habits[p, FIRST_AGE], seen_at[p] = age, back
            habits[p, QUANTITY] += quantity[e]
        for p in range(start, end):
            _temper(memories[p], habits[p], back + 1, 100 / span if span > 0 else 0.0)
            for m in range(M):
                mass[row, m] += memories[p, m]
            outline[row, REPEATS] += (habits[p, OCCASIONS] > 1) / (end - start + 1)
        for m in range(M):
            outline[row, m] = np.log1p(mass[row, m])
        outline[row, STEPS] = np.log(back + 2)
        if end > start:
            outline[row, IDLE], outline[row, TENURE] = habits[start, AGE], habits[end - 1, FIRST_AGE]
        starts[row + 1] = end
    return starts, kept[:end], memories[:end], habits[:end], mass, outline


@helper
def _temper(memories: Floats, habits: Floats, steps: int, pace: float) -> None:
    """From one entry's plain sums and seconds. Repeats count for less and less; ages are times `pace`."""
    for m in range(M):
        if memories[m] > 1:
            memories[m] = np.log2(1 + memories[m])
    one, occasions, age, first_age = np.float32(1), habits[OCCASIONS], habits[AGE], habits[FIRST_AGE]
    habits[SHARE] = occasions / (steps + 1)
    habits[AGE] = np.log(np.float32(1 + age * pace))
    habits[FIRST_AGE] = np.log(np.float32(1 + first_age * pace))
    habits[BACK] = np.log(one + habits[BACK])
    habits[QUANTITY] = np.log(one + habits[QUANTITY] / occasions)
    habits[WAIT] = np.log(np.float32(60) + age)
    if occasions > 1:
        habits[GAP] = np.log(np.float32(60 + max(first_age - age, 0) / (occasions - 1)))
