"""`alsolike experiment`."""

import json

import polars as pl
import pytest
from shops import SIMULATED

from alsolike.cli import main


@pytest.fixture
def command(tmp_path):
    """A tenth of arm 0 buys, and three tenths of arm 1."""
    rows = [f"{n};{n % 2};{str(n // 2 % 10 < 1 + n % 2 * 2).upper()};1,5;x" for n in range(1000)]
    (tmp_path / "users.csv").write_text("\n".join(["id;group;bought;spend;note", *rows]))
    table = ["--table", str(tmp_path / "users.csv")]
    return ["experiment", "report", *table, "--arm", "group", "--control", "0", "--metric", "bought"]


def test_a_table_is_judged_for_people_and_for_programs(command, capsys, tmp_path):
    assert main([*command, "--guardrail", "spend"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("1 beats 0.")
    assert "1.5000" in text
    assert main([*command, "--fixed-horizon", "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert row["arm"] == "1"
    assert [row["difference"], row["low"], row["high"]] == pytest.approx([0.2, 0.1519, 0.2481], abs=1e-4)
    assert main([*command, "-o", str(tmp_path / "out.csv")]) == 0
    assert pl.read_csv(tmp_path / "out.csv")["low"][0] < row["low"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--metric", "sales"], "no column 'sales'"),
        (["--metric", "note"], "not a number for 1,000"),
        (["--control", "A"], "The arms are: 0, 1"),
        (["--arm", "id"], "right column"),
        (["--split", "0=9"], "no weight"),
        (["--split", "0=most"], "--split takes"),
        (["--covariate", "bought"], "different column"),
    ],
)
def test_mistakes_are_named(command, more, message, capsys):
    assert main([*command, *more]) == 2
    assert message in capsys.readouterr().err


def test_a_plan_takes_its_arms_from_the_config(tmp_path, capsys):
    SIMULATED.events(3_000).write_csv(tmp_path / "events.csv")
    config = '[experiments.x]\nmetric = "revenue"\narms = { new = {}, control = { weight = 9 } }'
    (tmp_path / "a.toml").write_text(config)
    command = [
        "experiment",
        "plan",
        str(tmp_path / "events.csv"),
        "--config",
        str(tmp_path / "a.toml"),
        "--json",
    ]
    needs = []
    for more in (["--metric", "revenue"], ["--experiment", "x"]):
        assert main([*command, *more]) == 0
        needs.append(json.loads(capsys.readouterr().out)[0]["users"])
    assert needs[1] / needs[0] == pytest.approx((1 / 0.9 + 1 / 0.1) / 4, rel=1e-3)
