"""From a query string or a body to a message."""

import asyncio
from collections.abc import Collection
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from alsolike.ranking.rules import Rules
from alsolike.service.intake import FieldError, converted, explained, item_id
from alsolike.service.messages import BATCH, BODY, RULES, Ask, Id

SLOWEST = 10  # seconds in which a body must arrive
REPEATED = {"cart", "fields", "allow", "deny"}
KEYED = {"caps", "boosts", "pins"}  # written KEY=VALUE, as on the command line


async def body(request: Request) -> bytes:
    content = bytearray()
    try:
        async with asyncio.timeout(SLOWEST):
            async for part in request.stream():
                content += part
                if len(content) > BODY:
                    raise HTTPException(413, f"A body may have {BODY:,} bytes. Send it in parts.")
    except TimeoutError:
        raise HTTPException(408, f"The body did not arrive within {SLOWEST} seconds.") from None
    return bytes(content)


def decoded(content: bytes, kind: Any) -> Any:
    try:
        return msgspec.json.decode(content, type=kind, strict=False)
    except msgspec.ValidationError as error:
        raise explained(error) from None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise FieldError("", f"The body is not JSON: {error}.") from None


async def batch(request: Request, kind: Any) -> list[Any]:
    """An array of messages, or one alone."""
    content = await body(request)
    found = decoded(content, list[kind] | kind)
    if isinstance(found, list) and len(found) > BATCH:
        raise HTTPException(413, f"A batch may have {BATCH:,} entries. Send it in parts.")
    return found if isinstance(found, list) else [found]


def parameters(request: Request) -> dict[str, Any]:
    """An empty value counts as none, except that an empty `allow` allows nothing."""
    found: dict[str, Any] = {}
    for name, value in parse_qsl(
        request.scope["query_string"].decode(errors="replace"), keep_blank_values=True
    ):
        if name in REPEATED or (name == "repeats" and value.lower() not in ("true", "false", "1", "0", "")):
            if isinstance(values := found.setdefault(name, []), list) and value:
                values.append(value)
        elif name in KEYED and value:
            key, _, amount = value.rpartition("=")
            found.setdefault(name, {})[key] = amount
        elif name in found:
            raise FieldError(name, f"{name}: give it once.")
        elif value:
            found[name] = value
    return found


def one_id(request: Request, name: str) -> str:
    if not (found := item_id(converted(parameters(request).get(name, ""), Id, name))):
        raise FieldError(name, f"{name}: say which, as in ?{name}=ID.")
    return found


async def ask(request: Request, own: Collection[str]) -> Ask:
    """`own` names the fields of `Ask` that the route takes."""
    given = parameters(request)
    if request.method == "POST":
        given |= decoded(await body(request) or b"{}", dict[str, Any])
    rules = {name: given.pop(name) for name in RULES.intersection(given)}
    for name in given:
        if name not in own:
            raise FieldError(name, f"{name}: no such field. There are: {', '.join([*own, *sorted(RULES)])}.")
    for name, value in rules.items():
        if isinstance(value, list | dict) and len(value) > BATCH:
            raise FieldError(name, f"{name}: at most {BATCH:,} entries. For more, use a filter.")
        if name in ("allow", "deny") and value is not None:
            rules[name] = [item_id(one) for one in converted(value, list[Id], name)]
    if rules:
        valid = converted(rules, Rules)
        given["rules"] = {name: getattr(valid, name) for name in sorted(rules)}
    found: Ask = converted(given, Ask)
    return found
