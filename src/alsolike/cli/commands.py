"""Each command calls the library and prints."""

import logging
import signal
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import polars as pl

import alsolike
from alsolike import reading, storage
from alsolike.cli import terminal
from alsolike.cluster import Cluster
from alsolike.config import Config
from alsolike.data.dataset import Dataset
from alsolike.data.feedback import Kind
from alsolike.errors import InputError, checked
from alsolike.progress import notice
from alsolike.ranking.rules import Rules
from alsolike.recommender import Recommender


def demo(args: Namespace, config: Config) -> None:
    from alsolike.cli.demo import run_demo, serve_demo

    run_demo(args.folder, args.threads)
    if args.serve:
        serve_demo(args.folder, args.port)


def inspect(args: Namespace, config: Config) -> None:
    summary = alsolike.inspect(*args.events, **_sources(args, config))
    if args.json:
        print(msgspec.json.encode(summary).decode())
        return
    for title, rows in summary.sections():
        terminal.show(pl.DataFrame(rows, schema=["label", "text"], orient="row"), title, header=False)


def train(args: Namespace, config: Config) -> None:
    from alsolike.cli import serving
    from alsolike.service.learning import publish

    storage.check_destination(args.output)
    model = args.model or config.train.model
    if args.cluster is not None and args.store is not None:
        raise InputError("A cluster reads events from Parquet only. Leave out --store or --cluster.")
    with _cluster(args, [model]) as cluster:
        data, notes = serving.training_data(args, _sources(args, config), cluster)
        recommender = alsolike.train(
            data, model, _params(args, config, [model]), threads=args.threads, **_rules(args, config)
        )
        publish(recommender, args.output, notes, strict=args.store is not None, force=args.force)
        if not recommender.rules.repeats and (share := _repeat_share(data)) > 0.25:
            notice(f"{share:.0%} of purchases are repeats. To offer users what they have, add --repeats.")
        events, users = data.size, data.shards.sum(lambda shard: len(shard.users))
    products, verdict = len(data.catalog), recommender.verdict
    if args.json:
        facts = {"model": model, "events": events, "users": users, "products": products}
        print(msgspec.json.encode(facts | {"verdict": verdict}).decode())
        return
    terminal.say(
        f"Saved {model} to {args.output}: {events:,} events, {users:,} users, {products:,} products."
    )
    if verdict:
        terminal.say(f"{verdict.method}.")
        terminal.say(str(verdict), "bold")


def evaluate(args: Namespace, config: Config) -> None:
    if args.report and not (args.report.suffix in (".html", ".htm") and args.report.parent.is_dir()):
        raise InputError(f"Cannot write {args.report}: --report takes an .html file in a folder that exists.")
    if args.report and args.cluster is not None:
        from alsolike.training.comparison import NO_REPORT

        raise InputError(NO_REPORT)
    models = args.model or [config.train.model]
    asked = {name: getattr(args, name) for name in ("split", "until", "k", "question", "threads")}
    with _cluster(args, models) as cluster:
        data = alsolike.read(*args.events, cluster=cluster, **_sources(args, config))
        result = alsolike.evaluate(
            data, models, _params(args, config, models), **asked, **_rules(args, config)
        )
    if args.report:
        result.report(args.report)
        notice(f"Wrote the report to {args.report}.")
    if args.json or args.output:
        return _emit([result.table.with_columns(method=pl.lit(result.method))], args)
    measures = _filled(result.table.drop("model", "verdict", *result.counts))
    terminal.say(f"{result.method}.")
    terminal.say(
        ", ".join(f"{number:,} {name.replace('_', ' ')}" for name, number in result.counts.items()) + "."
    )
    turned = measures.transpose(
        include_header=True, header_name=f"at {args.k}", column_names=result.table["model"]
    )
    terminal.say()
    terminal.show(turned)
    if result.objectives is not None:
        terminal.show(_filled(result.objectives), f"{models[0]} by objective (gains of the hits, per list)")
    if result.calibration is not None:
        shares = result.calibration.select(pl.col("predicted", "observed").mul(100).round(1).cast(pl.String))
        terminal.show(shares.transpose(include_header=True), "Its probabilities, in percent", header=False)
    terminal.say()
    for verdict in result.verdicts:
        terminal.say(str(verdict), "bold")
    return None


def recommend(args: Namespace, config: Config) -> None:
    batch = args.users is not None or args.all
    if (args.user is not None) + (args.users is not None) + args.all > 1 or (
        batch and (args.cart or args.why_not)
    ):
        raise InputError(
            "Give one of --user, --users and --all. --cart and --why-not go with --user, or alone."
        )
    if args.recent and not batch and args.user is None:
        raise InputError("Say whose list you want with --recent: add --user, --users or --all.")
    if args.cluster is not None and not batch:
        raise InputError("--cluster is for many lists: add --all or --users.")
    recommender, request = _request(args, config)
    request["recent"] = args.recent and recommender.read_recent(args.recent, _options(args, config))
    if batch:
        users = None if args.all else reading.read_users(args.users, _options(args, config))
        if users is None and recommender.customers.key_check:
            notice("E-mail addresses are stored as hashes. For lists by address: --users EXPORT.")
        elif users is not None and (unknown := int((recommender.customers.rows(users) < 0).sum())):
            notice(f"The model has no history for {unknown:,} of the {len(users):,} users.")
        with _cluster(args) as cluster:
            request |= {"explain": args.explain, "cluster": cluster}
            if cluster and args.output and not args.output.suffix:
                recommender.write_lists(args.output, users, **request)
            else:
                _emit(recommender.stream(users, **request), args)
    elif args.why_not:
        answer = recommender.why_not(args.why_not, args.user, cart=args.cart, **request)
        if args.json or args.output:
            _emit([pl.DataFrame({"item": [args.why_not], "reason": [answer]})], args)
        else:
            terminal.say(answer)
    else:
        _emit_list(
            recommender.recommend(args.user, cart=args.cart, explain=args.explain, **request), request, args
        )


