"""What a history says about candidate items, seen through four memories at once."""

import numpy as np

from alsolike.kernels.jit import Floats, Ints, Longs, Rows, fast_kernel, helper, u

M = 4  # as in `memory.MEMORIES`
SLOTS = 128  # in a hash table, for each entry


@helper
def _table_size(entries: int, items: int) -> int:
    """A power of two, with few collisions or none."""
    size = 1
    while size < min(SLOTS * entries, items):
        size *= 2
    return size


@fast_kernel
def follow(history: Rows, mass: Floats, links: Rows, kinds: int, offsets: Longs, candidates: Ints) -> Floats:
    """For each kind of link: Σ memories[item] · link[item, candidate] / √mass, then the largest term.

    `links` has a row for each kind of each item.
    """
    starts, item, memories = history
    link_offsets, targets, weights = links
    out, scale = np.zeros((len(candidates), kinds * (M + 1)), np.float32), np.empty(M, np.float32)
    # A hash table of a row's candidates, chained and counted from 1. No work grows with the catalogue.
    size = _table_size(len(candidates) // max(len(mass), 1) + 1, len(link_offsets) // kinds)
    newest, earlier = np.zeros(size, np.uint32), np.empty(len(candidates), np.uint32)
    longest, mask = 0, np.uint32(size - 1)
    for p in range(len(item)):
        longest = max(longest, link_offsets[(item[p] + 1) * kinds] - link_offsets[item[p] * kinds])
    hits = np.empty(longest, np.uint64)
    for row in range(len(starts) - 1):
        if offsets[row] == offsets[row + 1]:
            continue
        for c in range(offsets[row], offsets[row + 1]):
            earlier[c], newest[u(candidates[c] & mask)] = newest[u(candidates[c] & mask)], c + 1
        for m in range(M):
            scale[m] = 1 / np.sqrt(mass[row, m] + 1e-6)
        for p in range(starts[row], starts[row + 1]):
            ever, lately = memories[p, 0] * scale[0], memories[p, 1] * scale[1]
            just_now, last = memories[p, 2] * scale[2], memories[p, 3] * scale[3]
            unscaled = memories[p, 1]
            for kind in range(kinds):
                source, at = item[p] * kinds + kind, u(kind * (M + 1))
                count = u(0)
                for e in range(u(link_offsets[source]), u(link_offsets[source + 1])):
                    hits[count] = e  # a branch here would be guessed wrong too often
                    count += u(newest[u(targets[e] & mask)] > 0)
                for h in range(count):
                    target, weight = targets[hits[h]], weights[hits[h]]
                    entry = newest[u(target & mask)]
                    while entry:
                        to = u(entry) - u(1)
                        entry = earlier[to]
                        if candidates[to] == target:
                            out[to, at] += weight * ever
                            out[to, at + u(1)] += weight * lately
                            out[to, at + u(2)] += weight * just_now
                            out[to, at + u(3)] += weight * last
                            out[to, at + u(4)] = max(out[to, at + u(4)], weight * unscaled)
        for c in range(offsets[row], offsets[row + 1]):
            newest[u(candidates[c] & mask)] = 0
    return out


@helper
def _forget(profile: Floats, vectors: Rows, items: Ints) -> None:
    """Zero the terms of some items."""
    offsets, terms, _ = vectors
    for i in range(len(items)):
        for f in range(u(offsets[items[i]]), u(offsets[items[i] + 1])):
            for m in range(M):
                profile[u(terms[f]), m] = 0


@fast_kernel
def resemble(history: Rows, vectors: Rows, width: int, offsets: Longs, candidates: Ints) -> Floats:
    """The cosine between a candidate's unit vector and Σ memories[item] · vectors[item]."""
    out = np.empty((len(candidates), M), np.float32)
    starts, item, memories = history
    vector_offsets, terms, values = vectors
    profile, square = np.empty((width, M), np.float32), np.empty(M, np.float32)
    if width * len(vector_offsets) < 8 * len(terms) * (len(item) + len(candidates)):
        profile.fill(0)
    else:  # it is quicker to clear only the terms that will be read
        _forget(profile, vectors, item)
        _forget(profile, vectors, candidates)
    for row in range(len(starts) - 1):
        for m in range(M):
            square[m] = 1e-12
        for p in range(starts[row], starts[row + 1]):
            for f in range(vector_offsets[item[p]], vector_offsets[item[p] + 1]):
                for m in range(M):
                    more = values[f] * memories[p, m]
                    square[m] += more * (2 * profile[terms[f], m] + more)
                    profile[terms[f], m] += more
        for m in range(M):
            square[m] = 1 / np.sqrt(square[m])
        for c in range(offsets[row], offsets[row + 1]):
            ever = lately = just_now = last = np.float32(0)
            for f in range(u(vector_offsets[candidates[c]]), u(vector_offsets[candidates[c] + 1])):
                term, value = u(terms[f]), values[f]
                ever, lately = ever + value * profile[term, 0], lately + value * profile[term, 1]
                just_now, last = just_now + value * profile[term, 2], last + value * profile[term, 3]
            out[c, 0], out[c, 1] = ever * square[0], lately * square[1]
            out[c, 2], out[c, 3] = just_now * square[2], last * square[3]
        _forget(profile, vectors, item[starts[row] : starts[row + 1]])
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
