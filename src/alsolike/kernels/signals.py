"""What a history says about candidate items, seen through four memories at once."""

import numpy as np

from alsolike.kernels.jit import Floats, Ints, Longs, fast_kernel

Rows = tuple[Longs, Ints, Floats]

M = 4  # as in `memory.MEMORIES`

u = np.uint64  # an unsigned index is spared the test for counting from the end


@fast_kernel
def follow(history: Rows, mass: Floats, links: Rows, kinds: int, offsets: Longs, candidates: Ints) -> Floats:
    """For each kind of link: Σ memories[item] · link[item, candidate] / √mass, then the largest term.

    `links` has a row for each kind of each item.
    """
    starts, item, memories = history
    link_offsets, targets, weights = links
    out = np.zeros((len(candidates), kinds * (M + 1)), np.float32)
    place = np.zeros(len(link_offsets) // kinds, np.uint32)  # 1 + where an item is among the candidates
    hits = np.empty(len(place) + 1, np.uint64)
    for row in range(len(starts) - 1):
        if offsets[row] == offsets[row + 1]:
            continue
        for c in range(offsets[row], offsets[row + 1]):
            place[candidates[c]] = c + 1
        scale = np.empty(M, np.float32)
        for m in range(M):
            scale[m] = 1 / np.sqrt(mass[row, m] + 1e-6)
        for p in range(starts[row], starts[row + 1]):
            ever, lately = memories[p, 0] * scale[0], memories[p, 1] * scale[1]
            just_now, last = memories[p, 2] * scale[2], memories[p, 3] * scale[3]
            for kind in range(kinds):
                source, count = item[p] * kinds + kind, u(0)
                for e in range(u(link_offsets[source]), u(link_offsets[source + 1])):
                    hits[count] = e  # a branch here would be guessed wrong too often
                    count = min(count + u(place[np.uint32(targets[e])] > 0), u(len(place)))
                at = u(kind * (M + 1))
                for h in range(count):
                    weight, to = weights[hits[h]], u(place[np.uint32(targets[hits[h]])]) - u(1)
                    out[to, at] += weight * ever
                    out[to, at + u(1)] += weight * lately
                    out[to, at + u(2)] += weight * just_now
                    out[to, at + u(3)] += weight * last
                    out[to, at + u(4)] = max(out[to, at + u(4)], weight * memories[p, 1])
        for c in range(offsets[row], offsets[row + 1]):
            found = place[candidates[c]] - 1  # the same candidate may be asked about twice
            for column in range(out.shape[1] if found != c else 0):
                out[c, column] = out[found, column]
        for c in range(offsets[row], offsets[row + 1]):
            place[candidates[c]] = 0
    return out


@fast_kernel
def resemble(history: Rows, vectors: Rows, width: int, offsets: Longs, candidates: Ints) -> Floats:
    """The cosine between a candidate's unit vector and Σ memories[item] · vectors[item]."""
    out = np.zeros((len(candidates), M), np.float32)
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
                    out[c, m] += values[f] * profile[terms[f], m] * square[m]
        for p in range(starts[row], starts[row + 1]):
            for f in range(vector_offsets[item[p]], vector_offsets[item[p] + 1]):
                for m in range(M):
                    profile[terms[f], m] = 0
    return out


@fast_kernel
def align(history: Rows, vectors: Floats, targets: Floats, offsets: Longs, candidates: Ints) -> Floats:
    """`resemble` for dense vectors, with a candidate's own taken from `targets`."""
    out = np.empty((len(candidates), M), np.float32)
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
                vector, dot = targets[candidates[c]], np.float32(0)
                for j in range(len(profile)):
                    dot += profile[j] * vector[j]
                out[c, m] = dot / np.sqrt(square)
    return out


@fast_kernel
def average(starts: Longs, memories: Floats, mass: Floats, values: Floats) -> Floats:
    """For each row, the mean of its entries' `values`, weighted by how well they are remembered lately."""
    out = np.zeros((len(mass), values.shape[1]), np.float32)
    for row in range(len(out)):
        for p in range(starts[row], starts[row + 1]):
            for j in range(values.shape[1]):
                out[row, j] += values[p, j] * memories[p, 1] / (mass[row, 1] + 1e-9)
    return out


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
