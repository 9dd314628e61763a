"""The evaluation report, as text and in a browser."""

import re
from dataclasses import replace
from functools import cache
from html import unescape

import numpy as np
import polars as pl
import pytest
from msgspec import structs
from shops import GEAR, SIMULATED, shop, simulated

import alsolike
from alsolike.cli import main
from alsolike.report import charts
from alsolike.report.findings import Findings
from alsolike.report.pages import picture

MARKUP = '<script>window.ran = 1</script> $x^$ & "co"'


@cache
def evaluation():
    return alsolike.evaluate(simulated(), ["item-knn", "popular"], split="2024-05-15")


def words(result, folder):
    result.report(folder / "report.html")
    page = re.sub(r"(?s)<head>.*?</head>|<svg.*?</svg>", "", (folder / "report.html").read_text("utf-8"))
    return " ".join(unescape(re.sub(r"<[^>]+>", "", page)).split())


def test_the_verdict_comes_first_with_the_evaluations_own_figures(tmp_path):
    result = evaluation()
    text, verdict = words(result, tmp_path), result.verdicts[0]
    assert verdict.outcome == "better"
    assert "Recommendations beat your bestsellers" in text[:100]
    assert f"item-knn model, {result.table['hit_rate'][0]:.1%} of the lists" in text
    assert (
        f"{verdict.low / verdict.baseline_score:+.0%} to {verdict.high / verdict.baseline_score:+.0%}" in text
    )
    page = (tmp_path / "report.html").read_text("utf-8")
    assert not [user for user in simulated().users.names if user in page]


@pytest.mark.parametrize(
    ("low", "high", "headline"),
    [(-0.2, -0.1, "bestsellers did better"), (-1e-4, 1e-4, "are level with"), (-1, 1, "too little data")],
)
def test_only_a_win_is_called_one(low, high, headline, tmp_path):
    verdicts = tuple(structs.replace(verdict, low=low, high=high) for verdict in evaluation().verdicts)
    text = words(replace(evaluation(), verdicts=verdicts), tmp_path)
    assert headline in text[:100]
    assert "Try item-knn" not in text


def test_groups_and_the_tail_add_up():
    result = evaluation()
    found = Findings(result.past, result.papers, result.verdicts, result.table)
    assert (sum(group.rows.astype(int) for group in found.groups) == 1).all()
    parts = [found.verdict_for(group) for group in found.groups]
    assert parts[0].lists == result.counts["new_users"]
    whole = np.average([part.score for part in parts], weights=[part.lists for part in parts])
    assert whole == pytest.approx(result.table["ndcg"][0])
    head = np.argsort(-result.past.tastes.likes.column_counts(), kind="stable")[:14]  # a fifth of 70
    lists = result.papers[0].lists
    assert found.tail(lists) == pytest.approx(1 - np.isin(lists.columns, head).mean())


def test_objectives_are_shown_as_changes_from_relevance(tmp_path):
    objectives = pl.DataFrame(
        {"objective": ["relevance", "revenue"], "ndcg": [0.2, 0.15], "revenue": [40.0, 52.0], "profit": None}
    )
    calibration = pl.DataFrame({"predicted": [0.01, 0.1], "observed": [0.02, 0.09], "items": [900, 100]})
    text = words(replace(evaluation(), objectives=objectives, calibration=calibration), tmp_path)
    assert "revenue 52.00 +30% 0.1500 −25%" in text
    assert "Profit of hits" not in text
    assert "predicted chances" in text
    assert "What to rank for" not in words(replace(evaluation(), objectives=None, calibration=None), tmp_path)


@pytest.mark.parametrize(
    "histories",
    [GEAR, {user: list(items) for user, items in GEAR.items()}, {"ana": ["tent"], "bo": ["mug"]}],
    ids=["ratings", "purchases", "nothing to test"],
)
def test_thin_data_with_no_catalogue_claims_nothing(histories, tmp_path):
    text = words(alsolike.evaluate(shop(histories), "item-knn"), tmp_path)
    assert "too little data" in text[:100]
    assert not re.search(r"\b(nan|None|inf|ana)\b", text)


def test_chart_labels_stay_text():
    label = "_<b>$x^$ 帐篷"
    for chart in (
        charts.intervals({label: charts.Interval(0.1, 0, 0.2)}, ""),
        charts.bars([""], {label: [1], "other": [None]}, ""),
        charts.curves({label: ([0, 1], [0, 1])}, ("", "")),
    ):
        assert "_&lt;b&gt;$x^$ 帐篷" in chart


def test_only_web_and_embedded_pictures_are_shown():
    good = ["https://shop.example/a.png", "HTTP://shop.example/a.png", "data:image/png;base64,AA=="]
    bad = ["javascript:alert(1)", "file:///a.png", "//shop.example/a.png", "data:text/html,x", "a.png", None]
    assert list(filter(picture, good + bad)) == good


def test_the_command_writes_it_and_never_over_the_data(tmp_path, capsys):
    events = tmp_path / "events.csv"
    SIMULATED.events(500).write_csv(events)
    command = ["evaluate", str(events), "--model", "popular", "--report"]
    assert main([*command, str(tmp_path / "report.html")]) == 0
    assert (tmp_path / "report.html").read_text("utf-8").startswith("<!doctype html>")
    assert main([*command, str(events)]) == 2
    assert ".html" in capsys.readouterr().err


def test_it_is_whole_offline_in_a_browser_at_any_width(browser, tmp_path):
    remote = pl.col("group").rank("dense") % 2 == 0
    items = simulated().items.with_columns(
        title=pl.lit(MARKUP),
        image=pl.when(remote).then(pl.lit("https://shop.example/a.png")).otherwise("image"),
    )
    alsolike.evaluate(replace(simulated(), items=items), "item-knn").report(tmp_path / "report.html")
    page, asked = browser.new_page(offline=True), set()
    page.route(re.compile("^http"), lambda route: (asked.add(route.request.url), route.abort()))
    page.goto((tmp_path / "report.html").as_uri())
    assert asked == {"https://shop.example/a.png"}
    assert page.evaluate("window.ran") is None
    assert set(page.locator(".card .name").all_text_contents()) == {MARKUP}
    assert set(page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")) == {True, False}
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator("h1").bounding_box()["y"] < 200
        for part, least in ((".chart svg", 250), (".picture", 40)):
            sizes = page.locator(part).evaluate_all("all => all.map(e => e.getBoundingClientRect().width)")
            assert min(sizes) > least
