"""A recommender's lists and ratings, held against the answers."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.data.feedback import Kind
from alsolike.data.shards import Shards, located
from alsolike.data.sparse import Sparse
from alsolike.evaluation import metrics
from alsolike.evaluation.exams import Exam, Examiner, Exams
from alsolike.kernels.jit import Bools, Doubles, Ints, Longs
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
        ndcgs = self.accuracy["ndcg"], baseline.accuracy["ndcg"]
        return _verdict(self.model, baseline.model, self.k, *ndcgs, method)


@dataclass(frozen=True)
class Papers:
    """One model's paper, in the shards of the exam."""

    model: str
    exams: Exams
    shards: Shards[Paper]
    k: int

    @classmethod
    def of(cls, name: str, recommender: Recommender, exams: Exams, k: int) -> "Papers":
        return cls(name, exams, exams.shards.map(lambda exam: Paper.of(name, recommender, exam, k)), k)

    @cached_property
    def ndcgs(self) -> Doubles:
        return np.concatenate(self.shards.each(lambda paper: paper.accuracy["ndcg"]))

    @property
    def ndcg(self) -> float:
        return mean(self.ndcgs) or 0.0

    def against(self, baseline: "Papers", method: str) -> Verdict:
        return _verdict(self.model, baseline.model, self.k, self.ndcgs, baseline.ndcgs, method)

    def summary(self, past: Dataset) -> dict[str, float | None]:
        """Every measure of the lists. `past` is what the model learnt from."""
        sums, shown = self.shards.sum(partial(_sums, new_items(past)))
        likes = past.shards.sum(lambda shard: (shard.tastes.likes.column_counts(), len(shard.histories)))
        means = {name: float(total / count) if count else None for name, (total, count) in sums.items()}
        return means | {
            "coverage": metrics.coverage(shown, past.catalog.offered),
            "novelty": metrics.novelty(shown, *likes),
            "concentration": metrics.concentration(shown, past.catalog.offered),
            "diversity": metrics.diversity(self._some_lists(), _vectors(past)),
        }

    def _some_lists(self) -> Sparse:
        size = len(self.exams)
        rows = np.unique(np.linspace(0, size - 1, min(size, SAMPLED_LISTS), dtype=np.int32))
        chosen = self.shards.beside(located(rows, self.exams.starts))
        return Sparse.stack(self.shards.each(lambda paper, own: paper.lists.take(own), chosen))


def new_items(past: Dataset) -> Bools:
    """By product, whether it had no event before the cut. The last stands for products that it lacks."""
    return np.append(past.catalog.sold == 0, True)


def exam_counts(exams: Exams, past: Dataset) -> dict[str, int]:
    return exams.shards.sum(partial(_counts, new_items(past)))


def rating_errors(recommender: Recommender, exams: Exams) -> dict[str, float | None]:
    """RMSE and MAE over every held-out rating, those of new users and items included."""
    squared, absolute, count = exams.examiners.sum(partial(_errors, recommender))
    return {"rmse": (squared / count) ** 0.5 if count else None, "mae": absolute / count if count else None}


def _verdict(model: str, baseline: str, k: int, ours: Doubles, theirs: Doubles, method: str) -> Verdict:
    low, high = metrics.paired_interval(ours, theirs)
    return Verdict(model, baseline, k, len(ours), mean(ours) or 0.0, mean(theirs) or 0.0, low, high, method)


def _sums(new: Bools, paper: Paper) -> tuple[dict[str, tuple[float, int]], Longs]:
    """Each measure as a sum and a count, and how many lists show each product."""
    ndcg, cold = paper.accuracy["ndcg"], paper.exam.query.histories.lengths == 0
    measures = paper.accuracy | {"ndcg_known_users": ndcg[~cold], "ndcg_new_users": ndcg[cold]}
    found = new[paper.lists.columns[paper.hits]].sum(), _counts(new, paper.exam)["answers_on_new_items"]
    sums = {name: (values.sum(), len(values)) for name, values in measures.items()}
    return sums | {"recall_new_items": found}, paper.lists.column_counts()


def _counts(new: Bools, exam: Exam) -> dict[str, int]:
    cold = exam.query.histories.lengths == 0
    return {
        "lists": len(exam),
        "new_users": int(cold.sum()),
        "answers": len(exam.answers.columns),
        "answers_of_new_users": int(exam.answers.lengths[cold].sum()),
        "answers_on_new_items": int(new.take(exam.answers.columns, mode="clip").sum()),
    }


def _vectors(past: Dataset) -> Shards[Sparse]:
    """What items are compared by: their attributes, or else who likes them."""
    if past.features.columns:
        return Shards([past.features.matrix])
    return past.shards.map(lambda shard: shard.tastes.likes.transposed())


def _errors(recommender: Recommender, examiner: Examiner) -> tuple[float, float, int]:
    rated = examiner.future.where(examiner.future.kind == Kind.RATING)
    query = examiner.query(np.arange(len(rated), dtype=np.int32))
    item = np.where(rated.item < query.items, rated.item, np.int32(-1))
    errors = recommender.rate(query, rated.rows, item, rated.time)[0].astype(np.float64) - rated.value
    return float((errors**2).sum()), float(np.abs(errors).sum()), len(errors)


def mean(values: Doubles) -> float | None:
    return float(values.mean()) if len(values) else None
