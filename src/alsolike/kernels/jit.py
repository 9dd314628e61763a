"""How kernels are compiled, and the array types they take.

Kernels are serial and release the GIL, because Numba's own thread pools abort when two threads call them
or do not survive a fork. They have no explicit signatures, which would reject read-only mapped arrays.
A kernel may use its own module, this one and `vectors.py`, since the cache notices edits to no other.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Rows = tuple[Longs, Ints, Floats]  # of a sparse matrix: offsets, columns and values

F = TypeVar("F", bound=Callable[..., Any])

# Numba's cache goes by a kernel's name and its own file. This joins the name, to cover the shared files.
STAMP = zlib.crc32(Path(__file__).read_bytes() + Path(__file__).with_name("vectors.py").read_bytes())

u = np.uint64  # an unsigned index is spared the test for counting from the end


def kernel(function: F) -> F:
    """Compile with exact floating-point semantics."""
    return _compiled(function, fastmath=False)


def fast_kernel(function: F) -> F:
    """Compile with leave to reorder sums and fuse products. NaN and infinity keep their meaning."""
    return _compiled(function, fastmath={"reassoc", "contract", "arcp", "nsz"})


def helper(function: F) -> F:
    """Compile as a part of the kernels that call it, with their settings. Python would run it uncompiled."""
    return cast(F, register_jitable(no_rewrites=True)(function))


def _compiled(function: F, fastmath: set[str] | bool) -> F:
    function.__qualname__ += f"_{STAMP:x}"
    spared = {"no_cfunc_wrapper": True, "no_rewrites": True}  # work that no kernel needs
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, **spared)(function)
    with suppress(RuntimeError):  # no folder can be written, so each run compiles
        dispatcher.enable_caching()
    return cast(F, dispatcher)
