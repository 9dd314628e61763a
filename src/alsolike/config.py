"""alsolike.toml. None is ever needed, and the command line overrides it."""

from pathlib import Path
from typing import Any

import msgspec

from alsolike.errors import InputError, checked
from alsolike.ranking.rules import Rules
from alsolike.reading import Options

DEFAULT = Path("alsolike.toml")


class Train(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: str = "auto"
    params: dict[str, Any] = {}


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    data: Options = msgspec.field(default_factory=Options)
    train: Train = msgspec.field(default_factory=Train)
    rules: dict[str, Any] = {}  # only what was written, so that the rest can come from the model


def read_config(path: Path | None) -> Config:
    if path is None and not DEFAULT.exists():
        return Config()
    path = path or DEFAULT
    try:
        config = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=Config)
        checked(Rules, config.rules)
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"{path}: {str(error).replace('$.', '')}") from error
    return config
