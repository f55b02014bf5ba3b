"""Byte vectors for numba kernels.

numba does not vectorise a saturating add written with `min`, so these few operations go straight
to LLVM, which lowers them to whatever vector instructions the processor has.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 256  # bytes in a vector
OCTETS = WIDTH // 8
MASK_WIDTH = 64  # bytes that one bit mask covers
_BYTE = ir.IntType(8)
_VECTOR = ir.VectorType(_BYTE, WIDTH)


class Lanes(types.Type):
    """numba's type for a vector of bytes."""

    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes{width}")
        self.width = width


_lanes, _octets = Lanes(WIDTH), Lanes(OCTETS)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Lanes) -> None:
        super().__init__(manager, numba_type, ir.VectorType(_BYTE, numba_type.width))


def _address(context: Any, builder: Any, signature: Any, args: Any, width: int) -> Any:
    """The address of `args[0][args[1]]`, as a vector's."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), ir.VectorType(_BYTE, width).as_pointer())


def _call(builder: Any, name: str, returns: Any, args: Any) -> Any:
    function_type = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


def _each(builder: Any, operation: str, left: Any, right: Any) -> Any:
    return _call(builder, f"llvm.{operation}.v{left.type.count}i8", left.type, [left, right])


def _taken(builder: Any, vector: Any, places: Sequence[int]) -> Any:
    chosen = ir.Constant(ir.VectorType(ir.IntType(32), len(places)), [*places])
    return builder.shuffle_vector(vector, vector, chosen)


def _repeated(builder: Any, byte: Any, width: int) -> Any:
    nothing = ir.Constant(ir.VectorType(_BYTE, width), None)
    return _taken(builder, builder.insert_element(nothing, byte, ir.IntType(32)(0)), [0] * width)


def _above(builder: Any, vector: Any, floor: Any) -> Any:
    """A bit for each lane that is above `floor`."""
    width = vector.type.count
    above = builder.icmp_unsigned(">", vector, _repeated(builder, floor, width))
    return builder.bitcast(above, ir.IntType(width))


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, WIDTH), align=1)

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, WIDTH), align=1)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def zeros(_: Any) -> Any:
    return _lanes(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def add(_: Any, left: Any, right: Any) -> Any:
    """Lane by lane, stopping at 255."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _each(builder, "uadd.sat", *args)

    return _lanes(_lanes, _lanes), emit


@intrinsic
def octets(_: Any, vector: Any) -> Any:
    """The largest of each octet: the eight lanes whose bits are in one byte."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = (_taken(builder, args[0], range(at, at + OCTETS)) for at in range(0, WIDTH, OCTETS))
        return reduce(partial(_each, builder, "umax"), parts)

    return _octets(_lanes), emit


@intrinsic
def add_where(_: Any, vector: Any, bits: Any, values: Any, place: Any) -> Any:
    """Adds `values.flat[place]` to the lanes that are set in that value's `WIDTH` of the `bits`,
    or to the octets in which any is.

    The bytes' lowest bits are the first lanes, and so on up. Only AVX-512 is quick at taking them
    in their own order.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def load_as(kind: Any, argument: int) -> Any:
            data = context.make_array(signature.args[argument])(
                context, builder, args[argument]
            ).data
            typed = builder.bitcast(data, kind.as_pointer())
            return builder.load(builder.gep(typed, [args[3]], source_etype=kind), align=1)

        packed, nothing = load_as(ir.VectorType(_BYTE, OCTETS), 1), ir.Constant(args[0].type, None)
        if vector == _lanes:
            own = ir.Constant(_VECTOR, [1 << lane // OCTETS for lane in range(WIDTH)])
            packed = builder.and_(_taken(builder, packed, [*range(OCTETS)] * 8), own)
        unset = builder.icmp_unsigned("==", packed, nothing)
        addend = builder.select(unset, nothing, _repeated(builder, load_as(_BYTE, 2), vector.width))
        return _each(builder, "uadd.sat", args[0], addend)

    return vector(vector, bits, values, types.intp), emit


@intrinsic
def any_above(_: Any, vector: Any, floor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.is_not_null(builder, _above(builder, *args))

    return types.boolean(_octets, types.uint8), emit


@intrinsic
def mask_above(_: Any, array: Any, start: Any, floor: Any) -> Any:
    """Bit i is set where `array[start + i] > floor`, for `MASK_WIDTH` bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, MASK_WIDTH)
        return _above(builder, builder.load(address, align=1), args[2])

    return types.int64(array, types.intp, types.uint8), emit


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Starts to bring `array[place]` into the cache, and does not wait."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, args, 1), _BYTE.as_pointer()
        )
        read, keep, data = map(ir.IntType(32), (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, read, keep, data])

    return types.void(array, types.intp), emit
