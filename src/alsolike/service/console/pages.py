"""The console's routes. Links are relative, so that the app can be mounted anywhere."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Literal

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Route

from alsolike.errors import InputError
from alsolike.service.console import browsing
from alsolike.service.console.browsing import View
from alsolike.service.console.studio import Studio
from alsolike.service.console.templating import render
from alsolike.service.intake import converted
from alsolike.service.messages import Message
from alsolike.service.service import Service
from alsolike.service.web import parsing

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data: http: https:; form-action 'self'"

Values = dict[str, Any]


class Period(Message, frozen=True):
    days: Literal[1, 7, 30] = 30


def routes(service: Service) -> list[BaseRoute]:
    studio = Studio(service)

    async def lists(request: Request, values: Values) -> None:
        values["view"] = view = converted(parsing.parameters(request), View)
        await _browse(service, view, values)

    async def activity(request: Request, values: Values) -> None:
        days = converted(parsing.parameters(request), Period).days
        values["drawn"] = await studio.draw("activity", days)

    async def experiments(request: Request, values: Values) -> None:
        values["drawn"] = await studio.draw("experiments")

    def page(path: str, template: str, fill: Callable[[Request, Values], Awaitable[None]]) -> Route:
        """A failure is shown on the page, beside whatever was filled in before it."""

        async def handle(request: Request) -> Response:
            status, values = 200, {"view": View(), "page": fill.__name__}
            try:
                await fill(request, values)
            except (InputError, OSError) as error:
                status, values["error"] = 400 if isinstance(error, InputError) else 503, str(error)
            values |= {
                "model": service.snapshot().recommender,
                "config": service.config.value,
                "problems": request.app.state.upkeep.problems,
            }
            text = await asyncio.to_thread(render, template, **values)
            return HTMLResponse(text, status, {"Content-Security-Policy": POLICY})

        return Route(path, handle)

    return [
        page("/", "lists.html", lists),
        page("/activity", "drawn.html", activity),
        page("/experiments", "drawn.html", experiments),
    ]


async def _browse(service: Service, view: View, values: Values) -> None:
    catalog = (await service.current()).recommender.catalog
    values["cart"] = [browsing.product(catalog, name) for name in view.cart]
    if view.user:
        values["history"] = await browsing.history(service, view.user)
    else:
        values["examples"] = browsing.example_customers(service)
    if text := view.q.strip():
        values["products"] = await asyncio.to_thread(browsing.products_matching, catalog, text)
        values["customers"] = await browsing.customers_matching(service, text)
    elif view.item:
        values["product"] = browsing.product(catalog, view.item)
        values["shown"] = await browsing.shown(service, "similar", view.ask(item=view.item, cart=[]))
        values["standing"] = (await service.why_not(view.ask(item=view.item))).reason
    else:
        values["shown"] = await browsing.shown(service, "recommend", view.ask())
