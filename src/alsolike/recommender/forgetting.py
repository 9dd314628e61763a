"""A recommender without some of its customers."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from alsolike.data.histories import Tastes
from alsolike.data.ids import Ids
from alsolike.data.sparse import Sparse
from alsolike.kernels.jit import Bools
from alsolike.models.user_knn import RatingUserKnn, UserKnn
from alsolike.models.weights import ItemWeights
from alsolike.recommender.recommender import Recommender


def without(recommender: Recommender, stored_ids: Iterable[str]) -> Recommender:
    """Their ids, histories and attributes go. What was summed over all users, as item factors are, stays.

    It is the same object if it knows none of them.
    """
    customers, model = recommender.customers, recommender.model
    rows = np.array(sorted({customers.ids.number(name) for name in stored_ids} - {-1}), np.int32)
    if not len(rows):
        return recommender
    if isinstance(model, UserKnn):  # the only model that keeps a row for each user
        model = _without_neighbours(
            model, customers.histories.take(rows).settled(recommender.feedback, len(model.by_item))
        )
    kept = np.delete(np.arange(len(customers.ids), dtype=np.int32), rows)
    customers = replace(
        customers,
        ids=Ids(customers.ids.names.gather(kept)),
        histories=customers.histories.take(kept),
        traits=customers.traits.take(kept),
    )
    return replace(recommender, model=model, customers=customers)


def _without_neighbours(model: UserKnn, tastes: Tastes) -> UserKnn:
    """Its rows have no names, so each history empties one row that holds the same."""
    likes = model.by_user.matrix
    rated = model.centred.transposed() if isinstance(model, RatingUserKnn) else Sparse.empty(len(likes), 0)
    gone = np.zeros(len(likes), bool)
    for row in range(len(tastes.pairs)):
        liked, ratings = tastes.likes.span(row, row + 1), tastes.ratings.span(row, row + 1)
        same = _within(likes, liked) & (likes.lengths == len(liked.columns)) & _within(rated, ratings) & ~gone
        if same.any():
            gap = np.abs(likes.row_sums() - liked.row_sums())
            gone[np.lexsort((gap, -rated.lengths, ~same))[0]] = True
    likes = likes.where(~gone[likes.rows])
    model = replace(model, by_user=ItemWeights(likes), by_item=likes.transposed())
    if not isinstance(model, RatingUserKnn):
        return model
    stays = ~gone[model.centred.columns]
    return replace(model, centred=model.centred.where(stays), residuals=model.residuals[stays])


def _within(rows: Sparse, one: Sparse) -> Bools:
    """By row, whether `one` has all of its columns."""
    inside: Bools = rows.where(~np.isin(rows.columns, one.columns)).lengths == 0
    return inside
