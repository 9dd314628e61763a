"""Comparing the columns of a matrix whose rows lie in shards, one run of columns at a time."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from alsolike.data.shards import Shards, even_spans, located
from alsolike.data.sparse import Sparse, starts_of

Span = tuple[int, int]

RUNS = 16  # for each shard, at most


def by_runs(
    rows: Shards[Sparse], compare: Callable[[Span, Sparse], Sparse], budget: float = np.inf
) -> Sparse:
    """The results of `compare`, one below the other. It gets a run of columns, and the rows that these need.

    A column needs its rows of several entries, shortest first, while their lengths sum to at most `budget`.
    """
    if len(rows) == 1:
        return rows.each(lambda whole: compare((0, whole.width), whole))[0]
    pairs = rows.sum(lambda part: part.with_values(part.lengths[part.rows]).column_sums()).clip(max=budget)
    runs = even_spans(pairs, min(rows.needed(pairs.sum()), RUNS * len(rows)))
    by_column = rows.map(Sparse.transposed)
    needed = partial(_needed, rows.values, by_column.values, budget)
    return Sparse.stack(rows.beside(runs).each(lambda span: compare(span, needed(span))))


def _needed(shards: Sequence[Sparse], by_column: Sequence[Sparse], budget: float, span: Span) -> Sparse:
    """In the order that they have among all rows."""
    entries, sizes = [], list[int]()
    for shard, columns in zip(shards, by_column, strict=True):
        run = columns.span(*span)
        length = shard.offsets[run.columns + 1] - shard.offsets[run.columns]
        several = length > 1
        entries.append(
            (run.rows[several], length[several], run.columns[several].astype(np.int64) + sum(sizes))
        )
        sizes.append(len(shard))
    column, length, row = map(np.concatenate, zip(*entries, strict=True))
    order = np.lexsort((length, column))
    column, spent = column[order], starts_of(length[order])
    within = spent[1:] - spent[np.searchsorted(column, column)] <= budget
    chosen = located(np.unique(row[order[within]]), starts_of(sizes))
    return Sparse.stack([shard.take(some) for shard, some in zip(shards, chosen, strict=True)])
