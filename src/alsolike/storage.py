"""Saved models: a folder with `manifest.json` and one subfolder of arrays and tables that it names.

`previous.json` names another, for the version before. A manifest is a tree of the model's dataclasses.
Nothing in a saved model is code, and only this package's own types can be built from it.
"""

import dataclasses
import importlib
import json
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from alsolike.errors import InputError

FORMAT = 1
MANIFEST, PREVIOUS = "manifest.json", "previous.json"


class DamagedError(InputError):
    """A saved model cannot be read."""


def save(thing: Any, folder: Path, noted: Mapping[str, Any] | None = None) -> None:
    """Write `thing` so that `folder` holds either all of it or, if interrupted, what it held before.

    What it held becomes the previous version, unless that is damaged or was held back from serving.
    """
    check_destination(folder)
    now = time.time()
    version = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{secrets.token_hex(2)}"
    _write(
        thing, folder, MANIFEST, {"version": version, "saved": now, **(noted or {})}, lambda: _keep(folder)
    )


def rewrite(thing: Any, folder: Path, manifest: str, noted: Mapping[str, Any]) -> None:
    """Replace the content of the version that has these notes, and keep no copy of it."""

    def unchanged() -> None:
        if notes(folder, manifest)["version"] != noted["version"]:
            raise OSError(f"A new model was saved to {folder} while the old one was being rewritten")

    _write(thing, folder, manifest, noted, unchanged)


def notes(folder: Path, manifest: str = MANIFEST) -> dict[str, Any]:
    """A version's name, when it was saved, and whatever else was noted of it."""
    saved = (folder / manifest).stat().st_mtime
    return {"version": "unnamed", "saved": saved} | dict(_read(folder / manifest).get("notes", {}))


def annotate(folder: Path, manifest: str, **more: Any) -> None:
    content = _read(folder / manifest) | {"notes": notes(folder, manifest) | more}
    replace_file(folder / manifest, json.dumps(content, indent=1).encode())


def swap(folder: Path) -> None:
    """Exchange the latest version and the previous one."""
    latest = (folder / MANIFEST).read_bytes()
    replace_file(folder / MANIFEST, (folder / PREVIOUS).read_bytes())
    replace_file(folder / PREVIOUS, latest)


def discard(folder: Path, manifest: str) -> None:
    """Drop a version, unless it is the only one."""
    if (folder / PREVIOUS).exists():
        if manifest == MANIFEST:
            swap(folder)
        (folder / PREVIOUS).unlink()


def tidy(folder: Path) -> None:
    """Delete the parts that no version names, and what interrupted saves left."""
    folder = folder.resolve()
    named = "".join(
        path.read_text("utf-8", "replace") for path in (folder / MANIFEST, folder / PREVIOUS) if path.exists()
    )
    drafts = [path for path in folder.parent.iterdir() if path.name.startswith(_draft(folder))]
    for old in drafts + [parts for parts in folder.glob("parts-*") if parts.name not in named]:
        shutil.rmtree(old, ignore_errors=True)


def replace_file(path: Path, content: bytes) -> None:
    """All at once, and readable only by its owner."""
    draft = path.with_name(f".{path.name}.new")
    draft.touch(0o600)
    draft.write_bytes(content)
    _flush(draft)
    draft.replace(path)


