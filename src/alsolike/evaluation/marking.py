"""A recommender's lists and ratings, held against the answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.feedback import Kind
from alsolike.data.sparse import Sparse
from alsolike.evaluation import metrics
from alsolike.evaluation.exams import Exam, Examiner
from alsolike.kernels.jit import Bools, Doubles, Ints
from alsolike.recommender import Recommender
from alsolike.recommender.verdict import Verdict

SAMPLED_LISTS = 2_000  # for diversity, which costs the most to measure


@dataclass(frozen=True)
class Paper:
    """One model's lists for one exam."""

    model: str
    exam: Exam
    lists: Sparse
    k: int

    @classmethod
    def of(cls, name: str, recommender: Recommender, exam: Exam, k: int) -> "Paper":
        """Today's stock says nothing of the held-out period, so it is ignored."""
        return cls(name, exam, recommender.rank(exam.query, k, in_stock=False).items, k)

    def take(self, rows: Ints) -> "Paper":
        return Paper(self.model, self.exam.take(rows), self.lists.take(rows), self.k)

    @cached_property
    def hits(self) -> Bools:
        return self.exam.hits(self.lists)

    @cached_property
    def accuracy(self) -> dict[str, Doubles]:
        return metrics.accuracy(self.lists, self.hits, self.exam.answers.lengths, self.k)

    @property
    def ndcg(self) -> float:
        return mean(self.accuracy["ndcg"]) or 0.0

    def against(self, baseline: "Paper", method: str) -> Verdict:
        low, high = metrics.paired_interval(self.accuracy["ndcg"], baseline.accuracy["ndcg"])
        return Verdict(
            self.model, baseline.model, self.k, len(self.exam), self.ndcg, baseline.ndcg, low, high, method
        )

    def summary(self, past: Dataset) -> dict[str, float | None]:
        """Every measure of the lists. `past` is what the model learnt from."""
        ndcg, likes, offered = self.accuracy["ndcg"], past.tastes.likes, past.catalog.offered
        cold = self.exam.query.histories.lengths == 0
        new = new_items(past, self.exam.answers.width)
        vectors = past.features.matrix if past.features.columns else likes.transposed()
        sample = np.unique(np.linspace(0, len(ndcg) - 1, min(len(ndcg), SAMPLED_LISTS), dtype=np.int32))
        wanted = np.count_nonzero(new[self.exam.answers.columns])
        return {name: mean(values) for name, values in self.accuracy.items()} | {
            "ndcg_known_users": mean(ndcg[~cold]),
            "ndcg_new_users": mean(ndcg[cold]),
            "recall_new_items": float(new[self.lists.columns[self.hits]].sum() / wanted) if wanted else None,
            "coverage": metrics.coverage(self.lists, offered),
            "novelty": metrics.novelty(self.lists, likes),
            "concentration": metrics.concentration(self.lists, offered),
            "diversity": metrics.diversity(self.lists.take(sample), vectors),
        }


def new_items(past: Dataset, width: int) -> Bools:
    """By product, whether it had no event before the cut."""
    return np.logical_not(np.bincount(past.histories.item, minlength=width))


def rating_errors(recommender: Recommender, examiner: Examiner) -> dict[str, float | None]:
    """RMSE and MAE over every held-out rating, those of new users and items included."""
    rated = examiner.future.where(examiner.future.kind == Kind.RATING)
    query = examiner.query(np.arange(len(rated), dtype=np.int32))
    item = np.where(rated.item < query.items, rated.item, np.int32(-1))
    errors = recommender.rate(query, rated.rows, item, rated.time)[0].astype(np.float64) - rated.value
    squared = mean(errors**2)
    return {"rmse": squared and squared**0.5, "mae": mean(np.abs(errors))}


def mean(values: Doubles) -> float | None:
    return float(values.mean()) if len(values) else None