def similar(args: Namespace, config: Config) -> None:
    recommender, request = _request(args, config)
    _emit_list(recommender.similar(args.item, explain=args.explain, **request), request, args)


def top(args: Namespace, config: Config) -> None:
    recommender, request = _request(args, config)
    _emit_list(recommender.top(explain=args.explain, **request), request, args)


def predict(args: Namespace, config: Config) -> None:
    recommender = alsolike.load(args.folder)
    _emit([recommender.predict_many(args.pairs, _options(args, config))], args)


def experiment(args: Namespace, config: Config) -> None:
    from alsolike.cli.experiment import plan, report, show

    result = (
        plan(alsolike.read(*args.events, **_sources(args, config)), args, config)
        if args.action == "plan"
        else report(args, config, _options(args, config))
    )
    if args.json or args.output:
        _emit([result.table], args)
    else:
        show(result)


def _filled(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(column for column in table if column.null_count() < len(column))


def serve(args: Namespace, config: Config) -> None:
    from alsolike.cli import serving

    serving.serve(args)


def forget(args: Namespace, config: Config) -> None:
    from alsolike.cli import serving

    serving.forget(args, config)


def rollback(args: Namespace, config: Config) -> None:
    from alsolike.cli import serving

    serving.rollback(args)


@contextmanager
def _cluster(args: Namespace, models: Iterable[str] = ()) -> Iterator[Cluster | None]:
    """Its scratch folder holds customers' data, and goes even if the command is told to terminate."""
    if args.cluster is None:
        if args.scratch:
            raise InputError("--scratch goes with --cluster.")
        yield None
        return
    from alsolike.training.fitting import check_models

    check_models(models, on_cluster=True)
    beside = args.output.parent if args.output and args.output.parent.is_dir() else "."
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Cluster(args.cluster, args.scratch or beside) as cluster:
            logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # we tell of failures
            yield cluster
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _repeat_share(data: Dataset) -> float:
    """At the least, since a user also has what they only rated."""
    bought = data.tally(lambda log, counted: int(((log.kind == Kind.PURCHASE) & (counted > 0)).sum()))
    return 1 - data.shards.sum(lambda shard: int(shard.tastes.has.sum())) / max(bought, 1)


def _given(args: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def _options(args: Namespace, config: Config) -> reading.Options:
    """The config's reading options under those of the command line."""
    options = msgspec.structs.asdict(config.data)
    given = _given(args, set(options) - {"events"}) | {"events": getattr(args, "kinds", None) or {}}
    merged = {
        name: options[name] | value if isinstance(value, dict) else value for name, value in given.items()
    }
    return checked(reading.Options, merged, config.data)


def _sources(args: Namespace, config: Config) -> dict[str, Any]:
    return {"items": args.items, "profiles": args.profiles} | msgspec.structs.asdict(_options(args, config))


def _params(args: Namespace, config: Config, models: list[str]) -> dict[str, Any]:
    """The config's parameters belong to the config's model."""
    return (config.train.params if models == [config.train.model] else {}) | (args.params or {})


def _rules(args: Namespace, config: Config) -> dict[str, Any]:
    return config.placement(args.placement)[1] | _given(args, Rules.__struct_fields__)


def _request(args: Namespace, config: Config) -> tuple[Recommender, dict[str, Any]]:
    """The model with today's catalogue, and the length and rules of the list."""
    recommender = alsolike.load(args.folder)
    if args.items:
        recommender = recommender.with_items(args.items, _options(args, config))
    shelf = recommender.shelf(rules := _rules(args, config))
    for rule in ("allow", "deny", "pins"):
        named = pl.Series(list(getattr(shelf.rules, rule) or ()), dtype=pl.String)
        recommender.note_unknown(named, f"under {rule}")
    if shelf.rules.repeats and not shelf.repeatable.any():
        notice("No item is in a category that repeats are allowed in. Check its spelling.")
    return recommender, {"n": args.n or config.placement(args.placement)[0]} | rules


def _emit_list(table: pl.DataFrame, request: dict[str, Any], args: Namespace) -> None:
    if len(table) < request["n"]:
        notice(f"The list has {len(table)} of {request['n']} items: the rules allow no more.")
    _emit([table], args)


def _emit(tables: Iterable[pl.DataFrame], args: Namespace) -> None:
    if args.output:
        reading.write(tables, args.output)
    elif args.json:
        terminal.print_json(tables)
    else:
        terminal.show(next(iter(tables)))