def _write(
    thing: Any, folder: Path, manifest: str, noted: Mapping[str, Any], before: Callable[[], None]
) -> None:
    """`before` is called just before an existing manifest is replaced."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=_draft(folder), dir=folder.parent, ignore_cleanup_errors=True
    ) as name:
        draft = Path(name)
        parts = Path(tempfile.mkdtemp(prefix="parts-", dir=draft))
        content = {
            "format": FORMAT,
            "parts": parts.name,
            "notes": noted,
            "content": _encode(thing, parts, ""),
        }
        (draft / manifest).write_text(json.dumps(content, indent=1), encoding="utf-8")
        for file in (*parts.iterdir(), draft / manifest):
            _flush(file)
        if (folder / MANIFEST).exists():
            before()
            parts.rename(folder / parts.name)
            (draft / manifest).replace(folder / manifest)
        else:
            draft.replace(folder)
    tidy(folder)


def _keep(folder: Path) -> None:
    with suppress(InputError):
        load(folder)
        if not notes(folder).get("held"):
            replace_file(folder / PREVIOUS, (folder / MANIFEST).read_bytes())


def _draft(folder: Path) -> str:
    return f".{folder.name}.saving-"


def _flush(file: Path) -> None:
    file.chmod(0o600)
    with file.open("r+b") as handle:
        os.fsync(handle)


def _read(manifest: Path) -> Any:
    return json.loads(manifest.read_text(encoding="utf-8"))


def check_destination(folder: Path) -> None:
    """Refuse to save over anything but a model or an empty folder."""
    ours = (folder / MANIFEST).is_file() and any(folder.glob("parts-*"))
    if folder.exists() and not ours and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a saved model. Choose another folder.")


def load(folder: Path, name: str = MANIFEST) -> Any:
    if not (folder / name).is_file():
        raise InputError(
            f"There is no saved model in {folder}. Make one with: alsolike train EVENTS -o {folder}"
        )
    manifest = None
    try:
        manifest = _read(folder / name)
        if manifest["format"] <= FORMAT:
            return _decode(manifest["content"], folder / manifest["parts"])
    except PermissionError as error:
        raise InputError(f"{folder} is private to the user who trained it: {error.strerror}.") from error
    except (OSError, EOFError, ValueError, LookupError, TypeError, pl.exceptions.PolarsError) as error:
        if manifest and manifest != _read(folder / name):  # it was replaced while it was being read
            return load(folder, name)
        raise damaged(folder, str(error)) from error
    raise InputError(
        f"{folder} has format {manifest['format']}, and this release reads {FORMAT}. Upgrade alsolike."
    )


def damaged(folder: Path, cause: str) -> DamagedError:
    return DamagedError(
        f"The model in {folder} is damaged ({cause}). Restore it from a copy, or train again."
    )


def adopt(array: NDArray[Any], path: Path) -> bool:
    """If `array` maps a whole .npy file, put that file at `path` too, without reading it into memory."""
    source: Any = array
    while isinstance(source.base, np.ndarray):
        source = source.base
    whole = (source.shape, source.strides, source.dtype) == (array.shape, array.strides, array.dtype)
    if not (isinstance(source, np.memmap) and whole and source.filename and Path(source.filename).exists()):
        return False
    try:
        path.hardlink_to(source.filename)
    except OSError:  # it is on another file system
        shutil.copyfile(source.filename, path)
    return True


def _encode(thing: Any, parts: Path, name: str) -> Any:
    if isinstance(thing, np.ndarray):
        if not (isinstance(thing, np.memmap) and adopt(thing, parts / f"{name}.npy")):
            np.save(parts / f"{name}.npy", np.ascontiguousarray(thing), allow_pickle=False)
        return {"array": f"{name}.npy", "dtype": thing.dtype.name, "shape": thing.shape}
    if isinstance(thing, pl.DataFrame | pl.Series):
        pl.DataFrame(thing).write_parquet(parts / f"{name}.parquet")
        return {"series" if isinstance(thing, pl.Series) else "table": f"{name}.parquet"}
    if isinstance(thing, tuple):
        return [_encode(member, parts, f"{name}.{number}") for number, member in enumerate(thing)]
    kind = f"{type(thing).__module__.removeprefix('alsolike.')}:{type(thing).__name__}"
    if isinstance(thing, msgspec.Struct):
        return {"type": kind, "settings": msgspec.to_builtins(thing)}
    if dataclasses.is_dataclass(thing):
        names = [field.name for field in dataclasses.fields(thing)]
        fields = {key: _encode(getattr(thing, key), parts, f"{name}.{key}".lstrip(".")) for key in names}
        return {"type": kind, "fields": fields}
    return thing.item() if isinstance(thing, np.generic) else thing


def _decode(node: Any, parts: Path) -> Any:
    if isinstance(node, list):
        return tuple(_decode(member, parts) for member in node)
    if not isinstance(node, dict):
        return node
    if "array" in node:
        # Copy-on-write: processes share the pages, and kernels need no second, read-only compilation.
        array = np.asarray(np.load(parts / node["array"], mmap_mode="c", allow_pickle=False))
        if (array.dtype.name, list(array.shape)) != (node["dtype"], node["shape"]):
            raise ValueError(f"{node['array']} is not the array that was saved")
        return array
    if "type" not in node:
        table = pl.read_parquet(parts / (node.get("table") or node["series"]), glob=False)
        return table if "table" in node else table.to_series()
    kind = _own_type(node["type"])
    if "settings" in node:
        return msgspec.convert(node["settings"], kind)
    return kind(**{key: _decode(member, parts) for key, member in node["fields"].items()})


def _own_type(name: str) -> Any:
    module, _, member = name.partition(":")
    try:
        kind = getattr(importlib.import_module(f"alsolike.{module}"), member)
    except (ImportError, AttributeError):
        kind = None
    plain_data = isinstance(kind, type) and (
        dataclasses.is_dataclass(kind) or issubclass(kind, msgspec.Struct)
    )
    if not plain_data or kind.__module__ != f"alsolike.{module}":
        raise ValueError(f"{name} is not a part of a model")
    return kind
