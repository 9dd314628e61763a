"""Measure the machine's limits, and how near the main kernels come to them. Prints a Markdown table.

All inputs are random, every thread works, and each figure is the best of three runs.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from trial import print_header, print_row

from alsolike.data.sparse import Sparse
from alsolike.kernels import als, sgd, triangle
from alsolike.kernels.executor import run, serial_blas, spans, thread_count
from alsolike.kernels.jit import fast_kernel, u
from alsolike.kernels.vectors import blank, lanes, load, prefetch, store
from alsolike.models.factors import ItemFactors
from alsolike.models.protocol import Allowed
from alsolike.models.weights import top_products

FACTORS, ROW = 64, 256  # floats in a row, and its bytes
ITEMS, USERS = 20_000, 2_000_000  # rows: 5 MB, which the cache holds, and 512 MB, which it does not
ENTRIES = 4_000_000  # for each thread
THREADS = range(thread_count())

random = np.random.default_rng(0)


class Rate(NamedTuple):
    name: str
    billions: float  # a second
    unit: str


def rate(name: str, amount: float, unit: str, work: Callable[[Any], Any], prepare: Callable[[], Any]) -> Rate:
    times = []
    for _ in range(3):  # the first may compile
        given, start = prepare(), time.perf_counter()
        work(given)
        times.append(time.perf_counter() - start)
    return Rate(name, amount / min(times) / 1e9, unit)


def on_each_thread(name: str, amount: float, unit: str, work: Callable[[int], Any]) -> Rate:
    return rate(name, amount * len(THREADS), unit, lambda threads: run(work, threads), lambda: THREADS)


def vectors(rows: int, size: int = FACTORS) -> np.ndarray:
    table = blank(rows, size)
    random.random(dtype=np.float32, out=table)
    table -= 0.5
    return table


def picks(limit: int, count: int = ENTRIES) -> np.ndarray:
    return random.integers(0, limit, count, np.int32)


def matrix(rows: int, length: int, width: int) -> Sparse:
    size = rows * length
    return Sparse(np.arange(0, size + 1, length), picks(width, size), np.ones(size, np.float32), width)


@fast_kernel
def multiply_and_add(table, times, lanes):
    x = load(table, 0, lanes)
    for _ in range(times):
        x = x * x + 0.125
    store(table, 0, x)


@fast_kernel
def add_rows(table, rows, total, lanes):
    x = load(total, 0, lanes)
    for e in range(len(rows)):
        prefetch(table, rows[u(min(e + 8, len(rows) - 1))], lanes)
        x += load(table, rows[e], lanes)
    store(total, 0, x)


@fast_kernel
def scatter(sums, columns, values, times):
    for _ in range(times):
        for e in range(len(columns)):
            sums[u(columns[e])] += values[e]


def multiplying() -> Rate:
    def work(_: int) -> None:
        multiply_and_add(table := blank(1, 96), 10**8, lanes(table))

    return on_each_thread("multiply-adds in registers", 2 * 96 * 10**8, "GFLOP/s", work)


def blas() -> Rate:
    left, right = vectors(2560, 2560), vectors(2560, 2560)
    return on_each_thread("BLAS matrix product", 2 * 2560**3, "GFLOP/s", lambda _: left @ right)


def reading(name: str, table: np.ndarray, order: np.ndarray) -> Rate:
    shares = np.array_split(order.astype(np.int32), len(THREADS))

    def work(thread: int) -> None:
        add_rows(table, shares[thread], blank(1, FACTORS), lanes(table))

    return on_each_thread(name, len(shares[0]) * ROW, "GB/s", work)


def scattering() -> Rate:
    columns, values = matrix(1, 20_000, ITEMS).arrays[1:]

    def work(_: int) -> None:
        scatter(np.zeros(ITEMS, np.float32), columns, values, 5_000)

    return on_each_thread(f"adds scattered over {ITEMS:,} sums", 10**8, "G/s", work)


def als_step(name: str, fixed: np.ndarray, per_entry: int, unit: str) -> Rate:
    rows = [(matrix(ENTRIES // 100, 100, len(fixed)), vectors(ENTRIES // 100)) for _ in THREADS]
    diagonal = np.full(FACTORS, len(fixed) / 12, np.float32)

    def work(thread: int) -> None:
        entries, solved = rows[thread]
        als.improve(*entries.arrays, fixed, diagonal, solved, 1.0, lanes(fixed))

    return on_each_thread(name, ENTRIES * per_entry, unit, work)


def sgd_pass(users: np.ndarray) -> Rate:
    """Each step reads a user's row. Writing it back is not counted."""
    shares, ratings = np.array_split(users, len(THREADS)), np.ones(ENTRIES, np.float32)
    user, item = picks(len(shares[-1])), picks(ITEMS)
    own = [(np.empty_like(ratings), share, vectors(ITEMS)) for share in shares]

    def work(thread: int) -> None:
        sgd.step_through(user, item, ratings, *own[thread], 0, 0.01, 0.05, lanes(users))

    return on_each_thread("`mf` pass, users in memory", ENTRIES * ROW, "GB/s", work)


