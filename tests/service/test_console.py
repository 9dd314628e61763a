"""The console of a real server, in a real browser."""

import json
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import polars as pl
import psutil
import pytest
from service.shops import ITEMS, run, until
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

import alsolike
from alsolike.cli import demo
from alsolike.service import create_app
from alsolike.service.console.activity import Activity
from alsolike.service.store import DAY, Delivery, Logged, Store, StoredEvent
from alsolike.simulation import Shop

KEY = "a-long-random-key"
MARKUP = "\"'></title></text><xss onclick=1>&lt;$x^$"
CONFIG = """
[placements.home]
n = 4
filter = "category = 'pot'"
[experiments.trial]
placement = "home"
arms = { control = {}, cheap = { rules = { filter = "price < 10" } } }
"""


@pytest.fixture
def visit(browser):
    """Opens a server's console. No page may ask another host for anything, or make the browser complain."""
    contexts, faults = [], []

    def opened(server, **options):
        contexts.append(browser.new_context(base_url=server.url, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda r: r.url.startswith(server.url) or faults.append(r.url))
        page.on("console", lambda said: "status of" in said.text or faults.append(said.text))
        page.goto("/")
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not faults


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def follow(page, selector):
    with page.expect_navigation():
        page.locator(selector).first.click()


def enter(page, field, text):
    page.fill(f"input[name={field}]:visible", text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def shows(page, server, route="recommend", **query):
    """Whether the cards are the API's own list, with its reasons."""
    entries = server.get(f"/v1/{route}", explain=True, **query)["items"]
    assert entries
    cards = zip(texts(page, ".offer .name"), texts(page, ".offer small"), strict=True)
    return list(cards) == [(entry["title"], entry["reason"]) for entry in entries]


def test_a_customers_list_is_the_apis_under_any_placement_and_follows_the_cart(shop, visit):
    shop.configure(CONFIG)
    page = visit(server := shop.server())
    assert shows(page, server)
    server.buy("ana@example.com", "pot3")
    enter(page, "q", "ana@example.com")
    follow(page, "#results .chips a")
    assert shows(page, server, user="ana@example.com")
    assert texts(page, "#customer .name")[0] == "pot no. 3"
    assert "has 5 events" in page.inner_text("#customer")

    before = texts(page, ".offer .name")
    enter(page, "q", "NO. 2 mug")
    assert texts(page, ".offer .name") == ["mug no. 2"]
    follow(page, ".offer .button")
    assert texts(page, "#cart .name") == ["mug no. 2"]
    assert shows(page, server, user="ana@example.com", cart="mug2")
    arrivals = [name for name in texts(page, ".offer .name") if name not in before]
    assert texts(page, ".offer:has(.fresh) .name") == arrivals != []
    follow(page, "#cart .remove")
    assert texts(page, ".offer .name") == before

    follow(page, ".tabs a:text('home')")
    assert shows(page, server, user="ana@example.com", placement="home")
    arm = server.get("/v1/recommend", user="ana@example.com", placement="home")["arm"]
    assert f"in its arm {arm}" in page.inner_text("#results")
    follow(page, ".tabs a:text('No placement')")
    enter(page, "filter", "price > 20")
    assert shows(page, server, user="ana@example.com", filter="price > 20")

    page.goto("/?q=tea1")
    follow(page, ".offer .open")
    assert shows(page, server, "similar", item="tea1")
    assert server.get("/v1/why-not", item="tea1")["reason"] in page.inner_text(".standing")
    server.delete("users", user="erasable-7f3a")
    page.goto("/?q=erasable")
    assert "Nothing matches" in page.inner_text("#results")


def test_a_browser_signs_in_with_the_key_and_leaves_no_trace(shop, visit):
    shop.configure(f"{CONFIG}[serve]\naccess_log = true")
    server = shop.server(ALSOLIKE_API_KEY=KEY)
    for path in ("/", "/activity", "/experiments", f"/?key={KEY}"):
        for refused in (server.http.get(path), server.http.get(path, auth=("me", "wrong"))):
            assert (refused.status_code, refused.headers["www-authenticate"][:5]) == (401, "Basic")
    page = visit(server, http_credentials={"username": "anyone", "password": KEY})
    for path in ("/?user=7&placement=home&cart=tea1", "/?user=8&placement=home&item=tea1", "/?q=tea"):
        page.goto(path)
        assert texts(page, ".offer")
    follow(page, "nav a:text('Activity')")
    assert "No list was served" in page.inner_text("main")
    follow(page, "nav a:text('Experiments')")
    assert "Too early to tell" in page.inner_text("main")

    assert server.stop() == 0  # which writes whatever was waiting
    assert KEY not in server.log.read_text()
    store = Store(Path("model"))
    for table in ("lists", "events", "showings", "exposures", "arm_showings"):
        assert not store.rows(f"SELECT * FROM alsolike_{table}")


def test_markup_stays_text_on_every_page(shop, visit):
    quoted, item, user = json.dumps(MARKUP), f"item{MARKUP}", f"user{MARKUP}"
    shop.configure(f"""
        serve.banner = {quoted}
        placements.{quoted} = {{}}
        [experiments.{quoted}]
        placement = {quoted}
        arms = {{ control = {{}}, {quoted} = {{}} }}
    """)
    server = shop.server()
    server.change(item, title=MARKUP, category=MARKUP, price=1, stock=1, image=f"data:image/png,{MARKUP}")
    server.change("tea1", title=MARKUP, image="javascript:alert(1)")
    server.buy(user, item)
    for buyer in range(12):
        server.items(user=f"new{buyer}", placement=MARKUP)
    for buyer in range(6):
        server.buy(f"new{buyer}", "tea2")
    store, page = Store(Path("model")), visit(server)
    until(lambda: len(store.lists()) == 12)
    views = [
        (200, ".offer .name", {"q": MARKUP}),
        (200, "#results .chips", {"q": user}),
        (200, "#customer .name", {"user": user}),
        (200, "#cart .name", {"cart": [item, MARKUP], "user": user, "placement": MARKUP}),
        (200, ".offer small", {"item": item, "filter": f"title <> '{MARKUP.replace(chr(39), '')}'"}),
        (400, "h1", {"item": MARKUP}),
        (400, ".tabs", {"placement": f"no{MARKUP}"}),
        (400, "[role=alert]", {MARKUP: 1}),
        (400, ".banner", {"filter": MARKUP}),
    ]
    pages = [(status, place, f"/?{urlencode(query, doseq=True)}") for status, place, query in views]
    for status, place, address in [(200, "table", "/activity"), (200, ".arms", "/experiments"), *pages]:
        response = page.goto(address)
        assert (response.status, MARKUP in " ".join(texts(page, place))) == (status, True), address
        assert not page.locator("xss, [onclick], script, img:not([src^='data:image/'])").count(), address
        assert "default-src 'none'" in response.header_value("content-security-policy")
    assert page.input_value("input[name=filter]:visible") == MARKUP
    assert page.inner_text("[role=alert]")


@pytest.mark.skipif(sys.platform == "win32", reason="It needs SIGSTOP.")
def test_lists_do_not_wait_for_charts_and_the_drawing_process_is_replaced(shop):
    server = shop.server()
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(server.http.get, "/activity")
        children = psutil.Process(server.process.pid).children
        (drawing,) = until(lambda: [one for one in children() if "drawing" in " ".join(one.cmdline())])
        drawing.send_signal(signal.SIGSTOP)
        try:
            assert server.items(user=1)
            assert server.http.get("/").status_code == 200
            assert not waiting.done()
        finally:
            drawing.kill()
        assert (waiting.result().status_code, "broke off" in waiting.result().text) == (503, True)
    assert "No experiment is defined" in server.http.get("/experiments").text
    (drawing,) = children()
    server.process.kill()
    until(lambda: not drawing.is_running() or drawing.status() == psutil.STATUS_ZOMBIE)


def test_activity_is_counted_from_the_log(any_shop):
    store, now = Store(Path("model")), time.time()
    lists = [  # days ago, placement and items
        (0.1, "home", ["tea0", "tea1"]),
        (0.2, "home", ["tea0", "gone"]),
        (0.3, "home", []),
        (2.5, None, ["tea0", "mug0"]),
        (8.0, None, ["pot0"]),
    ]
    store.log(
        [
            Logged(str(n), now - ago * DAY, None, "top", place, "v", None, 1, json.dumps(items), "[]", "[]")
            for n, (ago, place, items) in enumerate(lists)
        ]
    )
    echoes = [StoredEvent("u", "tea0", 0, now, now, list=one) for one in ("0", "0", "4", "other", None)]
    store.deliver([Delivery(echoes, set())])
    catalog = alsolike.load("model").catalog
    week = Activity.of(store, catalog, 7, now)
    assert (week.unit, week.lists, week.clicked, week.covered) == ("day", 3, 1, 3)
    assert week.places.tolist() == [3, 1, 1] + [0] * (len(ITEMS) - 3)
    assert week.over_time["lists"].to_list() == [2, 0, 1]
    np.testing.assert_equal(week.over_time["rate"].to_numpy(), [0.5, np.nan, 0])
    assert week.by_placement.rows() == [("/v1/top", 1, 0, 0), ("home", 2, 1, 0.5)]
    day = Activity.of(store, catalog, 1, now)
    assert (day.unit, day.lists) == ("hour", 2)
    store.database.close()


def test_the_console_can_be_mounted(shop):
    app = Starlette(routes=[Mount("/advice", create_app("model"))])
    text = TestClient(app, "http://localhost", client=("127.0.0.1", 1)).get("/advice/?user=1").text
    assert 'href="./?user=1&amp;cart=' in text
    assert '="/' not in text


def test_the_demo_has_charts_and_an_experiment_on_desktop_and_phone(shop, visit, monkeypatch, capsys):
    gear = Shop(users=1_200, products=70, days=200)
    data = alsolike.read(gear.events(12_000), items=gear.items)
    (verdict,) = alsolike.evaluate(data, ["item-knn"], split="2024-05-15").verdicts
    model = replace(alsolike.train(data, "item-knn"), verdict=verdict)
    monkeypatch.setattr(demo, "run_demo", lambda *_: model.save("model"))
    monkeypatch.setattr(demo, "Shop", lambda: gear)
    monkeypatch.setattr(demo.server, "serve", lambda setup, port: None)
    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as threads:  # apart from Playwright's loop
        patch.setenv("ALSOLIKE_STORE", "real.sqlite")
        assert threads.submit(run, "demo . --serve").result() == 0
    assert not Path("real.sqlite").exists()
    capsys.readouterr()
    assert run("experiment report home-page --model model --json") == 0
    (row,) = json.loads(capsys.readouterr().out)
    store = Store(Path("model"))
    clicked = store.rows("SELECT COUNT(DISTINCT list) FROM alsolike_events")[0][0]
    assert pl.Series([(time.time() - one.time) // DAY for one in store.lists()]).n_unique() == demo.DAYS

    page = visit(shop.server(), viewport={"width": 360, "height": 700})
    expected = {
        "/?user=c00012&cart=p0001": (0, "For customer c00012 item-knn beats"),
        "/activity": (5, f"Lists served1,200in the last 30 days Click-through{clicked / gear.users:.1%}"),
        "/experiments": (2, row["verdict"]),
    }
    for path, (charts, words) in expected.items():
        page.goto(path)
        assert "simulated" in page.inner_text(".banner")
        assert page.locator(".chart svg").count() == charts
        assert words in texts(page, "main")[0]
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") == width
    assert f"{row['lift']:+.1%}".replace("-", "−") in texts(page, ".chart text")
    assert "Revenue per user" in page.inner_text(".guardrails")
