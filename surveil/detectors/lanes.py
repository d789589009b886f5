"""Eight numbers that a Numba kernel works on at once.

Numba vectorises only long, regular loops. A cascade's survivors are neither, so the kernels say what they
mean with this type. It is plain LLVM vector code: AVX2 on a PC, pairs of NEON or SSE registers elsewhere.
Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

# An intrinsic is called without its first parameter, the typing context.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

WIDTH = 8
_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, WIDTH)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _FLOATS if lanes.dtype == types.float32 else _INTS)


FLOATS = Lanes(types.float32)
INTS = Lanes(types.int32)


def _emitting(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Any]:
    return signature, lambda context, builder, _, args: emit(builder, *args)


def _shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(_INTS, order))


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(
        ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined), value, _INT(0)
    )
    return _shuffle(builder, first, first, [0] * WIDTH)


def _address(context: Any, builder: Any, array: Any, args: Any) -> Any:
    data = context.make_array(array)(context, builder, args[0]).data
    vector = context.get_value_type(Lanes(array.dtype))
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Eight items of a contiguous array, from a flat index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args), align=4)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, args), align=4)

    return types.void(array, types.intp, Lanes(array.dtype)), emit


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """One number in every lane, as a float."""
    return _emitting(FLOATS(types.float32), _spread)


@intrinsic
def to_float(_: Any, lanes: Any) -> Any:
    return _emitting(FLOATS(INTS), lambda builder, value: builder.sitofp(value, _FLOATS))


@intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        shape = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, "llvm.sqrt.v8f32"), [value])

    return _emitting(FLOATS(FLOATS), emit)


@intrinsic
def if_above(_: Any, lanes: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), yes, no)

    return _emitting(FLOATS(FLOATS, FLOATS, FLOATS, FLOATS), emit)


@intrinsic
def bits_above(_: Any, lanes: Any, limit: Any) -> Any:
    """A bit for each lane that is above its limit."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(WIDTH))

    return _emitting(types.uint8(FLOATS, FLOATS), emit)


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return _emitting(types.uint8(types.uint8), lambda builder, value: builder.ctpop(value))


@intrinsic
def look_up(_: Any, table: Any, positions: Any) -> Any:
    """The table's lane at each position, rounded down. Positions must lie in [0, 8)."""

    def emit(builder: Any, values: Any, at: Any) -> Any:
        at, found = builder.fptosi(at, _INTS), ir.Constant(_FLOATS, ir.Undefined)
        for lane in map(_INT, range(WIDTH)):  # LLVM knows this pattern as one permutation.
            value = builder.extract_element(values, builder.extract_element(at, lane))
            found = builder.insert_element(found, value, lane)
        return found

    return _emitting(FLOATS(FLOATS, FLOATS), emit)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        for step in (4, 2, 1):
            value = builder.fadd(value, _shuffle(builder, value, value, [i ^ step for i in range(WIDTH)]))
        return builder.extract_element(value, _INT(0))

    return _emitting(types.float32(FLOATS), emit)


@intrinsic
def running_total(_: Any, lanes: Any, before: Any) -> Any:
    """Each lane plus all to its left, going on from the last lane of `before`."""

    def emit(builder: Any, value: Any, earlier: Any) -> Any:
        zero = ir.Constant(_INTS, None)
        for step in (1, 2, 4):
            order = [i - step if i >= step else WIDTH for i in range(WIDTH)]
            value = builder.add(value, _shuffle(builder, value, zero, order))
        return builder.add(value, _shuffle(builder, earlier, earlier, [WIDTH - 1] * WIDTH))

    return _emitting(INTS(INTS, INTS), emit)


def _bytes_at(context: Any, builder: Any, array: Any, args: Any, count: int) -> Any:
    data = context.make_array(array)(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), ir.VectorType(ir.IntType(8), count).as_pointer())


