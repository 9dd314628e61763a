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
        raise InputError(f"{str(error).replace('$.', '')}.{hint}") from error
