"""Runs a function over blocks of work on threads.

Blocks depend on the data and never on the thread count, so results repeat on any machine.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from alsolike.errors import InputError
from alsolike.kernels.jit import Longs
from alsolike.progress import track

Block = TypeVar("Block")
Result = TypeVar("Result")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_working = ContextVar("working", default=False)  # in a worker, whose own blocks run in turn
_guests: list[Any] = []  # an entry for each thread inside `as_worker`
_lock = Lock()

# Once glibc has seen a large array freed, it keeps smaller ones for reuse, pages and all.
# That takes a quarter off the time of a batch of lists. A larger size would keep what `ease` frees.
np.empty(4 << 20, np.uint8)


def thread_count() -> int:
    """The threads that may be used here. Polars' count respects CPU affinity and container quotas."""
    return _threads.get() or pl.thread_pool_size()


@cache
def _libraries() -> Any:
    import scipy.linalg.blas  # noqa: F401  (SciPy has a BLAS of its own, which only obeys once loaded)

    return ThreadpoolController()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Kept for the life of the process. A forked child has none of its parent's threads, and gets its own."""
    return ThreadPoolExecutor(threads, "alsolike", initializer=_working.set, initargs=(True,))


@contextmanager
def limit_threads(threads: int | None) -> Iterator[None]:
    """Hold workers and BLAS to `threads`, and restore the earlier limits afterwards."""
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    token = _threads.set(threads or thread_count())
    try:
        earlier = max((library.num_threads for library in _libraries().lib_controllers), default=1)
        with _libraries().limit(limits=threads or min(thread_count(), earlier)):
            yield
    finally:
        _threads.reset(token)


def serial_blas() -> AbstractContextManager[object]:
    """One BLAS thread for each caller, as in any worker."""
    return (
        nullcontext()
        if _working.get()
        else cast(AbstractContextManager[object], _libraries().limit(limits=1))
    )


@contextmanager
def as_worker() -> Iterator[None]:
    """For a thread of somebody else's pool, such as Dask's: blocks run in turn, on one BLAS thread.

    That limit is the whole process's, so the first thread to come sets it and the last to go lifts it.
    """
    with _lock:
        _guests.append(None if _guests else _libraries().limit(limits=1))
    token = _working.set(True)
    try:
        yield
    finally:
        _working.reset(token)
        with _lock:
            if limit := _guests.pop():
                limit.restore_original_limits()


def run(function: Callable[[Block], Result], blocks: Sequence[Block], label: str = "") -> list[Result]:
    """`function` of each block, in order. Each worker gets one BLAS thread; a `label` asks for a bar."""
    if len(blocks) <= 1 or _working.get():
        return [function(block) for block in blocks]
    with serial_blas():
        results = _pool(thread_count(), os.getpid()).map(function, blocks)
        return list(track(results, label, len(blocks)) if label else results)


def spans(rows: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(rows)` into (start, stop) blocks of `size` rows; one empty block if there are none."""
    return [(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]


def balanced_spans(offsets: Longs, entries: int) -> list[tuple[int, int]]:
    """Cut the rows of a sparse matrix into (start, stop) blocks of about `entries` entries each."""
    rows = len(offsets) - 1
    if offsets[-1] <= entries:
        return [(0, rows)]
    cuts = np.searchsorted(offsets, np.arange(entries, offsets[-1], entries))
    return list(pairwise(sorted({0, *cuts.tolist(), rows})))
