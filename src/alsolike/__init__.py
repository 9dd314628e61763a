"""From a shop export to a tested "You might also like".

The names here load on first use, so that the command line starts without Numba or Polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alsolike.cluster import Cluster
    from alsolike.data.dataset import Dataset
    from alsolike.errors import InputError
    from alsolike.reading import inspect, read
    from alsolike.recommender import Recommender, load
    from alsolike.training import Evaluation, evaluate, train

__all__ = [
    "Cluster",
    "Dataset",
    "Evaluation",
    "InputError",
    "Recommender",
    "evaluate",
    "inspect",
    "load",
    "read",
    "train",
]

_HOMES = {
    "Cluster": "cluster",
    "Dataset": "data.dataset",
    "Evaluation": "training",
    "InputError": "errors",
    "Recommender": "recommender",
    "evaluate": "training",
    "inspect": "reading",
    "load": "recommender",
    "read": "reading",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'alsolike' has no attribute {name!r}")
    return getattr(import_module(f"alsolike.{_HOMES[name]}"), name)
