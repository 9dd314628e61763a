"""Inverting XᵀX + λI in half the memory of its square.

The lower triangle is kept as panels: each has `ROWS` rows, and the columns up to its last row's diagonal.
"""

from collections.abc import Callable
from ctypes import CFUNCTYPE, byref, c_float, c_int, c_void_p
from functools import cache, partial

import numpy as np
from numba.extending import get_cython_function_address
from numpy.typing import NDArray

from alsolike.kernels import bordering
from alsolike.kernels.executor import run
from alsolike.kernels.jit import Floats, Ints, Longs, Rows, fast_kernel, u
from alsolike.kernels.vectors import fetch
from alsolike.progress import track

ROWS = 256
AHEAD = 6  # users who are fetched from memory before they are needed
Shorts = NDArray[np.int16]


def add_gram(panels: list[Floats], by_item: Rows, by_user: Rows) -> None:
    """Add XᵀX to any of its panels, from X both ways. `by_user` must have ascending columns."""
    run(partial(_gram_panel, by_item, by_user), panels[::-1])


def invert(panels: list[Floats], least: float = 0) -> None:
    """In place, into minus the inverse, by sweeping out one block of columns after another.

    Nearly all the work is matrix products, a panel to a thread, so the thread count changes no digit. Told
    that no eigenvalue is below `least`, it may leave each panel alone until its turn: see `bordering.py`.
    """
    from scipy.linalg import inv

    late = bordering.pays(panels, least)
    for number, pivot in enumerate(track(panels, "Solving", len(panels))):
        live = panels[: number + 1] if late else panels
        if late and number:
            bordering.catch_up(pivot, panels[:number])
        inverse = inv(pivot[:, _rows(pivot)], check_finite=False, assume_a="pos", lower=True)
        swept = np.empty((live[-1].shape[1], len(pivot)), np.float32)
        run(partial(_gather, swept, pivot), live)
        run(partial(_sweep, swept, pivot, inverse), live[::-1])


def _gather(swept: Floats, pivot: Floats, panel: Floats) -> None:
    """Copy a panel's rows of the block of columns that has its turn."""
    swept[_rows(panel)] = _crossing(pivot, panel)


def _sweep(swept: Floats, pivot: Floats, inverse: Floats, panel: Floats) -> None:
    if panel is pivot:
        factor = -inverse
    else:
        factor = np.ascontiguousarray(swept[_rows(panel)] @ inverse)
        _subtract_product(panel, factor, swept)
    _crossing(pivot, panel)[:] = factor


def _rows(panel: Floats) -> slice:
    return slice(panel.shape[1] - len(panel), panel.shape[1])


def _crossing(pivot: Floats, panel: Floats) -> Floats:
    """Where a panel's rows meet the pivot's columns. Above the diagonal, that is its mirror image."""
    return panel[:, _rows(pivot)] if panel.shape[1] > pivot.shape[1] else pivot[:, _rows(panel)].T


def _subtract_product(out: Floats, left: Floats, right: Floats) -> None:
    """out −= left · rightᵀ for C-ordered arrays. NumPy would need a temporary, and SciPy holds the GIL."""
    columns, rows, depth = (byref(c_int(size)) for size in (*out.shape[::-1], left.shape[1]))
    a, b, c = (array.ctypes.data for array in (right, left, out))
    minus, plus = byref(c_float(-1)), byref(c_float(1))
    _sgemm()(b"T", b"N", columns, rows, depth, minus, a, depth, b, depth, plus, c, columns)


@cache
def _sgemm() -> Callable[..., None]:
    return CFUNCTYPE(None, *[c_void_p] * 13)(get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))


def correlations(panels: list[Floats]) -> tuple[Shorts, float, Floats]:
    """Use up the panels of a symmetric M, for the square S, its unit and d: M = unit · d Sd off the diagonal.

    Scaled by d = √|diagonal|, entries lie within ±1, and sixteen bits hold them to a part in 65,000.
    """
    d = np.sqrt(np.abs(np.concatenate([panel[:, -len(panel) :].diagonal() for panel in panels])))
    unit = max(run(lambda panel: _normalise(panel, d), panels)) / np.iinfo(np.int16).max or 1.0
    square = np.empty((len(d), len(d)), np.int16)
    while panels:  # the square takes up memory only as the panels give it back
        panel = panels.pop()
        _round_into(square, panel, unit)
    _mirror(square)
    return square, unit, d


@fast_kernel
def combine_rows(offsets: Longs, columns: Ints, values: Floats, matrix: Floats | Shorts) -> Floats:
    """Sparse rows times a dense matrix."""
    out = np.zeros((len(offsets) - 1, matrix.shape[1]), np.float32)
    for row in range(len(out)):
        total = out[row]
        for e in range(offsets[row], offsets[row + 1]):
            source, value = matrix[columns[e]], values[e]
            for j in range(len(total)):
                total[j] += value * np.float32(source[j])
    return out


@fast_kernel
def _gram_panel(by_item: Rows, by_user: Rows, panel: Floats) -> None:
    item_offsets, users, item_values = by_item
    user_offsets, items, user_values = by_user
    last = len(users) - 1
    for r in range(len(panel)):
        row, i = panel[r], panel.shape[1] - len(panel) + r
        for e in range(item_offsets[i], item_offsets[i + 1]):
            fetch(user_offsets, users[u(min(e + 2 * AHEAD, last))])
            soon = user_offsets[u(users[u(min(e + AHEAD, last))])]
            fetch(items, soon)
            fetch(user_values, soon)
            value, f = item_values[e], u(user_offsets[users[e]])
            while True:  # ends at item i itself, which this user has
                j = np.uint32(items[f])
                row[j] += value * user_values[f]
                if j == i:
                    break
                f += u(1)


@fast_kernel
def _normalise(panel: Floats, d: Floats) -> float:
    """Divide by d on both sides, clear the diagonal, and give the largest size left."""
    largest = np.float32(0)
    for r in range(len(panel)):
        row, i = panel[r], panel.shape[1] - len(panel) + r
        row[i] = 0
        for j in range(i):
            row[j] /= d[i] * d[j]
        for j in range(i):
            largest = max(largest, abs(row[j]))
    return float(largest)


@fast_kernel
def _round_into(square: Shorts, panel: Floats, unit: float) -> None:
    for r in range(len(panel)):
        i = panel.shape[1] - len(panel) + r
        for j in range(i + 1):
            square[i, j] = np.int32(np.rint(panel[r, j] * np.float32(1 / unit)))


@fast_kernel
def _mirror(square: Shorts) -> None:
    for top in range(0, len(square), 32):
        for j in range(min(top + 32, len(square))):
            for i in range(max(top, j + 1), min(top + 32, len(square))):
                square[j, i] = square[i, j]
