"""Putting a fitted model together with all else that a recommender needs."""

import msgspec
import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.evaluation.exams import Exam
from alsolike.evaluation.marking import Paper
from alsolike.models import popular, top_rated
from alsolike.models.protocol import Model
from alsolike.ranking.exploration import Exposure
from alsolike.ranking.objectives import Objectives
from alsolike.ranking.rules import Rules
from alsolike.recommender import Recommender
from alsolike.recommender.customers import Customers


def assemble(name: str, model: Model, data: Dataset, rules: Rules) -> Recommender:
    bestsellers = popular.fit(data, popular.Params())
    averages = top_rated.fit(data, top_rated.Params()) if len(data.tastes.ratings.values) else None
    return Recommender(
        name=name,
        model=model,
        bestsellers=bestsellers,
        averages=averages,
        catalog=data.catalog,
        features=data.features,
        customers=Customers.of(data),
        feedback=data.feedback,
        exposure=Exposure.of(data),
        objectives=Objectives.of(data),
        now=data.period[1],
        rules=rules,
    )


def best_baseline(past: Dataset, rules: Rules, exam: Exam, k: int) -> Paper:
    """The better of all-time and recent bestsellers. Choosing on the exam itself favours the baseline."""
    rules = msgspec.structs.replace(rules, objective="relevance")
    half_lives = {"all-time bestsellers": np.inf, "recent bestsellers": None}
    charts = {name: popular.fit(past, popular.Params(days)) for name, days in half_lives.items()}
    papers = (
        Paper.of(name, assemble("popular", chart, past, rules), exam, k) for name, chart in charts.items()
    )
    return max(papers, key=lambda paper: paper.ndcg)
