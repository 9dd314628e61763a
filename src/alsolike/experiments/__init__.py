"""A/B tests: who sees what, how many visitors it takes, and what the result is. Tables in, tables out.

Serving, with `experiments` the `[experiments.NAME]` tables of alsolike.toml:

    if name := running(experiments, placement, time.time()):
        arm = arm_of(name, experiments[name], user_or_visitor)  # None for those who take no part

Judging (`outcomes` lists the columns that it reads):

    users = outcomes(exposures, events, links, until=experiment.end)  # a row per user
    result = analyse(experiment, users, time.time(), shown)           # a `Report`
    result.verdict, result.table, result.guardrails, result.arms, result.notes

`report` judges any table with a row per user, and `plan` sizes a test from the shop's history.
"""

from alsolike.experiments.assignment import arm_of, running
from alsolike.experiments.definition import Arm, Experiment, check_apart
from alsolike.experiments.measuring import outcomes
from alsolike.experiments.planning import Plan, plan
from alsolike.experiments.reporting import Report, analyse, report

__all__ = [
    "Arm",
    "Experiment",
    "Plan",
    "Report",
    "analyse",
    "arm_of",
    "check_apart",
    "outcomes",
    "plan",
    "report",
    "running",
]
