"""Putting a fitted model together with all else that a recommender needs."""

from dataclasses import replace

import msgspec
import numpy as np

from alsolike.data.dataset import Dataset
from alsolike.models import popular, top_rated
from alsolike.models.protocol import Model
from alsolike.ranking.exploration import Exposure
from alsolike.ranking.objectives import Objectives
from alsolike.ranking.rules import Rules
from alsolike.recommender import Recommender
from alsolike.recommender.customers import Customers


def assemble(name: str, model: Model, data: Dataset, rules: Rules) -> Recommender:
    """It knows no customers yet: a recommender that is only tested needs none."""
    bestsellers = popular.fit(data, popular.Params())
    averages = top_rated.fit(data, top_rated.Params()) if data.rated else None
    return Recommender(
        name=name,
        model=model,
        bestsellers=bestsellers,
        averages=averages,
        catalog=data.catalog,
        features=data.features,
        customers=Customers.nobody(),
        feedback=data.feedback,
        exposure=Exposure.of(data),
        objectives=Objectives.of(data),
        now=data.period[1],
        rules=rules,
    )


def baselines(past: Dataset, rules: Rules) -> dict[str, Recommender]:
    """All-time and recent bestsellers. Choosing between them on the exam itself favours the baseline."""
    recent = assemble("popular", popular.fit(past, popular.Params()), past, rules)
    recent = replace(recent, rules=msgspec.structs.replace(rules, objective="relevance"))
    all_time = replace(recent, model=popular.fit(past, popular.Params(np.inf)))
    return {"all-time bestsellers": all_time, "recent bestsellers": recent}
