"""Keeps compiled kernels on disk, one file for each kernel and set of argument types.

Numba's own cache fails to import without a writable folder, runs whatever file it finds, misses edits to a
helper in another module, can mix up two files that are written at once, and starts the whole compiler in
order to load. This one takes its place.
"""

# mypy: allow-subclassing-any

import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

HERE = Path(__file__).parent
SHARED = ("cache.py", "jit.py", "vectors.py")  # all that a kernel may be built from, besides its own module
SEAL = sha256().digest_size  # bytes at the start of a file


class Cache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.kernel, self.source = function.__name__, Path(function.__code__.co_filename)
        self.stamp = _stamp(self.source)  # now, as an upgrade may replace it under a running process

    def load_overload(self, arguments: Any, context: Any) -> Any:
        name = self._name(arguments, context)
        for folder in _folders():
            with suppress(OSError):
                content = _read_trusted(folder / name)
                if content[:SEAL] == self._seal(name, content[SEAL:]):
                    rtsys.initialize(context)
                    return CompileResult._rebuild(context, *pickle.loads(content[SEAL:]))
        return None

    def save_overload(self, arguments: Any, compiled: Any) -> None:
        name, code = self._name(arguments, compiled.target_context), dumps(compiled._reduce())
        for folder in _folders():
            with suppress(OSError):
                return _write(folder / name, self._seal(name, code) + code)
        return None

    def _name(self, arguments: Any, context: Any) -> str:
        variant = repr((self.source, arguments, context.codegen().magic_tuple(), sys.version))
        return f"{self.source.stem}.{self.kernel}.{sha256(variant.encode()).hexdigest()[:16]}.kernel"

    def _seal(self, name: str, code: bytes) -> bytes:
        """Differs if the file is stale, damaged or renamed."""
        return sha256(self.stamp + name.encode() + code).digest()


@cache
def _stamp(source: Path) -> bytes:
    texts = b"".join(path.read_bytes() for path in (source, *(HERE / name for name in SHARED)))
    return sha256(texts + f"{numba.__version__} {np.__version__}".encode()).digest()


def _folders() -> Iterator[Path]:
    """The first that can be written gets the file."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR)
        return
    yield HERE / "__pycache__"
    yield Path(user_cache_dir("alsolike", False))
    with suppress(OSError):
        yield Path(tempfile.gettempdir(), f"alsolike-{_user()}")


def _user() -> int:
    return os.geteuid() if os.name == "posix" else 0


def _read_trusted(path: Path) -> bytes:
    """Loading runs the file, so only this user, or one who can change the package anyway, may write to it."""
    if os.name != "posix":
        return path.read_bytes()
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        facts = os.fstat(file.fileno())
        if facts.st_uid not in (0, _user(), HERE.stat().st_uid) or facts.st_mode & 0o022:
            raise PermissionError(path)
        return file.read()


def _write(path: Path, content: bytes) -> None:
    """All at once, and for anybody to read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as private:
        with open(draft := Path(private, path.name), "xb", opener=partial(os.open, mode=0o644)) as file:
            file.write(content)
        draft.replace(path)
