"""Byte vectors for numba kernels.

numba does not vectorise a saturating add written with `min`, so these few operations go straight
to LLVM, which lowers them to whatever vector instructions the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 256  # bytes in a vector
MASK_WIDTH = 64  # bytes that one bit mask covers
_BYTE = ir.IntType(8)
_VECTOR = ir.VectorType(_BYTE, WIDTH)


class Lanes(types.Type):
    """numba's type for a vector of `WIDTH` bytes."""


_lanes = Lanes("Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, args: Any, width: int) -> Any:
    """The address of `args[0][args[1]]`, as a vector's."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), ir.VectorType(_BYTE, width).as_pointer())


def _call(builder: Any, name: str, returns: Any, args: Any) -> Any:
    function_type = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


def _repeated(builder: Any, byte: Any, width: int) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(ir.Constant(ir.VectorType(_BYTE, width), None), byte, index(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(index, width), None))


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
        return _call(builder, f"llvm.uadd.sat.v{WIDTH}i8", _VECTOR, args)

    return _lanes(_lanes, _lanes), emit


@intrinsic
def add_where(_: Any, vector: Any, bits: Any, values: Any, place: Any) -> Any:
    """Adds `values.flat[place]` to the lanes that are set in that value's `WIDTH` of the `bits`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def load_as(kind: Any, argument: int) -> Any:
            data = context.make_array(signature.args[argument])(
                context, builder, args[argument]
            ).data
            typed = builder.bitcast(data, kind.as_pointer())
            return builder.load(builder.gep(typed, [args[3]], source_etype=kind), align=1)

        chosen, byte = load_as(ir.VectorType(ir.IntType(1), WIDTH), 1), load_as(_BYTE, 2)
        addends = [args[0], _repeated(builder, byte, WIDTH)]
        added = _call(builder, f"llvm.uadd.sat.v{WIDTH}i8", _VECTOR, addends)
        return builder.select(chosen, added, args[0])

    return _lanes(_lanes, bits, values, types.intp), emit


@intrinsic
def any_above(_: Any, vector: Any, floor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Folding the vector to its maxima first leaves one comparison instead of several.
        part, places = ir.VectorType(_BYTE, MASK_WIDTH), ir.VectorType(ir.IntType(32), MASK_WIDTH)
        most = ir.Constant(part, None)
        for start in range(0, WIDTH, MASK_WIDTH):
            chosen = ir.Constant(places, list(range(start, start + MASK_WIDTH)))
            piece = builder.shuffle_vector(args[0], args[0], chosen)
            most = _call(builder, f"llvm.umax.v{MASK_WIDTH}i8", part, [most, piece])
        return cgutils.is_not_null(builder, _above(builder, most, args[1]))

    return types.boolean(_lanes, types.uint8), emit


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
