"""The examples in the docs work, and their links lead somewhere."""

import re
import shlex
import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import polars as pl
import pytest
from shops import SIMULATED
from starlette.applications import Starlette

import alsolike
from alsolike import cli
from alsolike.cli.arguments import parser
from alsolike.config import read_config
from alsolike.service.store import Store

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "benchmarks/README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{language}")
    for page in PAGES
    for language, code in re.findall(r"(?ms)^```(python|toml)\n(.*?)^```", page.read_text("utf-8"))
]
CONFIG = """
train.model = "item-knn"
experiments.spring.arms = { control = {}, charts = { show = "bestsellers" } }
"""


def commands(page):
    """The arguments of each `alsolike` line in a shell block, and of each in the text that names a file."""
    text = page.read_text("utf-8")
    blocks = [code for kind, code in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text) if kind in ("", "sh")]
    lines = re.findall(r"(?m)(?:^|bin/)alsolike (.*)", "".join(blocks).replace("\\\n", " "))
    lines += re.findall(r"`alsolike ([^`]*\.csv[^`]*)`", text)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A simulated shop that has been served, under the names that the docs use."""
    items = SIMULATED.items
    named = dict(
        zip(items.filter(pl.col("item") == pl.col("group"))["item"], ("22423", "85123A"), strict=False)
    )
    items = items.with_columns(pl.col("item", "group").replace(named))
    events = SIMULATED.events(2_000).with_columns(pl.col("item").replace(named))
    orders = events.filter(event="purchase")
    tables = {
        "events": events,
        "orders": orders,
        "reviews": events.drop_nulls("rating"),
        "items": items,
        "products": items,
        "customers": SIMULATED.profiles,
        "users": pl.DataFrame({"variant": ["A", "B"] * 150, "spend": range(300)}),
    }
    with chdir(folder := tmp_path_factory.mktemp("docs")):
        for name, table in tables.items():
            table.write_csv(f"{name}.csv")
        with closing(sqlite3.connect("shop.db")) as database:
            orders.to_pandas().to_sql("order_lines", database, index=False)
        Path("alsolike.toml").write_text(CONFIG)
        alsolike.train(alsolike.read(orders, items=items), "item-knn").save("model")
        Store(Path("model")).database.close()
    return folder


@pytest.fixture
def shop(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path, dirs_exist_ok=True))
    monkeypatch.setenv("ALSOLIKE_DATABASE_URL", "shop.db")


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_examples(language, code, shop):
    if language == "toml":
        Path("alsolike.toml").write_text(code)
        read_config(Path("alsolike.toml"))  # refuses an unknown key or a wrong value
    else:
        exec(code, {"alsolike": alsolike, "app": Starlette()})


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
def test_commands(page, shop):
    """In the page's order. Those that serve, or need a cluster or a public data set, are only parsed."""
    for arguments in commands(page):
        asked = parser().parse_args(arguments)
        needs_more = getattr(asked, "cluster", None) or any(word.endswith(".gz") for word in arguments)
        if asked.command not in ("serve", "demo") and not needs_more:
            assert cli.main(arguments) == 0, arguments


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
