"""How kernels are compiled, and the array types they take.

Kernels are serial and release the GIL, because Numba's own thread pools abort when two threads call them
or do not survive a fork. They have no explicit signatures, which would reject read-only mapped arrays.
A kernel may use its own module, this one and `vectors.py`, since the cache notices edits to no other.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from alsolike.kernels.cache import Cache

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Rows = tuple[Longs, Ints, Floats]  # of a sparse matrix: offsets, columns and values

F = TypeVar("F", bound=Callable[..., Any])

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
    spared = {"no_cfunc_wrapper": True, "no_rewrites": True}  # work that no kernel needs
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, **spared)(function)
    dispatcher._cache = Cache(function)
    return cast(F, dispatcher)
