"""The ways in: the whole of a shop's data, and the smaller files that go with a trained model."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import polars as pl
from msgspec.structs import replace

from alsolike.cluster import Cluster, connected
from alsolike.data.dataset import Dataset
from alsolike.data.sharded import Sharded
from alsolike.data.shards import Shards, rows_in
from alsolike.errors import InputError
from alsolike.kernels.executor import run
from alsolike.progress import notice
from alsolike.reading import checks, headers, slices
from alsolike.reading.attributes import one_row_each, read_catalog, read_people
from alsolike.reading.cells import user_ids
from alsolike.reading.combining import NOBODY, combine
from alsolike.reading.database import query
from alsolike.reading.events import read_events, with_time_of_day
from alsolike.reading.exports import recognise
from alsolike.reading.kinds import weights
from alsolike.reading.matching import Matcher
from alsolike.reading.matrix import unfolded
from alsolike.reading.options import Options
from alsolike.reading.parts import Parts
from alsolike.reading.report import Report
from alsolike.reading.roles import IDENTITIES, assign, assumed_order, check_choices, require
from alsolike.reading.rows import LARGE, Rows
from alsolike.reading.sources import listed, members, tables
from alsolike.reading.summary import Summary
from alsolike.reading.table import Table


def read(
    *events: Any,
    items: Any = None,
    profiles: Any = None,
    cluster: str | Cluster | None = None,
    **options: Any,
) -> Dataset:
    """Read events, and optionally a product list and user attributes.

    Each source is a path, a folder, a Polars, pandas or Arrow table, or a list of those. The keywords are the
    fields of `Options`. What was understood is told to the `alsolike` logger. With the address of a Dask
    scheduler as `cluster`, its workers read the events, which must be Parquet, and they stay there.
    """
    with nullcontext() if cluster is None else connected(cluster) as workers:
        return _read(events, items, profiles, Options.of(options), workers)


def _read(
    events: tuple[Any, ...], items: Any, profiles: Any, options: Options, cluster: Cluster | None
) -> Dataset:
    report = Report()
    data = _dataset(events, items, profiles, options, report, cluster)
    checks.check_join(data, report, stop=True)
    checks.note_fees(data, report)
    data.period  # noqa: B018  (the histories are built here, so that reading bears their cost)
    for line in report.notices():
        notice(line)
    return data


def inspect(*events: Any, items: Any = None, profiles: Any = None, **options: Any) -> Summary:
    """What `read` understands of the same arguments."""
    report = Report()
    data = _dataset(events, items, profiles, Options.of(options), report)
    checks.check_join(data, report, stop=False)
    return Summary.of(data, report)


def _dataset(
    events: tuple[Any, ...],
    items: Any,
    profiles: Any,
    options: Options,
    report: Report,
    cluster: Cluster | None = None,
) -> Dataset:
    kind_weights = weights(options.weights)
    products = [] if items is None else _side_tables(items, options, headers.ITEMS)
    people = [] if profiles is None else _side_tables(profiles, options, headers.PROFILES)
    if cluster and options.sql:
        raise InputError("A cluster reads events from Parquet, not with --sql. Export them first.")
    others = [source for source in (items, profiles) if source is not None]
    logs = list(_event_tables(events, others, options, cluster is not None))
    check_choices(options, [*(table for table, _ in logs), *products, *people])
    catalog = _each(read_catalog, products, "item", options, report) if products else None
    if catalog is not None and not len(catalog):
        raise InputError(f"{products[0].name} lists no items. Export it again, or leave out --items.")
    matcher = None if catalog is None else Matcher(catalog)
    parts, files = slices.read_logs(logs, matcher, options, report, cluster)
    if not rows_in(parts):
        raise InputError(f"There are no events in {report.files[-1].name}. " + " ".join(report.notices()))
    attributes = _each(read_people, people, "user", options, report) if people else None
    parts = combine(parts, files, options, report, guess=True)
    if not rows_in(parts):
        raise InputError(
            "No event names an item. Check the item column, or set it with --column item=HEADER."
        )
    data = Dataset(pl.DataFrame(), catalog, attributes, kind_weights, options.keep_fees)
    data = Sharded.of(parts, data) if cluster else dataclasses.replace(data, events=parts.values[0])
    if not cluster and data.size >= LARGE:
        run(lambda part: getattr(data, part), ["users", "catalog"])  # side by side
    report.files.sort(key=lambda file: file.holds)
    checks.note_twins(data, report)
    if attributes is not None and not any(data.shards.each(_has_profiles)):
        report.note(
            "No profile belongs to a user in the events. If the ids differ: --column profiles.user=HEADER."
        )
    return data


def _has_profiles(shard: Dataset) -> bool:
    return bool((shard.users.numbers(shard.profiled[0].names) >= 0).any())


def _event_tables(
    events: tuple[Any, ...], others: list[Any], options: Options, for_cluster: bool
) -> Iterator[tuple[Table, bool]]:
    if options.sql:
        yield from ((query(options.sql, source), False) for source in _addresses(events) or [None])
        return
    events = slices.full_paths(events) if for_cluster else events
    paths = all(isinstance(source, str | os.PathLike) for source in events)  # may be the parts of one table
    found = [member for source in ([events] if paths else events) for member in members(source)]
    if not found:
        raise InputError("Give at least one file of orders, clicks or ratings, or a query with --sql.")
    taken = {file.resolve() for source in others for file, _ in listed(source) if isinstance(file, Path)}
    seen = set()
    for member, in_folder in found:
        if isinstance(file := member.files[0] if isinstance(member, Parts) else member, Path):
            if file.resolve() in seen or (in_folder and file.resolve() in taken):
                continue
            seen.add(file.resolve())
        if for_cluster:
            slices.check_parquet(member)
        yield from ((table, in_folder) for table in tables(member, options, _wanted(headers.EVENTS)))


def _addresses(events: tuple[Any, ...]) -> list[Any]:
    return [one for source in events for one in (source if isinstance(source, list | tuple) else [source])]


def _wanted(names: headers.Names) -> set[str]:
    """The headers that tell a sheet with these roles from the workbook's other sheets."""
    common = headers.ITEMS if names is headers.EVENTS else {}
    return {name for role in names if role not in common for name in names[role]}


