"""What a history says about candidate items, seen through four memories at once."""

import numpy as np

from alsolike.kernels.jit import Doubles, Floats, Ints, Longs, fast_kernel

Rows = tuple[Longs, Ints, Floats]

# How a history is remembered: all of it; fading slowly; fading with each step; its last step alone.
MEMORIES = ("ever", "lately", "just now", "last")
# What a row has done with an item itself.
HABITS = ("occasions", "age", "first age", "steps back", "quantity", "strongest")
M, H = len(MEMORIES), len(HABITS)


@fast_kernel
def remember(
    offsets: Longs,
    item: Ints,
    time: Doubles,
    step: Ints,
    counted: Floats,
    quantity: Floats,
    now: Doubles,
    half_life: float,
    most: int,
    items: int,
) -> tuple[Longs, Ints, Floats, Floats, Floats, Floats]:
    """The `most` items that each row last liked (offsets, item, memories, habits); its mass and steps."""
    size = min(len(item), most * len(now))
    starts, kept = np.zeros(len(offsets), np.int64), np.empty(size, np.int32)
    memories, habits = np.zeros((size, M), np.float32), np.zeros((size, H), np.float32)
    seen_at, steps = np.empty(size, np.int32), np.zeros(len(now), np.float32)
    mass = np.zeros((len(now), M), np.float32)
    slot = np.empty(items, np.int64)  # a sparse set: an entry counts only if `kept` points back at it
    end = 0
    for row in range(len(now)):
        start, back, at, latest, slow, fast = end, -1, -1, np.nan, 1.0, 1.0
        for e in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            if counted[e] <= 0:
                continue
            if step[e] != at:
                at, back = step[e], back + 1
                latest = time[e] if back == 0 else latest
                halvings = (latest - time[e]) / half_life
                slow = 0.5 ** (back / 40 + halvings if halvings >= 0 else back / 6)
                fast = 0.6**back
            p = slot[item[e]]
            age = now[row] - time[e] if now[row] - time[e] > 0 else 0
            if not (start <= p < end and kept[p] == item[e]):
                if end - start == most:
                    continue
                p = slot[item[e]] = end
                kept[p], seen_at[p], habits[p, 1], habits[p, 3] = item[e], -1, age, back
                end += 1
            memories[p, 0] += counted[e]
            memories[p, 1] += counted[e] * slow
            memories[p, 2] += counted[e] * fast
            memories[p, 3] += counted[e] * (back == 0)
            habits[p, 0] += seen_at[p] != back
            habits[p, 2], seen_at[p] = age, back
            habits[p, 4] += quantity[e]
            habits[p, 5] = max(habits[p, 5], counted[e])
        for p in range(start, end):
            for m in range(M):
                if memories[p, m] > 1:  # repeats count for less and less
                    memories[p, m] = np.log2(1 + memories[p, m])
                mass[row, m] += memories[p, m]
        starts[row + 1], steps[row] = end, back + 1
    return starts, kept[:end], memories[:end], habits[:end], mass, steps


@fast_kernel
def follow(
    history: Rows, mass: Floats, links: Rows, offsets: Longs, candidates: Ints, out: Floats, at: int
) -> None:
    """From column `at` of `out`: Σ memories[item] · links[item, candidate] / √mass, then the largest term."""
    starts, item, memories = history
    link_offsets, targets, weights = links
    place = np.zeros(len(link_offsets), np.int32)  # 1 + where an item is among this row's candidates
    for row in range(len(starts) - 1):
        for c in range(offsets[row], offsets[row + 1]):
            place[candidates[c]] = c + 1
        for p in range(starts[row], starts[row + 1]):
            first, stop = link_offsets[item[p]], link_offsets[item[p] + 1]
            for f, target in enumerate(targets[first:stop]):
                c = place[np.uint32(target)] - 1
                if c >= 0:
                    weight, sums = weights[first + f], out[c, at:]
                    for m in range(M):
                        sums[m] += weight * memories[p, m]
                    sums[M] = max(sums[M], weight * memories[p, 1])
        for c in range(offsets[row], offsets[row + 1]):
            found = place[candidates[c]] - 1  # the same candidate may be asked about twice
            for m in range(M + 1):
                out[c, at + m] = out[found, at + m] / (np.sqrt(mass[row, m] + 1e-6) if m < M else 1)
        for c in range(offsets[row], offsets[row + 1]):
            place[candidates[c]] = 0


@fast_kernel
def resemble(
    history: Rows, vectors: Rows, width: int, offsets: Longs, candidates: Ints, out: Floats, at: int
) -> None:
    """From column `at` of `out`: the cosine between a candidate's vector and Σ memories[item] · vectors[item]."""
    starts, item, memories = history
    vector_offsets, terms, values = vectors
    profile, square = np.zeros((width, M), np.float32), np.empty(M, np.float32)
    for row in range(len(starts) - 1):
        square[:] = 1e-12
        for p in range(starts[row], starts[row + 1]):
            for f in range(vector_offsets[item[p]], vector_offsets[item[p] + 1]):
                for m in range(M):
                    more = values[f] * memories[p, m]
                    square[m] += more * (2 * profile[terms[f], m] + more)
                    profile[terms[f], m] += more
        for m in range(M):
            square[m] = 1 / np.sqrt(square[m])
        for c in range(offsets[row], offsets[row + 1]):
            for f in range(vector_offsets[candidates[c]], vector_offsets[candidates[c] + 1]):
                for m in range(M):
                    out[c, at + m] += values[f] * profile[terms[f], m] * square[m]
        for p in range(starts[row], starts[row + 1]):
            for f in range(vector_offsets[item[p]], vector_offsets[item[p] + 1]):
                for m in range(M):
                    profile[terms[f], m] = 0


@fast_kernel
def align(history: Rows, vectors: Floats, offsets: Longs, candidates: Ints, out: Floats, at: int) -> None:
    """`resemble` for dense vectors."""
    starts, item, memories = history
    profile = np.empty(vectors.shape[1], np.float32)
    for row in range(len(starts) - 1):
        for m in range(M):
            profile[:] = 0
            for p in range(starts[row], starts[row + 1]):
                vector, weight = vectors[item[p]], memories[p, m]
                for j in range(len(profile)):
                    profile[j] += weight * vector[j]
            square = np.float32(1e-12)
            for j in range(len(profile)):
                square += profile[j] * profile[j]
            for c in range(offsets[row], offsets[row + 1]):
                vector, dot = vectors[candidates[c]], np.float32(0)
                for j in range(len(profile)):
                    dot += profile[j] * vector[j]
                out[c, at + m] = dot / np.sqrt(square)


@fast_kernel
def locate(starts: Longs, item: Ints, offsets: Longs, candidates: Ints, items: int) -> Longs:
    """For each candidate, the first entry of its row in (starts, item) that holds it, or -1."""
    found, slot = np.empty(len(candidates), np.int64), np.empty(items, np.int64)
    for row in range(len(starts) - 1):
        for p in range(starts[row + 1] - 1, starts[row] - 1, -1):
            slot[item[p]] = p
        for c in range(offsets[row], offsets[row + 1]):
            p = slot[candidates[c]]
            found[c] = p if starts[row] <= p < starts[row + 1] and item[p] == candidates[c] else -1
    return found
