"""Measures of quality that share no code with alsolike or with any peer."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits


def ndcg(lists: pl.DataFrame, test: pl.DataFrame, k: int) -> float:
    """Binary NDCG@k, averaged over all test users. One who got no list scores 0."""
    if lists.select("user", "item").is_duplicated().any():
        raise ValueError("A list holds an item twice.")
    gain = pl.when(pl.col("rank") <= k).then(1 / (pl.col("rank") + 1).log(2)).sum()
    wanted = test.select("user", "item").unique()
    found = wanted.join(lists, on=["user", "item"], how="left").group_by("user").agg(got=gain)
    perfect = wanted.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))
    both = perfect.group_by("user").agg(best=gain).join(found, on="user")
    return (both["got"] / both["best"]).mean()


def rmse(predictions: pl.DataFrame, test: pl.DataFrame) -> float:
    both = test.join(predictions, on=["user", "item"], how="left", validate="m:1", suffix="_predicted")
    errors = (both["rating"] - both["rating_predicted"]).to_numpy().astype(float)
    if not np.isfinite(errors).all():
        raise ValueError("A test pair has no finite prediction.")
    return float(np.sqrt(np.mean(errors**2)))


def als_loss(factors: pl.DataFrame, train: pl.DataFrame, alpha: float, regularization: float) -> float:
    """Σ c (p − x·y)² + λ (‖X‖² + ‖Y‖²) per training pair, where c = 1 + α p and p is 1 on those pairs.

    It takes only the item factors Y (columns `item` and `vector`) and solves every user's x exactly, so
    no library gains from keeping or not keeping its user factors. With Y whitened to Z, so that
    YᵀY + λI becomes I, a user with n items Z loses c n − c² 1ᵀZ (I + α ZᵀZ)⁻¹ Zᵀ1.
    """
    vectors = factors["vector"].to_numpy().astype(float)
    width, confidence = vectors.shape[1], 1 + alpha
    root = np.linalg.cholesky(vectors.T @ vectors + regularization * np.eye(width))
    whitened = np.linalg.solve(root, vectors.T).T.copy()
    numbered = train.join(factors.select("item").with_row_index("number"), on="item")
    if len(numbered) != len(train):
        raise ValueError("Each item needs exactly one vector.")
    histories = numbered.group_by("user").agg("number", n=pl.len())
    blocks = []  # of equally long histories
    for (n,), alike in histories.group_by("n"):
        numbers = alike["number"].list.to_array(n).to_numpy()
        blocks += np.array_split(numbers, min(numbers.size // 2048 + 1, len(numbers)))

    def explain(block: np.ndarray) -> float:
        z, n = whitened[block], block.shape[1]
        if n < width:  # the same quantity through the smaller, n by n, system
            return (1 - np.linalg.solve(np.eye(n) + alpha * (z @ z.mT), np.ones(n))).sum() / alpha
        sums = z.sum(axis=1)[..., None]
        return (sums * np.linalg.solve(np.eye(width) + alpha * (z.mT @ z), sums)).sum()

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        explained = sum(pool.map(explain, blocks))
    loss = confidence * len(train) - confidence**2 * explained + regularization * np.sum(vectors**2)
    return float(loss / len(train))
