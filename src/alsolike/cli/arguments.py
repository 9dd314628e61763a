"""The commands and their options."""

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

MODELS = "auto (the default), popular, top-rated, item-knn, user-knn, mf, als, ease, content or linear"
OBJECTIVES = "relevance (the default), five-star, click, purchase, revenue, profit or watch-time"


class Assign(Action):
    """A repeatable KEY=VALUE option, gathered into a dict."""

    def __call__(self, parser: ArgumentParser, args: Namespace, text: Any, option: str | None = None) -> None:
        key, equals, value = text.rpartition("=")
        if not equals:
            parser.error(f"{option} takes {self.metavar}, not {text!r}")
        setattr(args, self.dest, (getattr(args, self.dest) or {}) | {key.strip(): value})


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"needs a whole number from 1 up, not {text!r}")
    return int(text)


def parser() -> ArgumentParser:
    root = ArgumentParser("alsolike", description='From a shop export to a tested "You might also like".')
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *groups: Any, under: Any = commands) -> Any:
        sub = under.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for group in (*groups, _common):
            group(sub)
        return sub.add_argument

    add = command("demo", "Train and test on a simulated outdoor gear shop")
    add(
        "folder",
        nargs="?",
        type=Path,
        default=Path("alsolike-demo"),
        metavar="DIR",
        help="where its files go",
    )
    add("--serve", action="store_true", help="then serve it, with simulated traffic in the console")
    add("--port", type=int, default=8000, help="for --serve")

    command("inspect", "Say what was understood of the files", _events, _reading, _json)

    add = command(
        "train", "Learn from events, and save a model", _events, _reading, _learning, _rules, _cluster, _json
    )
    add("--model", metavar="NAME", help=MODELS)
    add("-o", "--output", type=Path, required=True, metavar="MODEL", help="the folder to save to")
    add("--store", nargs="?", const="", metavar="URL", help="also learn from the service's stored events")
    add("--force", action="store_true", help="let it go live even if it is worse, or from far less data")

    groups: Any = (_events, _reading, _learning, _rules, _cluster, _results)
    add = command("evaluate", "Test models against bestsellers on later events", *groups)
    add("--model", action="append", metavar="NAME", help=f"{MODELS}; repeatable")
    add("--split", metavar="DATE", help="learn before this date, and test from it on")
    add("--until", metavar="DATE", help="test until just before this date")
    add("-k", type=count, default=10, help="the length of the lists (default 10)")
    add("--question", choices=["customers", "carts", "visits"], help="what to test (default: from the data)")
    add("--report", type=Path, metavar="FILE.html", help="also write a page to hand to the shop's owner")

    add = command(
        "recommend", "List items for users or for a cart", _model, _list, _rules, _reading, _cluster, _results
    )
    add("--user", metavar="ID", help="one user")
    add("--users", type=Path, metavar="FILE", help="every user in this file")
    add("--all", action="store_true", help="every known user")
    add("--cart", action="append", default=[], metavar="ITEM", help="an item in the cart; repeatable")
    add("--recent", type=Path, metavar="FILE", help="events newer than the model")
    add("--why-not", metavar="ITEM", help="say what keeps an item out of the list")

    add = command("similar", "List alternatives to an item", _model, _list, _rules, _results)
    add("item", metavar="ITEM")

    command("top", "List items for a visitor of whom nothing is known", _model, _list, _rules, _results)

    add = command("predict", "Predict a rating for each user and item in a file", _model, _reading, _results)
    add("pairs", type=Path, metavar="PAIRS", help="columns user, item and, optionally, timestamp")

    actions = commands.add_parser("experiment", help="Plan an A/B test, or judge one").add_subparsers(
        dest="action", required=True, metavar="ACTION"
    )
    summary = "Say how many visitors and days a test needs"
    command("plan", summary, _events, _plan, _reading, _results, under=actions)
    groups = (_served, _store, _user_table, _reading, _results)
    command("report", "Say which arm is better", *groups, under=actions)

    add = command("serve", "Answer over HTTP, with live events", _model, _store)
    add("--host", default="127.0.0.1", help="anything but loopback needs ALSOLIKE_API_KEY")
    add("--port", type=int, default=8000)
    add("--workers", type=count, default=1, metavar="N", help="processes (default 1)")
    add("--items", type=Path, metavar="FILE", help="today's catalogue; read again when it changes")

    add = command("forget", "Erase a user from the store and every kept model", _model, _store)
    add("--user", required=True, metavar="ID")

    command("rollback", "Go back to the model before the last training", _model)
    return root


def _store(sub: ArgumentParser) -> None:
    sub.add_argument(
        "--store",
        metavar="URL",
        help="a SQLite file or postgresql://... (default: ALSOLIKE_STORE, or beside MODEL)",
    )


def _cluster(sub: ArgumentParser) -> None:
    add = sub.add_argument_group("beyond one machine").add_argument
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler whose workers do the work")
    add(
        "--scratch", type=Path, metavar="DIR", help="a folder that they all see (default: the output's, or .)"
    )


def _common(sub: ArgumentParser) -> None:
    sub.add_argument("--config", type=Path, metavar="FILE", help="settings (default: alsolike.toml)")
    sub.add_argument("--threads", type=count, metavar="N", help="default: all that there are")


def _model(sub: ArgumentParser) -> None:
    sub.add_argument("folder", type=Path, metavar="MODEL", help="a folder that train wrote")


