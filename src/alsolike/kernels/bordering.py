"""Inverting a sparse matrix with less arithmetic, by adding one panel after another to the inverse so far.

Two thirds of a sweep's work keeps up to date the panels whose turn has yet to come. Left alone, such a panel
[B C] stays sparse, and catches up in one step: to [BA⁻¹  C − BA⁻¹Bᵀ], where A is all that lies above it.
"""

import numpy as np

from alsolike.kernels.executor import run
from alsolike.kernels.jit import Floats, Rows, fast_kernel, kernel, u
from alsolike.kernels.vectors import LANE, blank, load, store

DENSEST = 0.5  # the share of entries beyond which dense products are quicker
STEEPEST = 500  # for ‖a row of B‖ · ‖A⁻¹‖, since rounding errors grow with its square
WIDE = 32  # columns in a strip of A⁻¹, which fits the nearest cache
LANES = (0,) * (WIDE // LANE)


def pays(panels: list[Floats], least: float) -> bool:
    """Whether it is both quicker and safe, for a matrix with no eigenvalue below `least`."""

    def survey(panel: Floats) -> tuple[int, int, float]:
        border = panel[:, : -len(panel)]
        return border.size, int(np.count_nonzero(border != 0)), np.sqrt(np.vecdot(border, border).max())

    sizes, entries, norms = zip(*run(survey, panels), strict=True)
    return bool(sum(entries) < DENSEST * sum(sizes) and max(norms) < STEEPEST * least)


def catch_up(panel: Floats, above: list[Floats]) -> None:
    """`above` are the panels of −A⁻¹, all of one height."""
    height, size = above[-1].shape
    blocks = [panel[:, first : first + height] for first in range(0, size, height)]
    border = run(lambda number: _entries(panel, number * height, height), range(len(above)))

    def solve(number: int) -> Floats:
        """One block of BA⁻¹. Only the lower triangle of A⁻¹ is kept, so the rest is read turned."""
        sums, strips = blank(len(panel) * height // WIDE, WIDE), blank(height * height // WIDE, WIDE)
        for other, entries in enumerate(border):
            _cut_strips(above[max(number, other)], min(number, other) * height, other < number, strips)
            _subtract(sums, entries, strips)
        solved = np.hstack(np.split(sums, height // WIDE))
        explained: Floats = solved @ blocks[number].T
        blocks[number][:] = solved
        return explained

    panel[:, size:] -= sum(run(solve, range(len(above))))


@kernel
def _entries(panel: Floats, first: int, width: int) -> Rows:
    """Some columns of a panel, as sparse rows."""
    offsets, end = np.empty(len(panel) + 1, np.int64), 0
    columns, values = np.empty(len(panel) * width, np.int32), np.empty(len(panel) * width, np.float32)
    for row in range(len(panel)):
        offsets[row] = end
        for c in range(width):
            value = panel[row, u(first + c)]
            columns[u(end)], values[u(end)] = c, value
            end += value != 0
    offsets[-1] = end
    return offsets, columns, values


@kernel
def _cut_strips(panel: Floats, first: int, turned: bool, strips: Floats) -> None:
    """Copy the square that starts at column `first`, or its transpose, as strips one below the other."""
    side = len(panel)
    if turned:
        for c in range(0, side, LANE):
            for r in range(side):
                for step in range(LANE):
                    strips[u(c // WIDE * side + r), u(c % WIDE + step)] = panel[u(c + step), u(first + r)]
    else:
        for r in range(side):
            start = (r * panel.shape[1] + first) // WIDE  # as if the panel were one long strip
            for strip in range(side // WIDE):
                store(strips, strip * side + r, load(panel, start + strip, LANES))


@fast_kernel
def _subtract(sums: Floats, left: Rows, strips: Floats) -> None:
    """sums −= left · a square, both of them in strips."""
    offsets, columns, values = left
    rows = len(offsets) - 1
    count = len(sums) // rows
    for number in range(count):
        strip = strips[number * count * WIDE :]
        for row in range(rows):
            total = load(sums, number * rows + row, LANES)
            for e in range(u(offsets[row]), u(offsets[row + 1])):
                total -= values[e] * load(strip, columns[e], LANES)
            store(sums, number * rows + row, total)