def top_by_factors() -> Rate:
    """The items are of one length, so that none is skipped."""
    users, items = vectors(20_000), vectors(ITEMS)
    factors = ItemFactors(items / np.linalg.norm(items, axis=1, keepdims=True))
    allowed, flops = Allowed(np.ones(ITEMS, bool), matrix(len(users), 20, ITEMS)), 2 * users.size * ITEMS
    return rate("top 10 by factors", flops, "GFLOP/s", lambda k: factors.best(users, allowed, k), lambda: 10)


def neighbours() -> Rate:
    by_user = matrix(200_000, 30, ITEMS)
    name, adds = "`item-knn` products, with the top 100", 200_000 * 30**2
    return rate(name, adds, "G/s", lambda by_item: top_products(by_item, by_user, 100), by_user.transposed)


def inverse(density: float, size: int = 6144) -> Rate:
    """Counted as the n³ operations of a dense inverse, of which a sparse matrix is spared some."""
    shapes = [(stop - start, stop) for start, stop in spans(size, triangle.ROWS)]
    panels = [(random.random(shape, np.float32) < density).astype(np.float32) for shape in shapes]
    for panel in panels:
        panel[:, -len(panel) :] = 2 * size * np.eye(len(panel))
    name = f"`ease` inverse, {size:,} items, {density:.0%} of pairs met"
    with serial_blas():
        return rate(
            name,
            size**3,
            "GFLOP/s",
            lambda copy: triangle.invert(copy, size),
            lambda: list(map(np.copy, panels)),
        )


def main() -> None:
    users = vectors(USERS)
    arithmetic, product, adds = multiplying(), blas(), scattering()
    stream = reading("reading memory in order", users, np.arange(USERS))
    rows = reading(f"reading {ROW}-byte rows at random", users, random.permutation(USERS))
    cached = reading("the same, from a table in cache", vectors(ITEMS), picks(ITEMS, 4 * ENTRIES))
    print_header(f"limit, on {len(THREADS)} threads", "rate")
    for limit in (arithmetic, product, stream, rows, cached, adds):
        print_row(limit.name, f"{limit.billions:.3g} {limit.unit}")
    print()
    print_header("kernel", "rate", "limit", "share of it")
    for kernel, limit in (
        (als_step("`als` step, other side in cache", vectors(ITEMS), 6 * FACTORS, "GFLOP/s"), arithmetic),
        (als_step("`als` step, other side in memory", users, ROW, "GB/s"), rows),
        (sgd_pass(users), rows),
        (top_by_factors(), product),
        (neighbours(), adds),
        (inverse(1), product),
        (inverse(0.1), product),
    ):
        share = kernel.billions / limit.billions
        print_row(kernel.name, f"{kernel.billions:.3g} {kernel.unit}", limit.name, f"{share:.0%}")


if __name__ == "__main__":
    main()
