"""From a `Dataset` to a `Recommender`, and to a comparison of several."""

from alsolike.training.comparison import Evaluation, evaluate
from alsolike.training.fitting import MODELS, train

__all__ = ["MODELS", "Evaluation", "evaluate", "train"]
