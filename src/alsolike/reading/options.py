"""What a user can say where a file does not speak for itself."""

from typing import Any, Literal

import msgspec

from alsolike.errors import InputError


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The `[data]` table of alsolike.toml, and the keywords of `read`."""

    columns: dict[str, str | int] = {}  # role to header or column number (from 1); "" leaves a role unused
    encoding: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    events: dict[str, str] = {}  # the shop's name for an event to a kind, or to "ignore"
    weights: dict[str, float] = {}  # by kind
    guests: list[str] | None = None  # the user ids that stand for a guest; if given, none is guessed
    keep_fees: bool = False
    sheet: str | None = None  # of a workbook of events
    sql: str | None = None  # a query for the events; their source is then a database

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Options":
        """From keywords. None stands for the default."""
        try:
            return msgspec.convert({key: value for key, value in given.items() if value is not None}, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"{error}. The options are {', '.join(cls.__struct_fields__)}.") from None
