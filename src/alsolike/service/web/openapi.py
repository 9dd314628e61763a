"""The API's description, made from the routes' own types, and a page that shows it offline."""

from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import msgspec
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from alsolike.ranking.rules import Rules
from alsolike.service.messages import BATCH, Ask, Entry, Problem
from alsolike.service.web.guard import PROBES, reply
from alsolike.service.web.parsing import KEYED
from alsolike.service.web.routes import ENDPOINTS, Endpoint

PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>alsolike API</title>
<link rel="icon" href="data:,"><link rel="stylesheet" href="docs/assets/swagger-ui.css">
<div id="api"></div><script src="docs/assets/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "openapi.json", dom_id: "#api", validatorUrl: null})</script></html>"""


def routes() -> list[BaseRoute]:
    async def page(request: Request) -> Response:
        return HTMLResponse(PAGE)

    async def description(request: Request) -> Response:
        return reply(document() | {"servers": [{"url": request.scope.get("root_path") or "/"}]})

    package = find_spec("swagger_ui")  # only its files are needed
    assert package and package.origin
    assets = StaticFiles(directory=Path(package.origin).with_name("static"))
    return [Route("/docs", page), Route("/openapi.json", description), Mount("/docs/assets", assets)]


@cache
def document() -> dict[str, Any]:
    components: dict[str, Any] = {}

    def schema(kind: Any) -> dict[str, Any]:
        (found,), parts = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        components.update(parts)
        return found

    def content(kind: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema(kind)}}}

    def operation(endpoint: Endpoint, method: str) -> dict[str, Any]:
        result, fields = get_type_hints(endpoint.handler)["return"], _fields(endpoint)
        found: dict[str, Any] = {
            "summary": endpoint.handler.__doc__,
            "responses": {
                "200": {"description": "Done"} | ({} if result is Response else content(result)),
                "default": {"description": "The cause, and any field at fault"} | content(Problem),
            },
        } | ({"security": []} if endpoint.path in PROBES else {})
        if endpoint.batch:
            kind = Annotated[list[endpoint.batch], msgspec.Meta(max_length=BATCH)]  # type: ignore[name-defined]
            return found | {"requestBody": {"required": True} | content(kind)}
        if method == "POST":
            shape = {"type": "object", "properties": {name: schema(kind) for name, kind in fields.items()}}
            shape |= {"required": [endpoint.needs]} if endpoint.needs else {}
            example = {"n": 10} | ({endpoint.needs: "ID"} if endpoint.needs else {})
            return found | {
                "requestBody": {"content": {"application/json": {"schema": shape, "example": example}}}
            }
        return found | {
            "parameters": [
                {"name": name, "in": "query", "required": name == endpoint.needs}
                | {"schema": schema(list[str] if name in KEYED else kind)}
                | ({"description": "Each as KEY=VALUE"} if name in KEYED else {})
                for name, kind in fields.items()
            ]
        }

    paths: dict[str, dict[str, Any]] = {}
    for endpoint in ENDPOINTS:
        for method in endpoint.methods:
            paths.setdefault(endpoint.path, {})[method.lower()] = operation(endpoint, method)
    components["Answer"]["properties"]["items"]["items"] = schema(Entry)
    return {
        "openapi": "3.1.0",
        "info": {"title": "alsolike", "version": version("alsolike")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"key": []}],
    }


def _fields(endpoint: Endpoint) -> dict[str, Any]:
    own = {field.name: field.type for field in msgspec.structs.fields(Ask) if field.name in endpoint.asks}
    rules = {field.name: field.type for field in msgspec.structs.fields(Rules) if endpoint.asks}
    return own | rules | ({endpoint.needs: str} if endpoint.needs else {})
