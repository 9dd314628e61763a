"""The ASGI application."""

import os
from collections.abc import Awaitable, Callable
from os import PathLike
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from alsolike.service.console import pages
from alsolike.service.service import Service, Setup
from alsolike.service.upkeep import Upkeep
from alsolike.service.web import openapi
from alsolike.service.web.guard import KEY, Guard, failure, reply
from alsolike.service.web.routes import ENDPOINTS, Endpoint

Place = str | PathLike[str]


def create_app(
    model: Place,
    *,
    store: str | None = None,
    config: Place | None = None,
    items: Place | None = None,
    key: str | None = None,
) -> Starlette:
    """The service for a model folder, ready to answer. `app.state` has its `service` and its `upkeep`.

    An app that mounts it must enter `app.state.upkeep.running()` in its own lifespan.
    """
    service = Service(
        Setup(Path(model), store, Path(config) if config else None, Path(items) if items else None)
    )
    upkeep = Upkeep(service)
    routes: list[BaseRoute] = [
        Route(endpoint.path, _handler(endpoint, service), methods=endpoint.methods) for endpoint in ENDPOINTS
    ]
    app = Starlette(
        routes=[*routes, *openapi.routes(), *pages.routes(service)],
        middleware=[Middleware(Guard, service, os.environ.get(KEY, "") if key is None else key)],
        exception_handlers={HTTPException: _refusal},
        lifespan=lambda app: upkeep.running(),
    )
    app.state.service, app.state.upkeep = service, upkeep
    return app


def _handler(endpoint: Endpoint, service: Service) -> Callable[[Request], Awaitable[Response]]:
    async def handle(request: Request) -> Response:
        result = await endpoint.handler(service, request)
        return result if isinstance(result, Response) else reply(result)

    return handle


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 404:
        error = HTTPException(404, "There is no such route. /docs lists them, such as /v1/recommend.")
    return failure(error)
