"""A trained recommender: outside ids in, tables out."""

from alsolike.recommender.recommender import Recommender, load

__all__ = ["Recommender", "load"]
