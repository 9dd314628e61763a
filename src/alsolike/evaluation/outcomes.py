"""What the users of an exam went on to do with the items of their lists."""

import numpy as np

from alsolike.data.feedback import Kind
from alsolike.data.sparse import Sparse
from alsolike.evaluation.exams import Exam
from alsolike.kernels.jit import Doubles
from alsolike.ranking.objectives import Event

NO_CLICK = [Kind.CANCEL.value, Kind.RETURN.value, Kind.DISLIKE.value]  # any other event implies one


def outcomes(exam: Exam, lists: Sparse) -> dict[Event, Doubles]:
    """For each entry: the units bought and kept, the events that imply a click, and 1 for five stars."""
    later, feedback, width = exam.later, exam.query.feedback, exam.answers.width
    kind, stands = later.kind, later.settled(feedback, width).counted > 0
    undoes = (kind == Kind.CANCEL) | (kind == Kind.RETURN)
    amounts = {
        Event.PURCHASE: later.value * ((kind == Kind.PURCHASE) * 1.0 - undoes),
        Event.CLICK: ~np.isin(kind, NO_CLICK),
        Event.FIVE_STAR: stands & (kind == Kind.RATING) & (later.value >= feedback.top_from),
    }
    return {event: later.totals(amount, lists).clip(0) for event, amount in amounts.items()}
