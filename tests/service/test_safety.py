"""Who may ask, what may be asked, and how a mistake is answered."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from service.shops import MARKUP, run
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from alsolike.service import create_app
from alsolike.service.messages import BATCH, BODY

VIEW = {"user": "u", "item": "tea1", "event": "view"}


def test_any_address_but_loopback_needs_a_key(shop, capsys):
    assert run("serve model --host 0.0.0.0") == 2
    assert "ALSOLIKE_API_KEY" in capsys.readouterr().err
    assert run("serve nothing --port 0") == 2
    assert not (shop.folder / "nothing.live").exists()


def test_without_a_key_a_foreign_page_can_neither_read_nor_write(shop):
    api = shop.app()
    foreign = [{"Host": "shop.example"}, {"Host": "localhost.example:80"}, {"Origin": "http://localhost:81"}]
    for headers in [*foreign, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}]:
        assert api.http.get("/v1/top", headers=headers).status_code == 403
        assert api.http.post("/v1/events", json=[VIEW], headers=headers).status_code == 403
    assert not api.store.rows("SELECT * FROM alsolike_events")
    for headers in [{"Host": "[::1]:8000"}, {"Host": "127.0.0.1"}, {"Origin": "http://localhost"}]:
        assert api.http.get("/v1/top", headers=headers).status_code == 200


def test_with_a_key_only_probes_and_docs_are_open(shop):
    http, right = shop.app(key="sesame").http, {"Authorization": "Bearer sesame", "Host": "shop.example"}
    for path in ("/v1/top", "/v1/status", "/metrics"):
        for wrong in ("", "Bearer ", "Bearer sesam", "sesame", "Basic !!!", "Basic c2VzYW1l"):
            assert http.get(path, headers={"Authorization": wrong}).status_code == 401
        assert (
            http.get(path, headers=right).status_code
            == http.get(path, auth=("me", "sesame")).status_code
            == 200
        )
    assert all(http.get(path).status_code == 200 for path in ("/health", "/ready", "/docs", "/openapi.json"))
    # A browser repeats a login by itself, so it does not vouch for the page that asks.
    assert (
        http.post("/v1/events", auth=("me", "sesame"), headers={"Origin": "http://localhost:81"}).status_code
        == 403
    )


def test_a_mistake_names_its_field_and_stores_nothing(shop):
    api = shop.app()
    queries = {
        "n=0": "n",
        "n=201": "n",
        "n=x": "n",
        "usr=1": "usr",
        "placement=x": "placement",
        "user=%00": "user",
    }
    queries |= {
        "diversity=2": "diversity",
        "caps=brand": "caps[...]",
        "fields=x": "fields",
        "n=200&page=6": "page",
    }
    queries |= {"filter=" + "x" * 2001: "filter", "filter=price": "filter", "user=1&user=2": "user"}
    for query, field in queries.items():
        response = api.http.get(f"/v1/recommend?{query}")
        assert (response.status_code, response.json().get("field")) == (400, field), query
    events = [{"item": None}, {"user": ""}, {"event": "tickle"}, {"timestamp": "2999-01-01T00:00:00Z"}]
    events += [{"timestamp": "yesterday"}, {"quantity": 0}, {"rating": 50, "event": "rating"}, {"colour": 1}]
    for wrong in events:
        response = api.http.post("/v1/events", json=[VIEW, VIEW | wrong])
        assert (response.status_code, response.json()["field"]) == (400, f"[1].{next(iter(wrong))}")
    for wrong in ({"price": -1}, {"stock": "many"}, {"colour": ["red"]}, {"item": " "}):
        assert (
            api.http.post("/v1/items", json=[{"item": "tea1"} | wrong]).json()["field"]
            == f"[0].{next(iter(wrong))}"
        )
    assert not api.store.rows("SELECT item FROM alsolike_events") + api.store.changes()


def test_every_refusal_is_json(shop):
    http = shop.app().http
    refusals = [
        (400, http.post("/v1/events", content=b"[{")),
        (400, http.post("/v1/events", content=b'[{"user": "\xff"}]')),
        (400, http.post("/v1/recommend", content=b'{"a":' * 100_000)),
        (400, http.post("/v1/recommend", json={"deny": ["x"] * (BATCH + 1)})),
        (400, http.post("/v1/predict", json=[{"item": "tea1"}])),
        (400, http.delete("/v1/users")),
        (404, http.get("/v1/similar", params={"item": MARKUP})),
        (404, http.delete("/v1/items?item=nope")),
        (404, http.get("/v2/top")),
        (405, http.get("/v1/events")),
        (413, http.post("/v1/events", json=[VIEW] * (BATCH + 1))),
        (413, http.post("/v1/events", content=iter([b" " * BODY, b"[]"]))),
    ]
    for status, response in refusals:
        assert (response.status_code, response.headers["content-type"]) == (status, "application/json")
        assert response.json()["error"]
        assert response.headers["x-content-type-options"] == "nosniff"


def test_overload_is_shed_and_passes(shop):
    shop.configure("[serve]\nmost_requests = 8\n")
    transport = httpx2.ASGITransport(create_app("model"))

    async def flood():
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as http:
            burst = await asyncio.gather(*(http.get(path) for path in ["/v1/top"] * 30 + ["/health"]))
            return [*burst, await http.get("/v1/top")]

    responses = asyncio.run(flood())
    assert [response.status_code for response in responses] == [200] * 8 + [503] * 22 + [200] * 2
    assert responses[8].headers["retry-after"] == "1"


def test_it_can_be_mounted(shop):
    inner = create_app("model", key="sesame")

    @asynccontextmanager
    async def lifespan(app):
        async with inner.state.upkeep.running():
            yield

    with TestClient(Starlette(routes=[Mount("/lists", inner)], lifespan=lifespan)) as http:
        assert http.get("/lists/v1/top").status_code == 401
        assert http.get("/lists/v1/top", headers={"Authorization": "Bearer sesame"}).json()["items"]
        assert http.get("/lists/openapi.json").json()["servers"] == [{"url": "/lists"}]
    assert len(inner.state.service.store.lists()) == 1


@pytest.mark.filterwarnings("ignore")
def test_schemathesis_finds_no_server_error(any_shop):
    server = any_shop.server()
    operations = [
        found.ok()
        for found in schemathesis.openapi.from_url(f"{server.url}/openapi.json").get_all_operations()
    ]
    assert len(operations) >= 17
    modes = schemathesis.GenerationMode
    cases = st.one_of(
        one.as_strategy(mode) for one in operations for mode in (modes.POSITIVE, modes.NEGATIVE)
    )

    @settings(
        max_examples=150,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def check(case):
        case.call_and_validate(checks=[schemathesis.checks.not_a_server_error])

    check()
    assert server.items(user=7)
    assert server.get("/health") == {"status": "ok"}


def test_the_docs_work_offline(shop, browser):
    server, page, asked = shop.server(), browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{server.url}/docs")
    page.get_by_text("The live model, and whatever needs attention").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    page.get_by_text('"item-knn"').wait_for()
    assert all(url.startswith((server.url, "data:")) for url in asked)
