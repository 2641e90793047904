"""Teaches Numba the kernels' arrays and intrinsics.

A `Span` stands in for Numba's array type. It is a pointer and a length, with no strides and no
negative indices, so it compiles sooner and runs faster. Integers widen to int64 as they are loaded.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from bpestage.core.jit import intrinsics
from bpestage.core.jit.cache import CHECKS_BOUNDS

WORD = ir.IntType(64)
BYTE = ir.IntType(8)
BYTE_POINTER = BYTE.as_pointer()
_INT32 = ir.IntType(32)
_FALSE = ir.IntType(1)(0)
_BLOCK = ir.VectorType(BYTE, 64)


class Span(types.Type):
    def __init__(self, item: Any) -> None:
        super().__init__(f"Span({item})")
        self.item = item
        self.is_record = isinstance(item, types.Record)
        # What a kernel holds an item as.
        self.loaded = item if self.is_record or isinstance(item, types.Float) else types.int64
        self.item_size = item.size if self.is_record else item.bitwidth // 8


@register_model(Span)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: Span) -> None:
        super().__init__(manager, span, [("data", types.voidptr), ("length", types.int64)])


def make_span(context: Any, builder: Any, kind: Span, address: Any, length: Any) -> Any:
    span = context.get_value_type(kind)(ir.Undefined)
    return builder.insert_value(builder.insert_value(span, address, 0), length, 1)


class _Call:
    """One call of an intrinsic, while its code is generated."""

    def __init__(self, context: Any, builder: Any, call: Any, args: Any) -> None:
        self.context, self.builder, self.kinds = context, builder, call.args
        self.args = [
            arg
            if isinstance(kind, Span | types.Float)
            else context.cast(builder, arg, kind, types.int64)
            for arg, kind in zip(args, self.kinds, strict=True)
        ]

    def address(self, span: int, offset: Any, size: Any) -> Any:
        """The address of `size` bytes, `offset` bytes into argument number `span`."""
        builder = self.builder
        if CHECKS_BOUNDS and size is not None:
            length = builder.extract_value(self.args[span], 1)
            room = builder.sub(builder.mul(length, WORD(self.kinds[span].item_size)), size)
            below = builder.icmp_signed("<", builder.or_(offset, size), WORD(0))
            with builder.if_then(builder.or_(below, builder.icmp_signed(">", offset, room))):
                self.context.call_conv.return_user_exc(builder, IndexError, ())
        return builder.gep(builder.extract_value(self.args[span], 0), [offset])

    def item(self, checked: bool = True) -> Any:
        """A pointer to `args[0][args[1]]`."""
        span = self.kinds[0]
        size = WORD(span.item_size)
        address = self.address(0, self.builder.mul(self.args[1], size), size if checked else None)
        return self.builder.bitcast(address, self.context.get_data_type(span.item).as_pointer())

    def load(self, kind: Any, size: int) -> Any:
        """A value of any alignment from `args[0][args[1]:]`."""
        address = self.address(0, self.args[1], WORD(size))
        return self.builder.load(self.builder.bitcast(address, kind.as_pointer()), align=1)


def _lowers(function: Any, result: Any, *parameters: Any) -> Callable[[Any], None]:
    """Make the decorated function generate the code for calls of `function`."""
    whole = types.Integer, types.Boolean
    classes: list[Any] = [
        {Span: Span, int: whole, float: (*whole, types.Float)}[each] for each in parameters
    ]

    def typer(*args: Any) -> Any:
        if len(args) != len(classes) or not all(map(isinstance, args, classes)):
            return None
        item = result or args[0].loaded
        return item(*args)

    typer.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(f"a{i}", inspect.Parameter.POSITIONAL_ONLY) for i in range(len(classes))]
    )
    type_callable(function)(lambda _: typer)

    def register(generate: Callable[[_Call], Any]) -> None:
        def lower(context: Any, builder: Any, call: Any, args: Any) -> Any:
            value = generate(_Call(context, builder, call, args))
            return context.get_dummy_value() if result is types.none else value

        lower_builtin(function, *(Span if p is Span else types.Any for p in parameters))(lower)

    return register


@_lowers(len, types.int64, Span)
def _length(call: _Call) -> Any:
    return call.builder.extract_value(call.args[0], 1)


@_lowers(operator.getitem, None, Span, int)
def _get_item(call: _Call) -> Any:
    span = call.kinds[0]
    if span.is_record:
        return call.item()
    return call.context.cast(call.builder, call.builder.load(call.item()), span.item, span.loaded)


@_lowers(operator.setitem, types.none, Span, int, float)
def _set_item(call: _Call) -> None:
    given = call.kinds[2] if isinstance(call.kinds[2], types.Float) else types.int64
    value = call.context.cast(call.builder, call.args[2], given, call.kinds[0].item)
    call.builder.store(value, call.item())


@_lowers(intrinsics.wrapping_add, types.int64, int, int)
def _wrapping_add(call: _Call) -> Any:
    return call.builder.add(*call.args)


@_lowers(intrinsics.wrapping_multiply, types.int64, int, int)
def _wrapping_multiply(call: _Call) -> Any:
    return call.builder.mul(*call.args)


@_lowers(intrinsics.shift_right, types.int64, int, int)
def _shift_right(call: _Call) -> Any:
    return call.builder.lshr(*call.args)


@_lowers(intrinsics.trailing_zeros, types.int64, int)
def _trailing_zeros(call: _Call) -> Any:
    return call.builder.cttz(call.args[0], _FALSE)


@_lowers(intrinsics.leading_zeros, types.int64, int)
def _leading_zeros(call: _Call) -> Any:
    return call.builder.ctlz(call.args[0], _FALSE)


@_lowers(intrinsics.count_ones, types.int64, int)
def _count_ones(call: _Call) -> Any:
    return call.builder.ctpop(call.args[0])


@_lowers(intrinsics.reverse_bits, types.int64, int)
def _reverse_bits(call: _Call) -> Any:
    return call.builder.bitreverse(call.args[0])


@_lowers(intrinsics.prefetch, types.none, Span, int)
def _prefetch(call: _Call) -> None:
    kind = ir.FunctionType(ir.VoidType(), [BYTE_POINTER, _INT32, _INT32, _INT32])
    function = call.builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    address = call.builder.bitcast(call.item(checked=False), BYTE_POINTER)
    for_reading, all_levels, of_data = _INT32(0), _INT32(3), _INT32(1)
    call.builder.call(function, [address, for_reading, all_levels, of_data])


@_lowers(intrinsics.load_word, types.int64, Span, int)
def _load_word(call: _Call) -> Any:
    return call.load(WORD, 8)


@_lowers(intrinsics.bytes_between, types.int64, Span, int, int, int)
def _bytes_between(call: _Call) -> Any:
    builder, (_, _, low, high) = call.builder, call.args

    def repeated(value: Any) -> Any:
        first = builder.insert_element(_BLOCK(ir.Undefined), builder.trunc(value, BYTE), _INT32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT32, 64)(None))

    above_low = builder.sub(call.load(_BLOCK, 64), repeated(low))
    inside = builder.icmp_unsigned("<=", above_low, repeated(builder.sub(high, low)))
    return builder.bitcast(inside, WORD)


@_lowers(intrinsics.lowest_of_16, types.int64, Span, int)
def _lowest_of_16(call: _Call) -> Any:
    builder, kind = call.builder, ir.VectorType(_INT32, 16)
    address = call.address(0, builder.mul(call.args[1], WORD(4)), WORD(64))
    numbers = builder.load(builder.bitcast(address, kind.as_pointer()), align=4)
    reduce = builder.module.declare_intrinsic(
        "llvm.vector.reduce.smin.v16i32", fnty=ir.FunctionType(_INT32, [kind])
    )
    return builder.sext(builder.call(reduce, [numbers]), WORD)


@_lowers(intrinsics.copy_bytes, types.none, Span, int, Span, int, int)
def _copy_bytes(call: _Call) -> None:
    _, to, _, start, size = call.args
    copy = call.builder.module.declare_intrinsic("llvm.memcpy", [BYTE_POINTER, BYTE_POINTER, WORD])
    call.builder.call(copy, [call.address(0, to, size), call.address(2, start, size), size, _FALSE])


@_lowers(intrinsics.select, types.int64, int, int, int)
def _select(call: _Call) -> Any:
    condition, if_true, if_false = call.args
    chosen = call.builder.select(
        call.builder.icmp_signed("!=", condition, WORD(0)), if_true, if_false
    )
    chosen.set_metadata("unpredictable", call.builder.module.add_metadata([]))
    return chosen


@_lowers(intrinsics.likely, types.boolean, int)
def _likely(call: _Call) -> Any:
    function = call.builder.module.declare_intrinsic(
        "llvm.expect.i64", fnty=ir.FunctionType(WORD, [WORD, WORD])
    )
    return call.builder.icmp_signed(
        "!=", call.builder.call(function, [call.args[0], WORD(1)]), WORD(0)
    )
