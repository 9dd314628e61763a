"""Values in files that only their owner can read, and that last as long as something here refers to them."""

import io
import mmap
import os
import pickle
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import polars as pl

from alsolike.data.shards import Outline

ALIGNMENT = 64  # of arrays in a file, so that vectors start on a cache line
SMALL = 1 << 18  # bytes, up to which a file is read and not mapped


class Folder:
    def __init__(self, parent: "Folder | Path") -> None:
        self.parent = parent  # which must outlast it
        self.path = Path(tempfile.mkdtemp(prefix=".alsolike-", dir=parent))
        self.remove = weakref.finalize(self, _remove, self.path)

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Files(Sequence[Any]):
    """Each is loaded when it is asked for. Arrays are mapped, and changing one leaves the file as it is."""

    folder: Folder | Path
    size: int
    mapped: bool = True

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, place: Any) -> Any:
        with Path(self.folder, str(range(self.size)[place])).open("rb") as file:
            (lengths, _), start = pickle.load(file), file.tell()
            if self.mapped and sum(lengths) > SMALL:
                content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
            else:
                content = memoryview(np.empty(os.fstat(file.fileno()).st_size, np.uint8).data)
                file.readinto(content[start:])
        parts = []
        for length in lengths:
            start += -start % ALIGNMENT
            parts.append(content[start : start + length])
            start += length
        return pickle.loads(parts[0], buffers=parts[1:])

    def outline(self, place: int) -> Outline:
        with Path(self.folder, str(place)).open("rb") as file:
            return cast(Outline, pickle.load(file)[1])

    def put(self, place: int, value: Any) -> None:
        """Whole or not at all, so that a task can be cut short, or run twice at once."""
        import cloudpickle

        stream, arrays = io.BytesIO(), list[pickle.PickleBuffer]()
        cloudpickle.dump(value, stream, 5, arrays.append)
        parts = [stream.getbuffer(), *(array.raw() for array in arrays)]
        draft = Path(self.folder, secrets.token_hex(8))
        with private(draft) as file:
            outline = Outline.of(value) if isinstance(value, pl.DataFrame) else None
            pickle.dump(([part.nbytes for part in parts], outline), file)
            for part in parts:
                file.write(bytes(-file.tell() % ALIGNMENT))
                file.write(part)
        draft.replace(draft.with_name(str(place)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Files, (Path(self.folder), self.size, self.mapped)


def private(path: Path) -> BinaryIO:
    path.touch(0o600)
    return path.open("r+b")


def _remove(path: Path) -> None:
    """Renamed first, so that a task which is still running can add nothing."""
    with suppress(FileNotFoundError):
        shutil.rmtree(path.rename(f"{path}-gone"), ignore_errors=True)
