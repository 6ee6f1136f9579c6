"""One vector instruction for compiled loops. The compiler would make it scalar, fearing overlap."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _add_scaled(
    _: Any, target: Any, row: Any, factor: Any, source: Any, term: Any, lanes: Any
) -> Any:
    """`target[row] += factor * source[term]`, for contiguous float32 rows as long as `lanes`."""
    vector = ir.VectorType(ir.FloatType(), len(lanes))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row_of(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            offset = builder.mul(values[argument + 1], ir.IntType(64)(len(lanes)))
            return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

        first = builder.insert_element(vector(None), values[2], ir.IntType(32)(0))
        zeros = ir.VectorType(ir.IntType(32), len(lanes))(None)
        factors, total = builder.shuffle_vector(first, first, zeros), row_of(0)
        scaled = builder.fmul(factors, builder.load(row_of(3), align=4), flags=["fast"])
        added = builder.fadd(builder.load(total, align=4), scaled, flags=["fast"])
        builder.store(added, total, align=4)

    return types.void(target, types.int64, types.float32, source, types.int64, lanes), emit


add_scaled: Callable[..., None] = intrinsic(_add_scaled)
