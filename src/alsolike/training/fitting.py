"""Training a model by name."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

import msgspec

from alsolike.cluster import Cluster, connected
from alsolike.data.dataset import Dataset
from alsolike.data.sharded import Sharded
from alsolike.errors import InputError, checked
from alsolike.evaluation import splits
from alsolike.evaluation.exams import Exams
from alsolike.kernels.executor import limit_threads
from alsolike.ranking.objectives import Objectives
from alsolike.ranking.rules import Rules
from alsolike.reading import read
from alsolike.recommender import Recommender
from alsolike.recommender.customers import Customers
from alsolike.training import auto
from alsolike.training.assembly import assemble
from alsolike.training.calibration import LISTS, calibrated

MODELS = ("auto", "popular", "top-rated", "item-knn", "user-knn", "mf", "als", "ease", "content", "linear")
SHARDED = ("popular", "top-rated", "item-knn", "als", "ease")  # whose fits are written for shards
Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def train(
    data: Dataset | Source,
    model: str = "auto",
    params: Mapping[str, Any] | None = None,
    *,
    threads: int | None = None,
    cluster: str | Cluster | None = None,
    **rules: Any,
) -> Recommender:
    """Fit `model` on all of `data`. Other keywords, such as `repeats`, become its default `Rules`.

    It runs on a cluster if `data` was read with one, or if `data` names Parquet files and `cluster` is given.
    """
    chosen = checked(Rules, rules)
    with limit_threads(threads), at_hand(data, [model], cluster) as events:
        return replace(fit(events, model, params or {}, chosen), customers=Customers.of(events))


@contextmanager
def at_hand(
    data: Dataset | Source, models: Iterable[str], cluster: str | Cluster | None
) -> Iterator[Dataset]:
    """The data, once it is clear that those models can be fitted where it lies."""
    check_models(models, cluster is not None or isinstance(data, Sharded))
    if isinstance(data, Sharded) or (isinstance(data, Dataset) and cluster is None):
        yield data
    elif cluster is None:
        raise InputError("Read the events first: alsolike.train(alsolike.read(events)).")
    elif isinstance(data, Dataset):
        raise InputError(
            "These events are in this process. Let the workers read them: read(path, cluster=...)."
        )
    else:
        with connected(cluster) as workers:
            yield read(data, cluster=workers)


def check_models(models: Iterable[str], on_cluster: bool) -> None:
    for model in models:
        if model not in MODELS:
            raise InputError(f"There is no model {model!r}. Choose from: {', '.join(MODELS)}.")
        if on_cluster and model not in SHARDED:
            raise InputError(
                f"{model} cannot be trained on a cluster. Choose one of {', '.join(SHARDED)} with --model, "
                f"or train {model} on one machine: recommend --all --cluster works with any model."
            )


def fit(
    data: Dataset, model: str, params: Mapping[str, Any], rules: Rules, calibrate: bool = False
) -> Recommender:
    """`auto` calibrates itself. Any other model must be fitted twice for that, so it is only when needed."""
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
