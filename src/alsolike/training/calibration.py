"""Learning how often listed items are bought, clicked or given five stars, from a period unseen."""

from dataclasses import replace

import numpy as np

from alsolike.evaluation.exams import Exam
from alsolike.evaluation.outcomes import outcomes
from alsolike.ranking.calibrator import Calibrator
from alsolike.ranking.objectives import ENOUGH, GOALS, Event
from alsolike.ranking.rules import Rules
from alsolike.ranking.shaping import POOL
from alsolike.ranking.shelf import Shelf
from alsolike.recommender import Recommender

LISTS = 2_000


def calibrated(recommender: Recommender, trial: Recommender, exam: Exam) -> Recommender:
    """With calibrators from `trial`: the same kind of model, fitted on what came before `exam`."""
    wanted = {GOALS[objective][0] for objective in recommender.objectives.supported(recommender.catalog)}
    exam, rules = exam.sample(LISTS), trial.rules
    shelf = Shelf(
        trial.catalog, Rules(rules.repeats, rules.wait_days, False, rules.allow, rules.deny, rules.filter)
    )
    pool = trial.path.lists(exam.query, shelf, min(POOL, len(trial.catalog)))
    clues = trial.objectives.clues(pool, exam.query, shelf, trial.bestsellers.scores)
    happened = {event: amounts > 0 for event, amounts in outcomes(exam, pool.items).items()}
    calibrators = tuple(
        Calibrator.of(clues, happened[event])
        if event in wanted and np.bincount(happened[event], minlength=2).min() >= ENOUGH
        else None
        for event in Event
    )
    return replace(recommender, objectives=replace(recommender.objectives, calibrators=calibrators))
