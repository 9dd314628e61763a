"""A/B tests: who sees what, how many visitors it takes, and what the result is. Tables in, tables out.

Serving, with `experiments` the `[experiments.NAME]` tables of alsolike.toml:

    if found := assign(experiments, placement, user_or_visitor, time.time()):
        found.experiment, found.arm  # to name in the answer, and to store as an exposure
        found.settings               # an `Arm`: its `model` folder, `rules`, and what to `show`

Judging (`outcomes` lists the columns that it reads):

    users = outcomes(exposures, events, links, until=experiment.end)  # a row per user
    result = analyse(experiment, users, time.time(), shown)           # a `Report`
    result.verdict, result.table, result.guardrails, result.arms, result.notes

`report` judges any table with a row per user, and `plan` sizes a test from the shop's history.
"""

from alsolike.experiments.assignment import Assignment, arm_of, assign
from alsolike.experiments.definition import Arm, Experiment, check_apart
from alsolike.experiments.measuring import outcomes
from alsolike.experiments.planning import Plan, plan
from alsolike.experiments.reporting import Report, analyse, report

__all__ = [
    "Arm",
    "Assignment",
    "Experiment",
    "Plan",
    "Report",
    "analyse",
    "arm_of",
    "assign",
    "check_apart",
    "outcomes",
    "plan",
    "report",
]
