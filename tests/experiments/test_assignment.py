"""Definitions in the config, and who goes where."""

from collections import Counter
from datetime import UTC, datetime

import pytest
from scipy.stats import chi2_contingency, chisquare

from alsolike.config import read_config
from alsolike.errors import InputError
from alsolike.experiments import Arm, Experiment, arm_of, running

ARMS = {"control": Arm(2), "new": Arm(), "off": Arm(show="nothing")}
USERS = [f"u{number}" for number in range(10_000)]
# Worked out with `printf 'home-test\0ana' | sha256sum`: the draw that admits a user, and their arm.
# If these fail, a release would move the users of running experiments.
VECTORS = {
    "ana": (0.8821, "control"),
    "bo": (0.4643, "control"),
    "17850": (0.0053, "off"),
    "007": (0.4875, "control"),
    "a/b": (0.9544, "control"),
    "zoë": (0.5074, "new"),
    "visitor-1": (0.8938, "off"),
    "visitor-2": (0.0789, "new"),
}
TOML = """
[placements.home]
[experiments.first]
placement = "home"
start = 2025-03-01
end = 2025-04-01T02:00:00+02:00
arms.control = {}
arms.new = { weight = 3, rules = { diversity = 0.5 } }
"""


@pytest.mark.parametrize("user", VECTORS)
def test_the_committed_vectors_hold(user):
    draw, arm = VECTORS[user]
    assert arm_of("home-test", Experiment(ARMS, traffic=draw), user) is None
    assert arm_of("home-test", Experiment(ARMS, traffic=draw + 1e-4), user) == arm


def test_widening_traffic_or_reordering_arms_moves_nobody():
    small, wide = Experiment(ARMS, traffic=0.2), Experiment(dict(reversed(ARMS.items())), traffic=0.5)
    before, after = ([arm_of("test", each, user) for user in USERS] for each in (small, wide))
    assert all(old in (None, new) for old, new in zip(before, after, strict=True))
    counts = Counter(after)
    assert chisquare([counts[arm] for arm in (None, *ARMS)], [5000, 2500, 1250, 1250]).pvalue > 0.01


def test_two_experiments_split_users_independently():
    experiment = Experiment(ARMS)
    pairs = Counter((arm_of("one", experiment, user), arm_of("two", experiment, user)) for user in USERS)
    assert chi2_contingency([[pairs[one, two] for one in ARMS] for two in ARMS]).pvalue > 0.01


def test_an_experiment_holds_on_its_placement_from_start_to_end(tmp_path):
    (tmp_path / "a.toml").write_text(TOML)
    experiments = read_config(tmp_path / "a.toml").experiments
    start, end = (datetime(2025, month, 1, tzinfo=UTC).timestamp() for month in (3, 4))
    assert running(experiments, "home", start) == "first"
    outside = [("home", start - 1), ("home", end), (None, start)]
    assert [running(experiments, *request) for request in outside] == [None] * 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("arms.control", "arms.old", "No arm is called 'control'"),
        ("arms.control = {}", "", "at least two arms"),
        ("weight = 3", "weight = 0", "weight"),
        ("weight = 3", 'show = "nothing"', "no model or rules"),
        ("diversity", "variety", "variety"),
        ('"home"', '"cart"', "no placement 'cart'"),
        ("start = 2025-03-01", "start = 2025-05-01", "after its start"),
        ("start = 2025-03-01", 'start = "March"', "takes a date"),
        ("start = 2025-03-01", "traffic = 20", "traffic"),
        ("end = ", "fixed_horizon = true #", "needs an end"),
        ("[placements.home]", TOML.replace("first", "second"), "share a placement"),
    ],
)
def test_mistakes_in_a_definition_are_named(old, new, message, tmp_path):
    (tmp_path / "a.toml").write_text(TOML.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_config(tmp_path / "a.toml")
