"""EASE for any size of catalogue, solved in overlapping blocks and kept sparse.

Related items form a block, which also takes in the items most related to it from outside. Each block is a
dense EASE of its own, and gives the rows of B for its members. A small catalogue is one exact block.
"""

from collections.abc import Iterator

import numpy as np

from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import run
from alsolike.kernels.jit import Doubles, Ints
from alsolike.models import ease
from alsolike.models.factors import best_of
from alsolike.models.protocol import Allowed

ONE_BLOCK = 4_500
MEMBERS = 1_000
GUESTS = 1_500


def regress(by_item: Sparse, penalty: Doubles, related: Sparse, k: int, room: int = 1) -> Sparse:
    """The k weights of largest size in each row of B, from Xᵀ. `related` is any item-to-item affinity.

    `room` multiplies the guests of a block, which makes it nearer to exact and slower.
    """
    items = len(by_item)

    def block(members: Ints) -> Sparse:
        pull = related.take(members).column_sums()
        pull[members] = 0
        guests = np.argsort(-pull, kind="stable")[: min(room * GUESTS, np.count_nonzero(pull))]
        inside = np.append(members, guests.astype(np.int32))
        weights = ease.solve(by_item.take(inside), penalty[inside]).head(len(members))
        anything = Allowed(np.ones(len(inside), bool), Sparse.empty(len(members), len(inside)))
        best = best_of(np.abs(weights), anything, k)
        return Sparse(best.offsets, inside[best.columns], weights[best.rows, best.columns], items)

    used = np.flatnonzero(by_item.lengths).astype(np.int32)
    if not len(used):
        return Sparse.empty(items, items)
    blocks = [used] if len(used) <= ONE_BLOCK else list(_clusters(related, used))
    row = np.full(items, -1, np.int32)
    row[np.concatenate(blocks)] = np.arange(len(used))
    rows = Sparse.stack(run(block, blocks)).take(row)
    return rows.where(np.abs(rows.values) > 1e-6)


def _clusters(related: Sparse, items: Ints) -> Iterator[Ints]:
    """Halve again and again, along the direction in which noise on the graph is slowest to even out."""
    matrix = related.where(related.places < 20).to_scipy()
    pending = [(items, (matrix + matrix.T).tocsr()[items][:, items])]
    while pending:
        items, graph = pending.pop()
        if len(items) <= MEMBERS:
            yield items
            continue
        degree = graph.sum(axis=1) + 1e-9
        level: Doubles = np.random.default_rng(0).standard_normal(len(items))
        for _ in range(60):
            level = (level + np.asarray(graph @ level) / degree) / 2
            level -= level @ degree / degree.sum()
            level /= np.abs(level).max() + 1e-30
        parts = -(-len(items) // MEMBERS)
        for half in np.split(np.argsort(level, kind="stable"), [len(items) * (parts // 2) // parts]):
            pending.append((items[half], graph[half][:, half]))