def _events(sub: ArgumentParser) -> None:
    sub.add_argument(
        "events", nargs="*", metavar="EVENTS", help="orders, clicks or ratings: files or folders"
    )
    sub.add_argument("--items", type=Path, metavar="FILE", help="the catalogue")
    sub.add_argument("--profiles", type=Path, metavar="FILE", help="attributes of users")
    sub.add_argument("--sql", metavar="QUERY", help="read the events from the database that EVENTS names")
    sub.add_argument("--weight", dest="weights", action=Assign, metavar="KIND=W", help="such as view=0.1")
    sub.add_argument(
        "--keep-fees", action="store_true", default=None, help="treat postage and fees as products"
    )


def _reading(sub: ArgumentParser) -> None:
    add = sub.add_argument_group("where a file does not speak for itself").add_argument
    add("--column", dest="columns", action=Assign, metavar="ROLE=HEADER", help="a header, or a number from 1")
    add("--event", dest="kinds", action=Assign, metavar="NAME=KIND", help="such as checkout=cart")
    add("--guest", dest="guests", action="append", metavar="ID", help="a user id that stands for any guest")
    add("--encoding", help="such as cp1252")
    add("--date-order", choices=["dmy", "mdy", "ymd"])
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _learning(sub: ArgumentParser) -> None:
    sub.add_argument("--set", dest="params", action=Assign, metavar="KEY=VALUE", help="a model parameter")


def _list(sub: ArgumentParser) -> None:
    sub.add_argument("-n", type=count, help="the length of a list (default 10)")
    sub.add_argument("--page", type=count, metavar="N", help="a later page of that length")
    sub.add_argument("--explain", action="store_true", help="give each item a reason")
    sub.add_argument("--items", type=Path, metavar="FILE", help="today's catalogue, or just stock and prices")


def _rules(sub: ArgumentParser) -> None:
    rules = sub.add_argument_group("rules")
    add, repeats = rules.add_argument, rules.add_mutually_exclusive_group().add_argument
    add("--placement", metavar="NAME", help="a set of these from the config")
    repeats("--repeats", action="store_true", default=None, help="may offer what a user already has")
    repeats("--repeats-in", dest="repeats", action="append", metavar="CATEGORY", help="only in this category")
    add("--wait-days", type=float, metavar="DAYS", help="between a purchase and its repeat (default 2)")
    add("--allow", action="append", metavar="ITEM", help="offer only these; repeatable")
    add("--deny", action="append", metavar="ITEM", help="never offer this; repeatable")
    add("--filter", metavar="CONDITION", help="such as \"price < 50 AND category = 'tents'\"")
    add("--cap", dest="caps", action=Assign, metavar="COLUMN=N", help="at most N per category or brand")
    add("--boost", dest="boosts", action=Assign, metavar="CONDITION=FACTOR", help='such as "price > 50=2"')
    add("--pin", dest="pins", action=Assign, metavar="ITEM=RANK")
    add("--diversity", type=float, metavar="0..1", help="trade relevance for variety")
    add("--damping", type=float, metavar="0..1", help="hold popular items back")
    add("--objective", metavar="NAME", help=OBJECTIVES)
    add("--floor", type=float, metavar="0..1", help="how much relevance an objective must keep")
    add("--explore", type=int, metavar="SLOTS", help="places for new and rarely shown items")
    add("--seed", type=int, help="of the exploration")


def _plan(sub: ArgumentParser) -> None:
    add = sub.add_argument
    add("--lift", type=float, metavar="SHARE", help="the smallest gain worth finding (default 0.1)")
    add("--experiment", metavar="NAME", help="take the metric, traffic and arms from the config")
    add("--metric", choices=["conversion", "revenue", "profit"], help="default: conversion")
    add("--arms", type=count, metavar="N", help="of equal weight, with the control (default 2)")
    add("--traffic", type=float, metavar="0..1", help="the share of visitors in the test (default 1)")
    add("--power", type=float, metavar="0.5..1", help="the chance of finding the lift (default 0.8)")
    add("--daily-visitors", type=count, metavar="N", help="for a history that has only orders")
    add("--fixed-horizon", action="store_true", default=None, help="you will look only once, at the end")


def _served(sub: ArgumentParser) -> None:
    add = sub.add_argument
    add("name", nargs="?", metavar="NAME", help="an experiment of the config")
    add("--model", type=Path, metavar="MODEL", help="the folder given to serve (default: the one near by)")
    add("--orders", type=Path, metavar="FILE", help="take purchases and returns from this export")


def _user_table(sub: ArgumentParser) -> None:
    add = sub.add_argument_group("for a test that was run elsewhere").add_argument
    add("--table", type=Path, metavar="FILE", help="one row per user")
    add("--arm", metavar="COLUMN", help="which arm the user was in")
    add("--control", metavar="VALUE", help="the arm to compare the others with")
    add("--metric", metavar="COLUMN", help="numbers, or true and false; more is better")
    add("--guardrail", action="append", default=[], metavar="COLUMN", help="another metric; repeatable")
    add("--covariate", metavar="COLUMN", help="from before the test, such as earlier spend")
    add("--split", action=Assign, metavar="ARM=WEIGHT", help="as planned, if not even; one for each arm")
    add("--fixed-horizon", action="store_true", help="this is the only look, at a time fixed beforehand")


def _json(sub: ArgumentParser) -> None:
    sub.add_argument("--json", action="store_true", help="print JSON")


def _results(sub: ArgumentParser) -> None:
    _json(sub)
    sub.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write a .csv, .parquet or .jsonl file"
    )
