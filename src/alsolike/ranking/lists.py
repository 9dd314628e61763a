"""Filling lists from one source after another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Bytes, Floats, Ints
from alsolike.kernels.rows import group
from alsolike.models.protocol import Allowed

# Where an entry came from: the model, the two that top it up, the model for a stranger, or a rule.
SOURCES = ("model", "content", "popular", "profile", "pinned", "explore")
MODEL, CONTENT, POPULAR, PROFILE, PINNED, EXPLORE = range(len(SOURCES))

Offer = Callable[[Ints | None, Allowed, int], Sparse]  # the best k allowed items for some rows, or for all


@dataclass(frozen=True)
class Ranked:
    """A list of products per row. It may be short, and is never padded."""

    items: Sparse
    source: Bytes  # per entry, by `SOURCES`
    extras: Mapping[str, Floats] = field(default_factory=dict)  # further columns, per entry

    @classmethod
    def of(cls, items: Sparse, source: int) -> "Ranked":
        return cls(items, np.full(len(items.columns), source, np.uint8))

    @classmethod
    def stack(cls, parts: Sequence["Ranked"]) -> "Ranked":
        extras = {name: np.concatenate([part.extras[name] for part in parts]) for name in parts[0].extras}
        source = np.concatenate([part.source for part in parts])
        return cls(Sparse.stack([part.items for part in parts]), source, extras)

    def beside(self, other: "Ranked", rows: Ints | None = None) -> "Ranked":
        """Each row followed by that of `other`, whose rows stand for `rows` if they are given."""
        ours, theirs = self.items, other.items
        offsets, order = group(
            np.append(ours.rows, theirs.rows if rows is None else rows[theirs.rows]), len(ours)
        )
        columns, values = np.append(ours.columns, theirs.columns), np.append(ours.values, theirs.values)
        items = Sparse(offsets, columns[order], values[order], ours.width)
        return Ranked(items, np.append(self.source, other.source)[order])

    def head(self, n: int) -> "Ranked":
        keep = self.items.places < n
        extras = {name: values[keep] for name, values in self.extras.items()}
        return Ranked(self.items.where(keep), self.source[keep], extras)

    def row(self, row: int) -> "Ranked":
        entries = slice(*self.items.offsets[row : row + 2])
        extras = {name: values[entries] for name, values in self.extras.items()}
        return Ranked(self.items.span(row, row + 1), self.source[entries], extras)


def fill(offers: Mapping[int, Offer], allowed: Allowed, n: int, rows: Ints | None = None) -> Ranked:
    """Take `n` items from the first offer, and top up short lists from the others under the same rules.

    `allowed` has a row for each of `rows`, which are all the rows unless given.
    """
    (label, first), *others = offers.items()
    ranked = Ranked.of(first(rows, allowed, n), label)
    for label, offer in others:
        if len(ranked.source) == n * len(ranked.items):
            break
        short = np.flatnonzero(ranked.items.lengths < n).astype(np.int32)
        so_far = ranked.items.take(short)
        more = offer(short if rows is None else rows[short], allowed.take(short).without(so_far), n)
        more = _below(so_far, more.head(n - so_far.lengths))
        ranked = ranked.beside(Ranked.of(more, label), short)
    return ranked


def _below(head: Sparse, tail: Sparse) -> Sparse:
    """Lower each row of `tail` as needed, so that scores keep falling down a list."""
    both = np.flatnonzero((head.lengths > 0) & (tail.lengths > 0))
    drop = np.zeros(len(tail), np.float32)
    drop[both] = np.maximum(
        tail.values[tail.offsets[both]] - head.values[head.offsets[both + 1] - 1] + 0.001, 0
    )
    return tail.with_values(tail.values - drop[tail.rows])