def _side_tables(source: Any, options: Options, names: headers.Names) -> list[Table]:
    plain = replace(options, sheet=None)
    found = [table for member, _ in members(source) for table in tables(member, plain, _wanted(names))]
    if not found:
        raise InputError("An empty list holds no table. Give a path or a DataFrame.")
    return found


def _each(
    reader: Callable[[Table, Options, Report], pl.DataFrame],
    found: list[Table],
    role: str,
    options: Options,
    report: Report,
) -> pl.DataFrame:
    return one_row_each([reader(table, options, report) for table in found], role, report)


def _told(report: Report) -> None:
    """Of a side file, only what went wrong or was assumed is worth a notice."""
    report.files = [file for file in report.files if file.skipped or "no header" in file.form]
    for line in report.notices():
        notice(line)


def read_recent(source: Any, catalog_table: pl.DataFrame | None, options: Options) -> pl.DataFrame:
    """Events that are newer than a model, with their items looked up in its catalogue. There may be none."""
    report = Report()
    matcher = None if catalog_table is None else Matcher(catalog_table)
    found = _side_tables(source, options, headers.EVENTS)
    parts = Shards([read_events(table, matcher, options, report, "recent") for table in found])
    events = combine(parts, range(len(parts)), options, report, guess=False).values[0]
    _told(report)
    return events


def read_items(source: Any, options: Options) -> pl.DataFrame:
    """A product list as `Dataset.items` has it. It may be as little as each item's stock or price."""
    report = Report()
    items = _each(read_catalog, _side_tables(source, options, headers.ITEMS), "item", options, report)
    _told(report)
    return items


def read_profiles(source: Any, options: Options) -> pl.DataFrame:
    """User attributes as `Dataset.profiles` has them."""
    report = Report()
    people = _each(read_people, _side_tables(source, options, headers.PROFILES), "user", options, report)
    _told(report)
    return people


def read_users(source: Any, options: Options) -> pl.Series:
    """The distinct users of a list or an export, in its order. E-mail addresses stay as first written."""
    report, parts = Report(), []
    for table in _side_tables(source, options, headers.USERS):
        table = recognise(table, "events", options)
        roles = assign(table, headers.USERS, options, "recent", ["user"])
        if not roles and len(table.headers) >= 3 and unfolded(table, roles):
            roles = {"user": 0}
        require(table, roles, *IDENTITIES)
        rows = Rows(table, roles, "users", options, report, fold=False)
        frame = rows.kept(rows.read())
        given = [frame[role] for role in IDENTITIES if role in frame]
        parts.append(next((ids for ids in given if ids.count()), given[0]).cast(pl.String).alias("user"))
    users = pl.concat(parts).drop_nulls().unique(maintain_order=True)
    nobody = users.str.to_lowercase().is_in(NOBODY) if options.guests is None else users.is_in(options.guests)
    _told(report)
    return users.filter(user_ids(users).is_first_distinct() & ~nobody)


def read_pairs(source: Any, options: Options) -> pl.DataFrame:
    """The `user`, `item` and any `timestamp` of every row, in order."""
    report, parts = Report(), []
    for table in _side_tables(source, options, headers.PAIRS):
        roles = assign(table, headers.PAIRS, options, "recent", () if table.headed else assumed_order(table))
        roles = {role: place for role, place in roles.items() if role in headers.PAIRS}
        require(table, roles, "user")
        require(table, roles, "item")
        rows = Rows(table, roles, "pairs", options, report, fold=False)
        frame = with_time_of_day(rows.read())
        rows.note_garbled(frame, "timestamp")
        parts.append(rows.kept(frame).select(pl.col("user", "item").cast(pl.String), pl.col("^timestamp$")))
    _told(report)
    return pl.concat(parts, how="diagonal")
