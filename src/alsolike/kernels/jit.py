"""How kernels are compiled, and the array types they take.

Kernels are serial and release the GIL, because Numba's own thread pools abort when two threads call them
or do not survive a fork. They have no explicit signatures, which would reject read-only mapped arrays. The
cache misses edits to a helper in another file, so the only shared helpers are in `vectors.py`: after editing
that, delete `__pycache__`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with exact floating-point semantics."""
    return cast(F, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def fast_kernel(function: F) -> F:
    """Compile with leave to reorder sums and fuse products. NaN and infinity keep their meaning."""
    flags = {"reassoc", "contract", "arcp", "nsz"}
    return cast(F, numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=flags)(function))
