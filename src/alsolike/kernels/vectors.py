"""A row of floats as one value inside a kernel, so that it stays in the processor's vector registers.

Vectors take `+ - * /` with each other and with numbers. Their size must be known when compiling, so a kernel
is handed `lanes(matrix)`, whose type carries it, and is compiled once per size.
"""

# mypy: allow-untyped-decorators, allow-subclassing-any

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from alsolike.kernels.jit import Floats

Lanes = tuple[int, ...]
LANE = 8  # floats; matrices are padded with zero columns to a multiple of it
LINE = 16  # floats in a cache line
FLAGS = ("reassoc", "contract", "nsz")


def lanes(matrix: Floats) -> Lanes:
    return (0,) * int(matrix.shape[-1] // LANE)


def blank(rows: int, size: int) -> Floats:
    """Zeros with room for a vector of `size` in each row, starting on a cache line."""
    width = -(-size // LANE) * LANE
    memory = np.zeros(rows * width + LINE, np.float32)
    start = -memory.ctypes.data % (4 * LINE) // 4
    return memory[start : start + rows * width].reshape(rows, width)


def holds_vectors(matrix: Floats, *shape: int) -> bool:
    """Whether `load` can safely read it as that many vectors."""
    packed = matrix.dtype == np.float32 and matrix.flags.c_contiguous and matrix.ndim == len(shape) + 1
    return packed and matrix.shape[:-1] == shape and matrix.size > 0 and matrix.shape[-1] % LANE == 0


class Vector(types.Type):
    """Held in pieces whose sizes are powers of two. LLVM takes any other apart, float by float."""

    def __init__(self, size: int) -> None:
        self.size = size
        sizes = [1 << bit for bit in reversed(range(size.bit_length())) if size >> bit & 1]
        self.pieces = [ir.VectorType(ir.FloatType(), count) for count in sizes]
        super().__init__(f"Vector{size}")


@register_model(Vector)
class _Registers(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.LiteralStructType(vector.pieces))


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Iterator[Any]:
    """Of each piece of a row, given the matrix and the row as the first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    address = builder.gep(data, [builder.mul(row, row.type(vector.size))])
    for piece in vector.pieces:
        yield builder.bitcast(address, piece.as_pointer())
        address = builder.gep(address, [row.type(piece.count)])


def spread(builder: Any, number: Any, size: int) -> Any:
    """LLVM's vector of `size` copies of a float."""
    empty, word = ir.VectorType(ir.FloatType(), size)(ir.Undefined), cgutils.int32_t
    first = builder.insert_element(empty, number, word(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(word, size)(None))


def _is_packed(matrix: Any) -> bool:
    return bool(matrix.dtype == types.float32 and matrix.layout == "C")


@intrinsic
def load(_: Any, matrix: Any, row: Any, lanes: Any) -> Any:
    """`matrix[row]`."""
    vector = Vector(LANE * len(lanes))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments, vector)
        return cgutils.pack_struct(builder, [builder.load(address, align=4) for address in addresses])

    return (vector(matrix, row, lanes), emit) if _is_packed(matrix) else None


@intrinsic
def store(_: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """`matrix[row] = vector`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, signature, arguments, vector)
        for piece, address in zip(cgutils.unpack_tuple(builder, arguments[2]), addresses, strict=True):
            builder.store(piece, address, align=4)

    return (types.void(matrix, row, vector), emit) if _is_packed(matrix) and matrix.mutable else None


def _fetch(builder: Any, address: Any, size: int) -> None:
    first, word = builder.bitcast(address, cgutils.voidptr_t), cgutils.int32_t
    shape = ir.FunctionType(ir.VoidType(), [first.type, word, word, word])
    hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    for line in range(0, size, 4 * LINE):  # to read, into every level of the data cache
        builder.call(hint, [builder.gep(first, [word(line)]), word(0), word(3), word(1)])


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, lanes: Any) -> Any:
    """Start `matrix[row]` on its way from memory."""
    vector = Vector(LANE * len(lanes))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _fetch(builder, next(_addresses(context, builder, signature, arguments, vector)), 4 * vector.size)

    return types.void(matrix, row, lanes), emit


@intrinsic
def fetch(_: Any, array: Any, index: Any) -> Any:
    """The same for the cache line that holds `array[index]`. An index out of range does no harm."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        _fetch(builder, builder.gep(data, [arguments[1]]), 1)

    return types.void(array, types.intp), emit


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def each_lane(vector: Any) -> Iterator[Any]:
            for piece in cgutils.unpack_tuple(builder, vector):
                for start in range(0, piece.type.count, LANE):
                    picks = ir.VectorType(cgutils.int32_t, LANE)(list(range(start, start + LANE)))
                    yield builder.shuffle_vector(piece, piece, picks)

        total = None
        for one, other in zip(*map(each_lane, arguments), strict=True):
            product = builder.fmul(one, other, flags=FLAGS)
            total = builder.fadd(total, product, flags=FLAGS) if total else product
        single = ir.FloatType()
        shape = ir.FunctionType(single, [single, ir.VectorType(single, LANE)])
        add_up = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.fadd.v{LANE}f32")
        return builder.call(add_up, [single(-0.0), total], fastmath=FLAGS)

    return types.float32(left, right), emit


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    """Float by float, `right` if it is greater, and so never if it is NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, vector) for vector in arguments), strict=True)
        return cgutils.pack_struct(
            builder, [builder.select(builder.fcmp_ordered(">", b, a), b, a) for a, b in pairs]
        )

    return left(left, right), emit


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @type_callable(operation)
    def result(_: Any) -> Any:
        return lambda left, right: next((side for side in (left, right) if isinstance(side, Vector)), None)

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    @lower_builtin(operation, types.Number, Vector)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def pieces(value: Any, kind: Any) -> Any:
            if isinstance(kind, Vector):
                return cgutils.unpack_tuple(builder, value)
            number = context.cast(builder, value, kind, types.float32)
            return [spread(builder, number, piece.count) for piece in signature.return_type.pieces]

        pairs = zip(*map(pieces, arguments, signature.args), strict=True)
        return cgutils.pack_struct(
            builder, [getattr(builder, instruction)(*pair, flags=FLAGS) for pair in pairs]
        )


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
