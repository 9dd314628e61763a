"""Measures of lists, as small functions of arrays."""

from functools import partial

import numpy as np

from alsolike.data.shards import Shards
from alsolike.data.sparse import Sparse
from alsolike.kernels.executor import spans
from alsolike.kernels.jit import Bools, Doubles, Longs


def accuracy(lists: Sparse, hits: Bools, relevant: Longs, k: int) -> dict[str, Doubles]:
    """Per list. A short list is judged as if it had `k` places, and a perfect one as far as `k` allows."""
    grid = np.zeros((len(lists), k))
    grid[lists.rows, lists.places] = hits
    ranks = np.arange(1, k + 1)
    discount, possible, found = 1 / np.log2(ranks + 1), np.minimum(relevant, k), grid.sum(axis=1)
    return {
        "ndcg": grid @ discount / discount.cumsum()[possible - 1],
        "precision": found / k,
        "recall": found / relevant,
        "map": (grid * grid.cumsum(axis=1) / ranks).sum(axis=1) / possible,
        "hit_rate": np.minimum(found, 1),
    }


def coverage(shown: Longs, offered: Bools) -> float:
    """The share of the products on sale that some list shows. `shown` counts each product's lists."""
    return float(np.count_nonzero(shown) / max(offered.sum(), 1))


def concentration(shown: Longs, offered: Bools) -> float:
    """The Gini coefficient of exposure: 0 if all products are shown equally, near 1 if only a few are."""
    shown = np.sort(shown[offered])
    size = len(shown)
    return float((2 * np.arange(1, size + 1) - size - 1) @ shown / max(size * shown.sum(), 1))


def novelty(shown: Longs, likes: Longs, users: int) -> float:
    """The mean of −log₂(the share of users who like an item), in bits."""
    return float(-np.log2((likes + 1) / (users + 1)) @ shown / max(shown.sum(), 1))


def diversity(lists: Sparse, vectors: Shards[Sparse]) -> float:
    """One less the mean cosine between two items of one list. A shard has part of each item's vector."""
    lengths = np.sqrt(vectors.sum(lambda part: part.with_values(part.values**2).row_sums()))
    picks = lists.with_values(
        np.divide(1, lengths, where=lengths > 0, out=np.zeros_like(lengths))[lists.columns]
    )
    together = vectors.sum(partial(_squares, picks)) - np.count_nonzero(picks.values)
    return float(1 - together / max((lists.lengths * (lists.lengths - 1)).sum(), 1))


def _squares(picks: Sparse, vectors: Sparse) -> float:
    """Over the lists, ‖Σ v‖²: which is Σ ‖v‖² + the sum over ordered pairs."""
    matrix = vectors.to_scipy()
    sums = ((picks.span(*span).to_scipy() @ matrix).data for span in spans(len(picks), 16))
    return sum(float(np.square(part, dtype=np.float64).sum()) for part in sums)


def paired_interval(ours: Doubles, theirs: Doubles) -> tuple[float, float]:
    """Student's 95% interval for the mean difference between scores on the same lists."""
    from scipy.special import stdtrit

    gaps = ours - theirs
    if len(gaps) < 2:
        return -1.0, 1.0
    margin = stdtrit(len(gaps) - 1, 0.975) * gaps.std(ddof=1) / np.sqrt(len(gaps))
    return float(gaps.mean() - margin), float(gaps.mean() + margin)
