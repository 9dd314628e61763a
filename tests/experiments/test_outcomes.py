"""From exposures and events to users, and on to a report."""

from datetime import UTC, datetime

import polars as pl
import pytest

from alsolike.errors import InputError
from alsolike.experiments import Arm, Experiment, analyse, outcomes

ARMS = {"control": Arm(), "new": Arm()}


def at(day):
    return datetime(2025, 3, day, 12)


def exposed(*rows):
    return pl.DataFrame([(*row, at(day)) for *row, day in rows], ["user", "arm", "timestamp"], orient="row")


def did(*rows):
    """Rows of user, event, day, item, quantity and price. Everything costs the shop 4."""
    schema = {
        "user": str,
        "event": str,
        "timestamp": pl.Datetime,
        "item": str,
        "quantity": int,
        "price": float,
    }
    rows = [(user, event, at(day), *rest) for user, event, day, *rest in rows]
    return pl.DataFrame(rows, schema, orient="row").with_columns(cost=4)


def test_users_count_once_and_from_their_first_exposure():
    exposures = exposed(("u1", "new", 9), ("u1", "new", 2), ("u2", "new", 5))
    events = did(
        ("u1", "purchase", 3, "mug", 1, 10),
        ("u1", "purchase", 4, "mug", 2, 10),
        ("u2", "purchase", 4, "tent", 1, 90),
        ("u2", "click", 6, "mug", None, None),
        ("never exposed", "purchase", 6, "mug", 1, 10),
    )
    users = outcomes(exposures, events)
    measures = users.select("user", "conversion", "revenue", "profit", "click_through", "earlier_revenue")
    assert measures.rows() == [("u1", 1, 30, 18, 0, 0), ("u2", 0, 0, 0, 1, 90)]
    assert outcomes(exposures.reverse(), events.reverse()).equals(users)
    early = outcomes(exposures, events, until=at(4).replace(tzinfo=UTC))
    assert early.select("user", "revenue").rows() == [("u1", 10)]


def test_returns_and_cancellations_undo_only_what_was_bought_in_the_test():
    events = did(
        ("a", "purchase", 3, "mug", 4, 10),
        ("a", "return", 4, "mug", 1, None),
        ("b", "purchase", 3, "mug", 1, 10),
        ("b", "cancel", 3, "mug", 1, 10),
        ("c", "purchase", 1, "tent", 1, 90),
        ("c", "return", 4, "tent", 1, 90),
    )
    users = outcomes(exposed(*((user, "new", 2) for user in "abc")), events)
    assert users.select("conversion", "revenue", "returns").rows() == [(1, 30, 1), (0, 0, 0), (0, 0, 0)]


def test_a_guest_who_logs_in_to_another_arm_stays_in_the_first_and_is_reported():
    exposures = exposed(("guest-1", "new", 1), ("ana", "control", 2), ("bo", "control", 2))
    links = pl.DataFrame({"visitor": ["guest-1"], "user": ["ana"]})
    users = outcomes(exposures, did(("ana", "purchase", 3, "mug", 1, 10)), links)
    rows = users.select("user", "arm", "crossed", "conversion").rows()
    assert rows == [("ana", "new", True, 1), ("bo", "control", False, 0)]
    shown = pl.DataFrame(
        {"arm": ["new", "new", "control"], "item": ["mug", "tent", "mug"], "times": [3, 1, 5]}
    )
    result = analyse(Experiment(ARMS), users, 0, shown)
    assert "1 of 2 users saw more than one arm" in result.notes[-1]
    assert result.arms["concentration"].to_list() == [1, 0.625]
    assert result.guardrails["metric"].to_list() == ["revenue", "profit", "returns"]


def test_what_the_events_do_not_say_is_not_taken_for_zero(caplog):
    users = outcomes(exposed(("ana", "new", 1)), did(("17", "purchase", 3, "mug", 1, None)))
    assert "same ids" in caplog.text
    with pytest.raises(InputError, match="needs prices"):
        analyse(Experiment(ARMS, metric="revenue"), users, 0)


def test_an_experiment_that_nobody_has_seen_is_too_early():
    users = outcomes(exposed(("ana", "new", 1)).clear(), did())
    assert analyse(Experiment(ARMS), users, 0).verdict.startswith("Too early")


def test_a_fixed_horizon_gives_no_verdict_before_its_end():
    exposures = exposed(*((f"u{n}", "new" if n % 2 else "control", 1) for n in range(400)))
    users = outcomes(exposures, did(*((f"u{n}", "purchase", 2, "mug", 1, 10) for n in range(1, 200, 2))))
    experiment = Experiment(ARMS, end="2025-04-01", fixed_horizon=True)
    end = experiment.period[1]
    assert [analyse(experiment, users, now).winner for now in (end - 1, end)] == [None, "new"]


def test_a_past_that_is_gained_by_logging_in_is_no_covariate():
    """The arm may be why they logged in, and adjusting for that would take its effect away."""
    day = [datetime(2025, 1, n) for n in (1, 2, 3)]
    exposures = pl.DataFrame({"user": ["visit", "bo"], "arm": "a", "timestamp": day[1]})
    events = pl.DataFrame(
        {
            "user": ["ana", "bo", "ana"],
            "item": "mug",
            "event": "purchase",
            "timestamp": [day[0], day[0], day[2]],
        }
    )
    links = pl.DataFrame({"visitor": ["visit", "cookie"], "user": ["cookie", "ana"]})
    users = outcomes(exposures, events, links)
    assert users.select("user", "conversion", "earlier_conversion").rows() == [("ana", 1, 0), ("bo", 0, 1)]
