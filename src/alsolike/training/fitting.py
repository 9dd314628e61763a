"""Training a model by name."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from alsolike.data.dataset import Dataset
from alsolike.errors import InputError, checked
from alsolike.kernels.executor import limit_threads
from alsolike.ranking.rules import Rules
from alsolike.recommender import Recommender
from alsolike.training import auto
from alsolike.training.assembly import assemble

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
        return fit(data, model, params or {}, checked(Rules, rules))


def fit(data: Dataset, model: str, params: Mapping[str, Any], rules: Rules) -> Recommender:
    if not isinstance(data, Dataset):
        raise InputError("Read the events first: alsolike.train(alsolike.read(events)).")
    if model not in MODELS:
        raise InputError(f"There is no model {model!r}. Choose from: {', '.join(MODELS)}.")
    if model == "auto":
        return auto.fit(data, checked(auto.Params, params), rules)
    module = import_module(f"alsolike.models.{model.replace('-', '_')}")
    return assemble(model, module.fit(data, checked(module.Params, params)), data, rules)
