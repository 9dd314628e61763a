"""Planning an A/B test, and judging one."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from alsolike import experiments, reading
from alsolike.cli import terminal
from alsolike.config import DEFAULT, Config
from alsolike.data.dataset import Dataset
from alsolike.errors import InputError
from alsolike.experiments import Plan, Report
from alsolike.reading import Options
from alsolike.reading.numerals import numbers
from alsolike.reading.sources import tables
from alsolike.service import arms
from alsolike.service.editions import Edition
from alsolike.service.lists.snapshot import Mirror, Snapshot
from alsolike.service.store import Store, trials

TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
FOR_TABLES = ("table", "arm", "control", "metric", "guardrail", "covariate", "split", "fixed_horizon")


def plan(data: Dataset, args: Namespace, config: Config) -> Plan:
    settings: dict[str, Any] = {
        "metric": "conversion",
        "weights": [1] * (args.arms or 2),
        "traffic": 1,
        "fixed_horizon": False,
    }
    if args.experiment:
        defined = config.experiment(args.experiment)
        settings |= {name: getattr(defined, name) for name in ("metric", "traffic", "fixed_horizon")}
        if not args.arms:
            weights = defined.weights
            settings["weights"] = [weights.pop(defined.control), *weights.values()]
    asked = ("lift", "metric", "traffic", "power", "fixed_horizon", "daily_visitors")
    given = {name: value for name in asked if (value := getattr(args, name)) is not None}
    if "timestamp" not in data.events:
        raise InputError("The events have no times. Name their column with --column timestamp=HEADER.")
    return experiments.plan(trials.priced(data.events, data.catalog), **settings | given)


def report(args: Namespace, config: Config, options: Options) -> Report:
    if args.name is None:
        return _table_report(args, options)
    if any(getattr(args, name) for name in FOR_TABLES):
        raise InputError(
            "The config sets an experiment's arms, metric and horizon. Leave out the options for a table."
        )
    experiment, folder = config.experiment(args.name), args.model or _served(args.config, config)
    edition, store = Edition.live(folder)[0], Store(folder, args.store, create=False)
    try:
        recommender = Snapshot.of(edition, None, Mirror().at(store.recall([])[0], store)).recommender
        orders = args.orders and reading.read_recent(args.orders, recommender.catalog.table, options)
        return trials.report(args.name, experiment, store, recommender, orders)
    finally:
        store.database.close()


def _served(config_path: Path | None, config: Config) -> Path:
    """The one model that has been served from the working folder or the config's."""
    near = {Path.cwd(), (config_path or DEFAULT).resolve().parent}
    homes = (home for folder in near for pattern in ("*.live", "*/*.live") for home in folder.glob(pattern))
    found = {home.with_suffix("") for home in homes if (home / "erased.json").exists()}
    if len(found) > 1:
        found -= arms.models(config, Path()).keys()
    if len(found) != 1:
        raise InputError("Say which model the service answers from: add --model MODEL.")
    return found.pop()


def _table_report(args: Namespace, options: Options) -> Report:
    if not (args.table and args.arm and args.metric) or args.control is None or args.orders:
        raise InputError(
            "Give an experiment's NAME, or else --table FILE, --arm COLUMN, --control VALUE and "
            "--metric COLUMN. --orders goes with a NAME."
        )
    measures = [args.metric, *args.guardrail, *[args.covariate] * bool(args.covariate)]
    if len({args.arm, *measures}) <= len(measures) or "arm" in measures:
        raise InputError("--arm, --metric, --guardrail and --covariate must each name a different column.")
    try:
        weights = {arm: float(weight) for arm, weight in (args.split or {}).items()}
    except ValueError:
        raise InputError("--split takes an arm and a number, such as control=90.") from None
    return experiments.report(
        _read_table(args.table, args.arm, measures, options),
        args.control,
        args.metric,
        weights=weights,
        guardrails=args.guardrail,
        covariates={args.metric: args.covariate},
        fixed_horizon=args.fixed_horizon,
    )


def show(result: Plan | Report) -> None:
    terminal.say(result.verdict, "bold")
    if isinstance(result, Plan):
        return
    terminal.show(result.arms, f"Arms (sample-ratio check: p={result.ratio_p_value:.2g})")
    columns = "arm", "metric", "control_mean", "mean", "difference", "low", "high", "p_value", "outcome"
    for title, table in (("Primary metric", result.table), ("Guardrails", result.guardrails)):
        if len(table):
            p_values = pl.Series("p_value", [None if p is None else f"{p:.3g}" for p in table["p_value"]])
            terminal.show(table.with_columns(p_values).select(columns), title)
    if len(result.table) > 1 and result.table["low"].count():
        alone = result.table.select("arm", "uncorrected_low", "uncorrected_high")
        terminal.show(alone, "Primary metric, if each were the only treated arm")
    terminal.say("\n" + " ".join(result.notes))


def _read_table(path: Path, arm: str, measures: list[str], options: Options) -> pl.DataFrame:
    """Arms as text, and measures as numbers, where true and yes are 1."""
    wanted, parts = [arm, *measures], []
    for table in tables(path, msgspec.structs.replace(options, columns={name: name for name in wanted})):
        if missing := [name for name in wanted if name not in table.headers]:
            raise InputError(
                f"{table.name} has no column {missing[0]!r}. It has: {', '.join(table.headers)}."
            )
        texts = (pl.nth(table.headers.index(name)).cast(pl.String).alias(name) for name in wanted)
        cells = table.select(*(text.str.strip_chars().replace("", None) for text in texts))
        cells = cells.filter(pl.any_horizontal(pl.all().is_not_null()))
        for name in measures:
            distinct = cells[name].unique()
            written = distinct.str.to_lowercase().replace(TRUTHS)
            values = numbers(written, f"{table.name}, column {name}", options.decimal, table.decimal)
            cells = cells.with_columns(pl.col(name).replace_strict(distinct, values, return_dtype=pl.Float64))
        parts.append(cells.rename({arm: "arm"}))
    return pl.concat(parts)
