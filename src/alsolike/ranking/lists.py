"""Filling lists from one source after another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Bytes, Ints
from alsolike.kernels.rows import group
from alsolike.models.protocol import Allowed

Offer = Callable[[Ints | None, Allowed, int], Sparse]  # the best k allowed items for some rows, or for all


@dataclass(frozen=True)
class Ranked:
    """A list of products per row, best first. It may be short, and is never padded."""

    items: Sparse
    source: Bytes  # per entry, which of `sources` gave it
    sources: tuple[str, ...]

    @classmethod
    def stack(cls, parts: Sequence["Ranked"]) -> "Ranked":
        source = np.concatenate([part.source for part in parts])
        return cls(Sparse.stack([part.items for part in parts]), source, parts[0].sources)


def fill(offers: dict[str, Offer], allowed: Allowed, n: int) -> Ranked:
    """Take `n` items from the first offer, and top up short lists from the others under the same rules."""
    first, *others = offers.values()
    items = first(None, allowed, n)
    source = np.zeros(len(items.columns), np.uint8)
    for number, offer in enumerate(others, start=1):
        if len(items.columns) == n * len(items):
            break
        short = np.flatnonzero(items.lengths < n).astype(np.int32)
        so_far = items.take(short)
        more = offer(short, Allowed(allowed.items, allowed.barred.take(short).beside(so_far)), n)
        more = _below(so_far, more.where(more.places < (n - so_far.lengths)[more.rows]))
        offsets, order = group(np.append(items.rows, short[more.rows]), len(items))
        columns, values = np.append(items.columns, more.columns), np.append(items.values, more.values)
        items = Sparse(offsets, columns[order], values[order], items.width)
        source = np.append(source, np.full(len(more.columns), number, np.uint8))[order]
    return Ranked(items, source, tuple(offers))


def _below(head: Sparse, tail: Sparse) -> Sparse:
    """Lower each row of `tail` as needed, so that scores keep falling down a list."""
    both = np.flatnonzero((head.lengths > 0) & (tail.lengths > 0))
    drop = np.zeros(len(tail), np.float32)
    drop[both] = np.maximum(
        tail.values[tail.offsets[both]] - head.values[head.offsets[both + 1] - 1] + 0.001, 0
    )
    return tail.with_values(tail.values - drop[tail.rows])