@intrinsic
def load_pixels(_: Any, array: Any, start: Any) -> Any:
    """Two neighbouring BGR pixels of a uint8 array: the first from lane 0, the second from lane 5."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Two loads of four bytes that overlap, so that neither reads past the pair.
        starts = (args[1], builder.add(args[1], args[1].type(2)))
        low, high = (
            builder.load(_bytes_at(context, builder, array, (args[0], at), 4), align=1) for at in starts
        )
        return builder.sitofp(builder.zext(_shuffle(builder, low, high, list(range(WIDTH))), _INTS), _FLOATS)

    return FLOATS(array, types.intp), emit


@intrinsic
def second_pixel(_: Any, lanes: Any) -> Any:
    return _emitting(FLOATS(FLOATS), lambda builder, pair: _shuffle(builder, pair, pair, [5, 6, 7, 4] * 2))


def _byte_store(count: int) -> Callable[..., Any]:
    @intrinsic
    def store_some(_: Any, array: Any, start: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            whole = builder.trunc(builder.fptosi(args[2], _INTS), ir.VectorType(ir.IntType(8), WIDTH))
            some = builder.shuffle_vector(
                whole, whole, ir.Constant(ir.VectorType(_INT, count), [*range(count)])
            )
            builder.store(some, _bytes_at(context, builder, array, args, count), align=1)

        return types.void(array, types.intp, FLOATS), emit

    return store_some


store_pixel, store_bytes = _byte_store(3), _byte_store(WIDTH)
"""The first three lanes, or all, rounded down to bytes."""


@intrinsic
def sample_grey(_: Any, image: Any, x: Any, y: Any) -> Any:
    """A grey picture's brightness at eight places, bilinearly. Beyond its edge, that of the edge."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pixels = context.make_array(image)(context, builder, args[0])
        height, width = (
            _spread(builder, builder.trunc(side, _INT))
            for side in cgutils.unpack_tuple(builder, pixels.shape)
        )
        (column, across), (row, down) = _between(builder, args[1], width), _between(builder, args[2], height)
        first = builder.add(builder.mul(row, width), column)
        rows = [_pairs(builder, pixels.data, at) for at in (first, builder.add(first, width))]
        upper, lower = (_blend(builder, left, right, across) for left, right in rows)
        return _blend(builder, upper, lower, down)

    return FLOATS(image, FLOATS, FLOATS), emit


def _between(builder: Any, place: Any, length: Any) -> tuple[Any, Any]:
    """The first of the two pixels around each place, and how far on the place is."""
    zero, last = ir.Constant(_FLOATS, None), builder.sitofp(builder.sub(length, _INTS(1)), _FLOATS)
    place = builder.select(builder.fcmp_ordered(">", place, zero), place, zero)
    place = builder.select(builder.fcmp_ordered("<", place, last), place, last)
    first, most = builder.fptosi(place, _INTS), builder.sub(length, _INTS(2))
    first = builder.select(builder.icmp_signed("<", first, most), first, most)
    return first, builder.fsub(place, builder.sitofp(first, _FLOATS))


def _pairs(builder: Any, data: Any, starts: Any) -> list[Any]:
    """The bytes at eight places, and those after them."""
    pairs = ir.Constant(ir.VectorType(ir.IntType(16), WIDTH), ir.Undefined)
    for lane in map(_INT, range(WIDTH)):
        at = builder.gep(data, [builder.zext(builder.extract_element(starts, lane), ir.IntType(64))])
        pair = builder.load(builder.bitcast(at, ir.IntType(16).as_pointer()), align=1)
        pairs = builder.insert_element(pairs, pair, lane)
    wide = builder.zext(pairs, _INTS)
    return [
        builder.sitofp(each, _FLOATS)
        for each in (builder.and_(wide, _INTS(255)), builder.lshr(wide, _INTS(8)))
    ]


def _blend(builder: Any, one: Any, other: Any, share: Any) -> Any:
    step = builder.fmul(builder.fsub(other, one), share, flags=["contract"])
    return builder.fadd(one, step, flags=["contract"])


def _define(symbol: Callable[..., Any], for_floats: str, for_ints: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        # "contract" lets a multiplication and an addition fuse, where the processor can.
        name, flags = (for_floats, ["contract"]) if a == FLOATS else (for_ints, [])
        return _emitting(a(a, a), lambda builder, x, y: getattr(builder, name)(x, y, flags=flags))

    @overload(symbol, jit_options={"forceinline": True})
    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the lambda's very signature.
        return (lambda a, b: apply(a, b)) if isinstance(a, Lanes) and a == b else None


_define(operator.add, "fadd", "add")  # Integers wrap.
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.truediv, "fdiv", "sdiv")
