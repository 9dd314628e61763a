"""What every request passes: who may ask, how many at once, and what becomes of an error."""

import base64
import binascii
import hmac
import ipaddress
import logging
import time
from functools import cache, lru_cache
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from alsolike.errors import InputError
from alsolike.service import metrics
from alsolike.service.lists.answers import UnknownItemError
from alsolike.service.messages import Problem
from alsolike.service.service import Service

KEY = "ALSOLIKE_API_KEY"
PROBES = ("/health", "/ready")  # answered for anyone, however busy
PUBLIC = ("/docs", "/openapi.json")  # the same for every shop, so they need no key
PAGES = ("/", "/activity", "/experiments", "/docs")  # which a link on another site may open
HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"frame-ancestors 'none'"),
]
log = logging.getLogger("alsolike.service")


def reply(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


@lru_cache(64)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, service: Service, key: str) -> None:
        self.app, self.service, self.key = app, service, key.encode()
        self.under_way = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status, settings = time.perf_counter(), 0, self.service.config.value.serve
        path = scope["path"].removeprefix(scope.get("root_path", ""))

        async def sent(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *HEADERS]
            await send(message)

        self.under_way += 1
        try:
            if path not in PROBES:
                self._admit(scope, path)
                if self.under_way > settings.most_requests:
                    raise HTTPException(
                        503, "Too many requests are under way. Try again.", {"Retry-After": "1"}
                    )
            await self.app(scope, receive, sent)
        except ClientDisconnect:
            status = 499
        except Exception as error:
            if status:
                raise
            await failure(error)(scope, receive, sent)
        finally:
            self.under_way -= 1
        # Only a route's own pattern is recorded: a query string, or a mistaken path, may hold an id.
        route, seconds = getattr(scope.get("route"), "path", "other"), time.perf_counter() - start
        _timer(route, status).observe(seconds)
        if settings.access_log:
            facts = {
                "method": scope["method"],
                "route": route,
                "status": status,
                "ms": round(1e3 * seconds, 2),
            }
            log.info("request", extra={"facts": facts})
        return None

    def _admit(self, scope: Scope, path: str) -> None:
        headers = dict(scope["headers"])
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if self.key and scheme.lower() == b"bearer" and hmac.compare_digest(token.strip(), self.key):
            return  # no browser adds this by itself
        host = headers.get(b"host", b"").decode("latin-1").lower()
        if not self.key:
            self._check_local(scope, host)
        elif not path.startswith(PUBLIC) and not hmac.compare_digest(_password(scheme, token), self.key):
            ask = "Bearer" if path.startswith("/v1/") else 'Basic realm="alsolike"'
            raise HTTPException(
                401, "Send the key as `Authorization: Bearer KEY`.", {"WWW-Authenticate": ask}
            )
        foreign = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
        followed = headers.get(b"sec-fetch-dest") == b"document" and scope["method"] == "GET"
        origin = headers.get(b"origin", b"").decode("latin-1").lower()
        if (origin and origin.partition("://")[2] != host) or (foreign and not (followed and path in PAGES)):
            raise HTTPException(
                403, "Another site's page may not call this service. Call it from your back end."
            )

    def _check_local(self, scope: Scope, host: str) -> None:
        """A foreign name can be made to resolve to loopback, but it still shows in `Host`."""
        name = host if host.endswith("]") else host.rpartition(":")[0] or host
        if not is_loopback(name) or (scope.get("client") and not is_loopback(scope["client"][0])):
            raise HTTPException(403, f"Without a key, only localhost is served. Set {KEY}.")


def failure(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return reply(Problem(error=error.detail), error.status_code, dict(error.headers or {}))
    if isinstance(error, InputError):
        status = 404 if isinstance(error, UnknownItemError) else 400
        return reply(Problem(error=str(error), field=getattr(error, "field", None) or None), status)
    if isinstance(error, OSError):
        return reply(
            Problem(error=f"{str(error).rstrip('.')}. Send it again later."), 503, {"Retry-After": "1"}
        )
    log.error("request failed", exc_info=error)
    return reply(Problem(error="The service failed. Its log has the cause."), 500)


def _password(scheme: bytes, token: bytes) -> bytes:
    """Of a browser's own login form, where any name will do."""
    try:
        return base64.b64decode(token).partition(b":")[2] if scheme.lower() == b"basic" else b""
    except binascii.Error:
        return b""


@cache
def _timer(route: str, status: int) -> Any:
    return metrics.REQUESTS.labels(route, status)
