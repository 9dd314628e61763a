"""The small files that go with a trained model, and the files that are written."""

import csv
from datetime import datetime

import polars as pl
import pytest
from reading.views import rows

from alsolike.errors import InputError
from alsolike.reading import Options, read, read_pairs, read_recent, read_users, write


def test_recent_events_may_be_none(save):
    events = read_recent(save("user,item,timestamp"), None, Options())
    assert (len(events), events.columns) == (0, ["user", "item", "event"])


def test_recent_events_guess_no_placeholder_and_take_unknown_items(save):
    catalog = read(save("user,item / u,A")).catalog.table
    path = save("user,order,item / " + " / ".join(f"0,o{order},new" for order in range(9)), "recent.csv")
    assert set(rows(read_recent(path, catalog, Options(sql="SELECT 1")), "user", "item")) == {("0", "new")}


@pytest.mark.parametrize(
    "text",
    [
        "user / b / 007 / b /  / a",
        "b / 007 / a",
        "order,Customer ID / 1,b / 2, / 3,007 / 4,a",
        "order,item / b,A / 007,A / a,A",
    ],
)
def test_users_come_once_each_in_file_order(text, save):
    assert read_users(save(text), Options()).to_list() == ["b", "007", "a"]


def test_pairs_keep_every_row_in_order(save):
    pairs = read_pairs(save("user,item,timestamp / b,A,2024-01-02 / a,007, / b,A,2024-01-02"), Options())
    assert pairs.rows() == [
        ("b", "A", datetime(2024, 1, 2)),
        ("a", "007", None),
        ("b", "A", datetime(2024, 1, 2)),
    ]


IDS = ["=1+1", "+1", "-2", "@x", "'=a", "'plain", "0042", "a,b", 'q"r', "é", '="7"']


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_what_is_written_reads_back_with_the_same_ids(suffix, tmp_path):
    table = pl.DataFrame({"user": IDS, "item": IDS, "rank": range(len(IDS))})
    write([table[:4], table[4:]], tmp_path / f"lists{suffix}")
    assert read_pairs(tmp_path / f"lists{suffix}", Options()).rows() == list(zip(IDS, IDS, strict=True))
    assert [path.name for path in tmp_path.iterdir()] == [f"lists{suffix}"]


def test_no_written_text_is_a_formula(tmp_path):
    write([pl.DataFrame({"title": IDS, "score": -1.5})], tmp_path / "lists.csv")
    lines = list(csv.reader((tmp_path / "lists.csv").read_text("utf-8").splitlines()))[1:]
    assert not any(title.startswith(("=", "+", "-", "@")) for title, _ in lines)
    assert {score for _, score in lines} == {"-1.5"}


@pytest.mark.parametrize("name", ["lists.csv", "lists.parquet"])
def test_a_failed_write_leaves_the_earlier_file(name, save, tmp_path):
    def parts():
        yield pl.DataFrame({"item": ["A"]})
        raise KeyboardInterrupt

    path = save("earlier", name)
    with pytest.raises(KeyboardInterrupt):
        write(parts(), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "earlier")]


@pytest.mark.parametrize("name", ["lists.xml", "missing/lists.csv"])
def test_an_unwritable_path_is_refused(name, tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        write([], tmp_path / name)
