"""A Parquet table that was written in parts."""

from datetime import datetime

import polars as pl
import pytest
from reading.views import rows

from alsolike.errors import InputError
from alsolike.reading import inspect, read

EVENTS = pl.DataFrame(
    {
        "user": ["007", "007", "007", None, "v", "v"],
        "order": ["1", "1", "2", "2", "3", None],
        "item": list("AABCAC"),
        "event": [*["purchase"] * 5, "view"],
        "created_at": [datetime(2024, 1, day, 9, 30) for day in (1, 1, 2, 2, 3, 4)],
    }
)


def spread(folder, names, events=EVENTS):
    """Deal the rows out in turn, so that each order's lines are in different files."""
    folder.mkdir(parents=True, exist_ok=True)
    for place, name in enumerate(names):
        events.gather_every(len(names), place).write_parquet(folder / f"{name}.parquet")
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ("000", "001"),
        ("part.0", "part.1"),
        ("data_0", "data_1"),
        ("part-00000-1f0c9a2e-c000.snappy", "part-00001-1f0c9a2e-c000.snappy"),
        ("events-000000000000", "events-000000000001"),
    ],
)
def test_parts_read_as_the_one_table_that_they_are(tmp_path, names):
    folder = spread(tmp_path / "events", names)
    (folder / "_SUCCESS").touch()
    assert rows(read(folder)) == rows(read(EVENTS))
    summary = inspect([folder, folder / f"{names[0]}.parquet"])
    assert [(file.name, file.form, file.rows) for file in summary.files] == [
        ("events", "Parquet, 2 parts", 6)
    ]


@pytest.mark.parametrize("keys", [["event"], ["date", "event"], ["user"]])
@pytest.mark.parametrize("repeated", [False, True])
def test_the_folders_of_a_partitioned_table_are_columns(tmp_path, keys, repeated):
    events = EVENTS.with_columns(date=pl.col("created_at").dt.date())
    for values, part in events.group_by(keys):
        names = (
            f"{key}={value or '__HIVE_DEFAULT_PARTITION__'}" for key, value in zip(keys, values, strict=True)
        )
        dropped = {"date"} | (set() if repeated else set(keys))
        spread(tmp_path.joinpath(*names), ["any"], part.drop(dropped))
    assert rows(read(tmp_path)) == rows(read(EVENTS))


@pytest.mark.parametrize("names", [("orders-0524", "orders-0624"), ("data-2024-05", "data-2024-06")])
def test_exports_that_overlap_are_not_parts(tmp_path, names):
    for name in names:
        spread(tmp_path, [name])
    assert rows(read(tmp_path)) == rows(read(EVENTS))


def test_each_table_in_a_folder_keeps_its_name(tmp_path):
    pairs = pl.DataFrame({"user": ["u", "v"], "item": ["A", "B"]})
    for name in ("views", "orders"):
        spread(tmp_path, [f"{name}-000", f"{name}-001"], pairs)
    assert inspect(tmp_path).kinds == {"view": 2, "purchase": 2}


def test_a_damaged_part_is_named(tmp_path):
    last = spread(tmp_path, ["000", "001"]) / "001.parquet"
    last.write_bytes(last.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"001\.parquet is not valid Parquet"):
        read(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ("taken=2024-05-01/orders", "taken=2024-05-02/orders"),
        ("dt=2024-05-01/part-0", "dt=2024-05-02/part-0"),
        ("orders-last-180-days", "orders-last-365-days"),
        ("part-0", "part-0 (1)"),
        ("orders_001", "orders_002"),
        ("data_1714557600", "data_1714644000"),
    ],
)
def test_snapshots_count_once(tmp_path, names):
    for name, events in zip(names, (EVENTS[:4], EVENTS), strict=True):
        spread((tmp_path / name).parent, [name.rpartition("/")[2]], events)
    assert rows(read(tmp_path)) == rows(read(EVENTS))


def test_a_table_cut_by_day_is_read_as_one(tmp_path):
    EVENTS.with_columns(dt=pl.col("created_at").dt.date()).write_parquet(tmp_path / "t", partition_by="dt")
    assert [(file.form, file.rows) for file in inspect(tmp_path / "t").files] == [("Parquet, 4 parts", 6)]


def test_a_folder_overrules_neither_a_files_name_nor_its_columns(tmp_path):
    pairs = pl.DataFrame({"customer": ["u", "v"], "item": ["A", "B"]})
    for name in ("views", "orders"):
        spread(tmp_path / "user=etl", [name], pairs)
    assert inspect(tmp_path).kinds == {"view": 2, "purchase": 2}
    assert read(tmp_path).users.names.to_list() == ["u", "v"]


def test_a_product_list_in_parts_is_not_also_read_as_events(tmp_path):
    spread(tmp_path, ["orders"])
    products = spread(
        tmp_path / "products", ["part-0"], pl.DataFrame({"item": list("ABC"), "order": list("789")})
    )
    assert len(read(tmp_path, items=products).events) == len(EVENTS)
