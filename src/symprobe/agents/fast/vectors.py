"""Short float32 vectors that compiled loops keep in registers, with `+`, `-` and `*`.

Left to itself, the compiler makes such loops scalar, fearing that the arrays overlap. A width is
given as a tuple of that length, because a tuple's length is known when the loop is compiled.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from symprobe.support.kernels import can_cache

# The fast path's loops write to arrays that NumPy has allocated, which makes them quick to compile.
compiled = njit(cache=can_cache(), fastmath=True, error_model="numpy", nogil=True)
Width = tuple[int, ...]
BLOCK = 8  # how many vectors `totals` sums at once
FAST = ["fast"]
# Each round of `totals` adds these lanes of a pair of vectors to those so many further on.
MERGES = (
    ([0, 8, 1, 9, 4, 12, 5, 13], 2),
    ([0, 1, 8, 9, 4, 5, 12, 13], 2),
    ([0, 1, 2, 3, 8, 9, 10, 11], 4),
)


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width, self.machine_type = width, ir.VectorType(ir.FloatType(), width)
        super().__init__(f"Vector({width})")


@register_model(Vector)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.machine_type)  # type: ignore[no-untyped-call]


def _zeros(_: Any, width: Any) -> Any:
    vector = Vector(len(width))
    return vector(width), lambda *_: vector.machine_type(None)


def _load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """Vector number `index` of a contiguous array of any shape."""
    vector = Vector(len(width))

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, vector, *values[:2]), align=4)

    return vector(array, types.int64, width), emit


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, vector, *values[:2]), align=4)

    return types.void(array, types.int64, vector), emit


def _add_to(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, vector, *values[:2])
        total = builder.fadd(builder.load(address, align=4), values[2], flags=FAST)
        builder.store(total, address, align=4)

    return types.void(array, types.int64, vector), emit


def _maximum(_: Any, one: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return one(one, other), emit


def _totals(_: Any, vectors: Any) -> Any:
    """The sums of `BLOCK` vectors, as one. Summing them together takes a third of the work."""
    width = vectors.dtype.width

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def folded(vector: Any) -> Any:
            total, zeros = Vector(BLOCK).machine_type(None), vector.type(None)
            for start in range(0, width, BLOCK):
                lanes = [min(lane, width) for lane in range(start, start + BLOCK)]
                total = builder.fadd(total, _pick(builder, vector, zeros, lanes), flags=FAST)
            return total

        def merged(one: Any, two: Any, lanes: list[int], offset: int) -> Any:
            others = [lane + offset for lane in lanes]
            return builder.fadd(_pick(builder, one, two, lanes), _pick(builder, one, two, others))

        parts = [folded(builder.extract_value(values[0], number)) for number in range(BLOCK)]
        for lanes, offset in MERGES:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [merged(one, two, lanes, offset) for one, two in pairs]
        return parts[0]

    return Vector(BLOCK)(vectors), emit


def _address(context: Any, builder: Any, kind: Any, vector: Vector, array: Any, index: Any) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    address = builder.gep(start, [builder.mul(index, index.type(vector.width))])
    return builder.bitcast(address, vector.machine_type.as_pointer())


def _pick(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    """These lanes of two vectors, which are numbered through both."""
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _define(operation: Any, instruction: str) -> None:
    """The operation between two vectors, or between a number and a vector."""

    def result_type(left: Any, right: Any) -> Any:
        return right if isinstance(right, Vector) and left in (right, types.float32) else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = values
        if left.type != right.type:
            first = builder.insert_element(right, left, ir.IntType(32)(0))
            left = _pick(builder, first, first, [0] * right.type.count)
        return getattr(builder, instruction)(left, right, flags=FAST)

    type_callable(operation)(lambda _: result_type)
    for left in Vector, types.float32:
        lower_builtin(operation, left, Vector)(emit)  # type: ignore[no-untyped-call]


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
zeros: Any = intrinsic(_zeros)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
add_to: Any = intrinsic(_add_to)
maximum: Any = intrinsic(_maximum)
totals: Any = intrinsic(_totals)
