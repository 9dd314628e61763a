"""Dense item-by-item blocks: building them from sparse rows, inverting them, and multiplying by them."""

import numpy as np

from alsolike.kernels.jit import Floats, Ints, Longs, fast_kernel

TILE = 64


@fast_kernel
def gram_rows(
    by_item: tuple[Longs, Ints, Floats],
    by_user: tuple[Longs, Ints, Floats],
    start: int,
    stop: int,
    out: Floats,
) -> None:
    """Add rows `start` to `stop` of XᵀX to `out`, up to the diagonal. `by_user` has ascending columns."""
    item_offsets, users, item_values = by_item
    user_offsets, items, user_values = by_user
    for i in range(start, stop):
        row = out[i]
        for e in range(item_offsets[i], item_offsets[i + 1]):
            value = item_values[e]
            f = np.uint64(user_offsets[users[e]])
            while True:  # ends at item i itself, which this user has
                j = np.uint32(items[f])
                row[j] += value * user_values[f]
                if j == i:
                    break
                f += np.uint64(1)


@fast_kernel
def regression_weights(precision: Floats) -> None:
    """In place, from the lower triangle of P to B with B[i, j] = −P[i, j] / P[j, j] and a zero diagonal."""
    n = len(precision)
    scale = np.empty(n, np.float32)
    for i in range(n):
        scale[i] = -1 / precision[i, i]
        precision[i, i] = 0
    for top in range(0, n, TILE):
        for left in range(0, top + 1, TILE):
            for i in range(top, min(top + TILE, n)):
                for j in range(left, min(left + TILE, i)):
                    value = precision[i, j]
                    precision[i, j], precision[j, i] = value * scale[j], value * scale[i]


@fast_kernel
def combine_rows(offsets: Longs, columns: Ints, values: Floats, matrix: Floats) -> Floats:
    """Sparse rows times a dense matrix."""
    out = np.zeros((len(offsets) - 1, matrix.shape[1]), np.float32)
    for row in range(len(out)):
        total = out[row]
        for e in range(offsets[row], offsets[row + 1]):
            source, value = matrix[columns[e]], values[e]
            for j in range(len(total)):
                total[j] += value * source[j]
    return out
