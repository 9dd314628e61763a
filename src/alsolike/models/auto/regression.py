"""EASE for any size of catalogue, solved in overlapping blocks and kept sparse.

Related items form a block, which also takes in the items most related to it from outside. Each block is a
dense EASE of its own, and gives the rows of B for its members. A small catalogue is one exact block. In a
vast or thinly sold one, the items with the fewest users get the first term of the solution,
B[i, j] ≈ G[i, j] / G[j, j] with G = XᵀX + λ.
"""

from collections.abc import Iterator

import numpy as np

from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import run
from alsolike.kernels.jit import Doubles, Ints, Longs
from alsolike.models import ease
from alsolike.models.factors import best_of
from alsolike.models.protocol import Allowed
from alsolike.models.weights import top_products

ONE_BLOCK = 4_500
MEMBERS = 1_000
GUESTS = 1_500
SOLVED = 50_000  # items, at most
FEW = 8  # users of an item


def regress(by_item: Sparse, penalty: Doubles, related: Sparse, k: int, room: int = 1) -> Sparse:
    """The k weights of largest size in each row of B, from Xᵀ. `related` is any item-to-item affinity.

    `room` multiplies the guests of a block, which makes it nearer to exact and slower.
    """
    items = len(by_item)

    def block(members: Ints) -> Sparse:
        pull = related.take(members).column_sums()
        pull[members] = 0
        pulled = np.flatnonzero(pull)
        guests = pulled[np.argsort(-pull[pulled], kind="stable")[: room * GUESTS]]
        inside = np.append(members, guests.astype(np.int32))
        weights = ease.solve(by_item.take(inside), penalty[inside]).head(len(members))
        anything = Allowed(np.ones(len(inside), bool), Sparse.empty(len(members), len(inside)))
        best = best_of(np.abs(weights), anything, k)
        return Sparse(best.offsets, inside[best.columns], weights[best.rows, best.columns], items)

    used = np.flatnonzero(by_item.lengths).astype(np.int32)
    if not len(used):
        return Sparse.empty(items, items)
    solved, rest = _worth_solving(used, by_item.lengths[used])
    blocks = [solved] if len(solved) <= ONE_BLOCK else list(_clusters(related, solved))
    parts = run(block, blocks)
    if len(rest):
        norms = np.ones(len(rest)), by_item.with_values(by_item.values**2).row_sums() + penalty
        near = top_products(by_item.take(rest), by_item.transposed(), k // 2 + 1, norms=norms)
        parts.append(near.where(near.columns != rest.repeat(near.lengths)))
    row = np.full(items, -1, np.int32)
    row[np.concatenate([*blocks, rest])] = np.arange(len(used))
    rows = Sparse.stack(parts).take(row)
    return rows.where(np.abs(rows.values) > 1e-6)


def _worth_solving(items: Ints, users: Longs) -> tuple[Ints, Ints]:
    """Those to solve, and the rest. Solving costs the same for any item, and tells little of a rare one."""
    thin = len(items) > ONE_BLOCK and users.mean() < FEW
    count = np.clip(np.count_nonzero(users >= FEW), MEMBERS, SOLVED) if thin else SOLVED
    busiest = items[np.argsort(-users, kind="stable")]
    return np.sort(busiest[:count]), np.sort(busiest[count:])


def _clusters(related: Sparse, items: Ints) -> Iterator[Ints]:
    """Halve again and again, along the direction in which noise on the graph is slowest to even out."""
    matrix = related.head(20).to_scipy()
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
