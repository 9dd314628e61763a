"""The one error that users are meant to see."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

S = TypeVar("S", bound=msgspec.Struct)


class InputError(ValueError):
    """A mistake in a file, option or request. The message names the cause and the fix."""


def checked(kind: type[S], given: Mapping[str, Any], base: S | None = None) -> S:
    """Settings from a user's values, laid over `base`. Text is read as the type that a setting needs."""
    try:
        return msgspec.convert((msgspec.to_builtins(base) or {}) | dict(given), kind, strict=False)
    except msgspec.ValidationError as error:
        known = ", ".join(kind.__struct_fields__) or "none"
        hint = (
            f" The settings are: {known}." if str(error).endswith("`") and " - at " not in str(error) else ""
        )
        raise InputError(f"{_plain(str(error))}.{hint}") from error


def _plain(message: str) -> str:
    """A message of msgspec's with the setting first, and types in words."""
    cause, _, place = message.partition(" - at ")
    words = {"int": "a whole number", "float": "a number", "str": "text", "bool": "true or false"}
    for kind, word in words.items():
        cause = cause.replace(f"`{kind}`", word)
    return f"{place.strip('`$.').removesuffix('[...]')}: {cause}" if place else cause
