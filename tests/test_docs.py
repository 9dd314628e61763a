"""The Python and TOML examples in the docs work, and their links lead somewhere."""

import re
from pathlib import Path

import pytest
from shops import SIMULATED, trained
from starlette.applications import Starlette

import alsolike
from alsolike.config import read_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "benchmarks/README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{language}")
    for page in PAGES
    for language, code in re.findall(r"(?ms)^```(python|toml)\n(.*?)^```", page.read_text("utf-8"))
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_examples(language, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if language == "toml":
        Path("alsolike.toml").write_text(code)
        read_config(Path("alsolike.toml"))  # refuses an unknown key or a wrong value
        return
    events = SIMULATED.events(2_000)
    files = {
        "events": events,
        "orders": events.filter(event="purchase"),
        "reviews": events.drop_nulls("rating"),
    }
    for name, table in (files | {"items": SIMULATED.items, "products": SIMULATED.items}).items():
        table.write_csv(f"{name}.csv")
    trained("item-knn").save("model")
    exec(code, {"alsolike": alsolike, "app": Starlette()})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
