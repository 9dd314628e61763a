"""Training a model by name."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

import msgspec

from alsolike.data.dataset import Dataset
from alsolike.errors import InputError, checked
from alsolike.evaluation import splits
from alsolike.evaluation.exams import Exams
from alsolike.kernels.executor import limit_threads
from alsolike.ranking.objectives import Objectives
from alsolike.ranking.rules import Rules
from alsolike.recommender import Recommender
from alsolike.recommender.customers import Customers
from alsolike.training import auto
from alsolike.training.assembly import assemble
from alsolike.training.calibration import LISTS, calibrated

MODELS = ("auto", "popular", "top-rated", "item-knn", "user-knn", "mf", "als", "ease", "content", "linear")


def train(
    data: Dataset,
    model: str = "auto",
    params: Mapping[str, Any] | None = None,
    *,
    threads: int | None = None,
    **rules: Any,
) -> Recommender:
    """Fit `model` on all of `data`. Other keywords, such as `repeats`, become its default `Rules`."""
    with limit_threads(threads):
        recommender = fit(data, model, params or {}, checked(Rules, rules))
        return replace(recommender, customers=Customers.of(data))


def fit(
    data: Dataset, model: str, params: Mapping[str, Any], rules: Rules, calibrate: bool = False
) -> Recommender:
    """`auto` calibrates itself. Any other model must be fitted twice for that, so it is only when needed."""
    if not isinstance(data, Dataset):
        raise InputError("Read the events first: alsolike.train(alsolike.read(events)).")
    if model not in MODELS:
        raise InputError(f"There is no model {model!r}. Choose from: {', '.join(MODELS)}.")
    if rules.objective != "relevance":
        Objectives.of(data).check(rules.objective, data.catalog)
        calibrate = True
    plain = msgspec.structs.replace(rules, objective="relevance")
    recommender = _fit(data, model, params, plain)
    if calibrate and model != "auto" and recommender.objectives.supported(data.catalog):
        with suppress(InputError):  # too few events to hold any out: the lists will say so
            split = splits.split(data)
            exam = Exams.of(split, bool(rules.repeats)).sample(LISTS)
            recommender = calibrated(recommender, _fit(split.past, model, params, plain), exam)
    return replace(recommender, rules=rules)


def _fit(data: Dataset, model: str, params: Mapping[str, Any], rules: Rules) -> Recommender:
    if model == "auto":
        return auto.fit(data, checked(auto.Params, params), rules)
    module = import_module(f"alsolike.models.{model.replace('-', '_')}")
    return assemble(model, module.fit(data, checked(module.Params, params)), data, rules)
