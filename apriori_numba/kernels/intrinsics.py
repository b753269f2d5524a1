"""Machine operations that Numba lacks, above all the 512-bit block that supports are counted in.

A block is an LLVM vector of eight 64-bit words, or of sixteen 32-bit items. It has the operators
`&`, `|` and `^`, and `<<` and `>>` by an integer. LLVM lowers it to the widest instructions that
the target has: VPOPCNTQ with AVX-512, byte shuffles with AVX2, CNT on Arm.
"""

import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

BLOCK_WORDS = 8
BLOCK_BITS = 64 * BLOCK_WORDS
BLOCK_ITEMS = 16

_WORD = ir.IntType(64)
_WORDS = ir.VectorType(_WORD, BLOCK_WORDS)
_ITEMS = ir.VectorType(ir.IntType(32), BLOCK_ITEMS)


class _BlockType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Block")


@register_model(_BlockType)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: object, block_type: _BlockType) -> None:
        super().__init__(manager, block_type, _WORDS)


_BLOCK = _BlockType()


class _Emitter:
    """The LLVM builder of one intrinsic's call, whose arguments have the Numba types `types`."""

    def __init__(self, context: Any, builder: ir.IRBuilder, signature: Any) -> None:
        self.context, self.builder, self.types = context, builder, signature.args

    def call(self, name: str, return_type: ir.Type, *args: ir.Value) -> ir.Value:
        function_type = ir.FunctionType(return_type, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, function_type, name)
        return self.builder.call(function, args)

    def get_address(self, array: ir.Value, index: ir.Value, length: int = 1) -> ir.Value:
        """Point at `length` elements of the first argument, checked if bounds checks are on."""
        view = self.context.make_array(self.types[0])(self.context, self.builder, array)
        if length and self.context.enable_boundscheck:
            for end in (index, self.builder.add(index, _WORD(length - 1))):
                cgutils.do_boundscheck(self.context, self.builder, end, view.nitems)
        return self.builder.gep(view.data, [index])

    def get_block_address(self, array: ir.Value, index: ir.Value) -> ir.Value:
        address = self.get_address(array, index, BLOCK_BITS // self.types[0].dtype.bitwidth)
        return self.builder.bitcast(address, _WORDS.as_pointer())

    def pack_mask(self, mask: ir.Value) -> ir.Value:
        """Convert the result of a vector comparison to a word with a bit for each lane."""
        return self.builder.zext(self.builder.bitcast(mask, ir.IntType(mask.type.count)), _WORD)

    def broadcast(self, value: ir.Value, vector: ir.VectorType) -> ir.Value:
        first = self.builder.insert_element(vector(None), value, _WORD(0))
        zeros = ir.VectorType(ir.IntType(32), vector.count)(None)
        return self.builder.shuffle_vector(first, first, zeros)


def _define_intrinsic(
    return_type: types.Type,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function that emits LLVM instructions callable from kernels."""

    def decorate(emit: Callable[..., ir.Value]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> Any:
            result = emit(_Emitter(context, builder, signature), *args)
            return context.get_dummy_value() if return_type is types.void else result

        def infer_type(_: object, *argument_types: types.Type) -> tuple[object, object]:
            return return_type(*argument_types), generate

        infer_type.__name__, infer_type.__doc__ = emit.__name__, emit.__doc__
        infer_type.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        return intrinsic(infer_type)

    return decorate


def _define_operator(function: object, instruction: str, right_type: type) -> None:
    """Make the operator `function` on a block emit the LLVM `instruction`."""

    def infer_type(left: types.Type, right: types.Type) -> types.Type | None:
        return _BLOCK if left == _BLOCK and isinstance(right, right_type) else None

    def generate(context: Any, builder: Any, signature: Any, args: Sequence[Any]) -> Any:
        left, right = args
        if right.type != _WORDS:
            right = _Emitter(context, builder, signature).broadcast(right, _WORDS)
        return getattr(builder, instruction)(left, right)

    type_callable(function)(lambda _: infer_type)
    lower_builtin(function, _BlockType, right_type)(generate)


_define_operator(operator.and_, "and_", _BlockType)
_define_operator(operator.or_, "or_", _BlockType)
_define_operator(operator.xor, "xor", _BlockType)
_define_operator(operator.lshift, "shl", types.Integer)
_define_operator(operator.rshift, "lshr", types.Integer)


@_define_intrinsic(_BLOCK)
def fill_block(emitter: _Emitter, word: ir.Value) -> ir.Value:
    """Make a block of eight copies of a 64-bit `word`."""
    return emitter.broadcast(word, _WORDS)


@_define_intrinsic(_BLOCK)
def load_block(emitter: _Emitter, array: ir.Value, index: ir.Value) -> ir.Value:
    """Load 64 bytes from `array[index]` on."""
    return emitter.builder.load(emitter.get_block_address(array, index), align=1)


@_define_intrinsic(types.void)
def store_block(emitter: _Emitter, array: ir.Value, index: ir.Value, block: ir.Value) -> None:
    """Store `block` from `array[index]` on."""
    emitter.builder.store(block, emitter.get_block_address(array, index), align=1)


@_define_intrinsic(types.int64)
def get_block_length(emitter: _Emitter, array: ir.Value) -> ir.Value:
    """Return the number of elements of `array` in a block, as a constant."""
    return _WORD(BLOCK_BITS // emitter.types[0].dtype.bitwidth)


@_define_intrinsic(_BLOCK)
def add_popcounts(
    emitter: _Emitter, totals: ir.Value, block: ir.Value, shifts: ir.Value
) -> ir.Value:
    """Compute `totals + (popcount(block) << shifts)`, word by word."""
    popcounts = emitter.call("llvm.ctpop.v8i64", _WORDS, block)
    return emitter.builder.add(totals, emitter.builder.shl(popcounts, shifts))


@_define_intrinsic(types.int64)
def sum_block(emitter: _Emitter, block: ir.Value) -> ir.Value:
    """Add up the words of `block`."""
    return emitter.call("llvm.vector.reduce.add.v8i64", _WORD, block)


@_define_intrinsic(types.int64)
def mask_nonzero_words(emitter: _Emitter, block: ir.Value) -> ir.Value:
    """Return a bit for each word of `block` that is not zero."""
    return emitter.pack_mask(emitter.builder.icmp_unsigned("!=", block, _WORDS(None)))


@_define_intrinsic(types.int64)
def mask_nonzero_bytes(emitter: _Emitter, block: ir.Value) -> ir.Value:
    """Return a bit for each of the 64 bytes of `block` that is not zero."""
    octets = emitter.builder.bitcast(block, ir.VectorType(ir.IntType(8), 64))
    return emitter.pack_mask(emitter.builder.icmp_unsigned("!=", octets, octets.type(None)))


@_define_intrinsic(types.int64)
def mask_at_least(
    emitter: _Emitter, array: ir.Value, index: ir.Value, minimum: ir.Value
) -> ir.Value:
    """Return a bit for each signed element of the block at `index` that reaches `minimum`."""
    builder, dtype = emitter.builder, emitter.types[0].dtype
    lanes = ir.VectorType(ir.IntType(dtype.bitwidth), BLOCK_BITS // dtype.bitwidth)
    block = builder.bitcast(builder.load(emitter.get_block_address(array, index), align=1), lanes)
    bound = emitter.broadcast(
        emitter.context.cast(builder, minimum, emitter.types[2], dtype), lanes
    )
    return emitter.pack_mask(builder.icmp_signed(">=", block, bound))


@_define_intrinsic(_BLOCK)
def insert_item(emitter: _Emitter, block: ir.Value, item: ir.Value) -> ir.Value:
    """Insert a 32-bit `item` into a sorted `block`. The largest of the seventeen drops out."""
    items = emitter.builder.bitcast(block, _ITEMS)
    next_lanes = _ITEMS([BLOCK_ITEMS, *range(BLOCK_ITEMS - 1)])
    shifted = emitter.builder.shuffle_vector(items, _ITEMS(None), next_lanes)
    larger = emitter.call("llvm.umax.v16i32", _ITEMS, shifted, emitter.broadcast(item, _ITEMS))
    return emitter.builder.bitcast(emitter.call("llvm.umin.v16i32", _ITEMS, larger, items), _WORDS)


@_define_intrinsic(types.uint32)
def get_last_item(emitter: _Emitter, block: ir.Value) -> ir.Value:
    """Return the sixteenth item of `block`."""
    items = emitter.builder.bitcast(block, _ITEMS)
    return emitter.builder.extract_element(items, _WORD(BLOCK_ITEMS - 1))


@_define_intrinsic(_BLOCK)
def sort_block(emitter: _Emitter, block: ir.Value, length: ir.Value) -> ir.Value:
    """Sort the first `length` items of `block` by a bitonic network, and pad them with all ones."""
    builder, lanes = emitter.builder, range(BLOCK_ITEMS)
    lengths = emitter.broadcast(builder.trunc(length, _ITEMS.element), _ITEMS)
    is_used = builder.icmp_signed("<", _ITEMS(list(lanes)), lengths)
    items = builder.select(is_used, builder.bitcast(block, _ITEMS), _ITEMS([-1] * BLOCK_ITEMS))
    for run, gap in [(2 << r, 1 << g) for r in range(4) for g in range(r, -1, -1)]:
        others = builder.shuffle_vector(items, items, _ITEMS([lane ^ gap for lane in lanes]))
        low, high = (
            emitter.call(f"llvm.u{x}.v16i32", _ITEMS, items, others) for x in ("min", "max")
        )
        sources = [lane + BLOCK_ITEMS * (bool(lane & gap) != bool(lane & run)) for lane in lanes]
        items = builder.shuffle_vector(low, high, _ITEMS(sources))
    return builder.bitcast(items, _WORDS)


@_define_intrinsic(types.int64)
def popcount(emitter: _Emitter, word: ir.Value) -> ir.Value:
    """Count the set bits of a 64-bit `word`."""
    return emitter.builder.ctpop(word)


@_define_intrinsic(types.int64)
def count_trailing_zeros(emitter: _Emitter, word: ir.Value) -> ir.Value:
    """Return the position of the lowest set bit of a 64-bit `word` that is not zero."""
    return emitter.builder.cttz(word, cgutils.true_bit)


@_define_intrinsic(types.int64)
def to_int64(emitter: _Emitter, number: ir.Value) -> ir.Value:
    """Cast any integer or literal, so that a helper is not compiled for each of their types."""
    return emitter.context.cast(emitter.builder, number, emitter.types[0], types.int64)


@_define_intrinsic(types.void)
def prefetch(emitter: _Emitter, array: ir.Value, index: ir.Value) -> None:
    """Start to load `array[index]`, which will be read soon. Any 64-bit `index` is harmless."""
    address = emitter.builder.bitcast(emitter.get_address(array, index, 0), cgutils.voidptr_t)
    read, keep_in_cache, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
    emitter.call("llvm.prefetch.p0", ir.VoidType(), address, read, keep_in_cache, data)


@_define_intrinsic(types.int64)
def atomic_fetch_add(emitter: _Emitter, counter: ir.Value, amount: ir.Value) -> ir.Value:
    """Atomically add `amount` to `counter[0]`, and return its previous value."""
    address = emitter.get_address(counter, _WORD(0))
    return emitter.builder.atomic_rmw("add", address, amount, "monotonic")


@_define_intrinsic(types.int64)
def atomic_compare_exchange(
    emitter: _Emitter, array: ir.Value, index: ir.Value, expected: ir.Value, value: ir.Value
) -> ir.Value:
    """Atomically set `array[index]` to `value` if it is `expected`. Returns its previous value."""
    result = emitter.builder.cmpxchg(
        emitter.get_address(array, index), expected, value, "monotonic"
    )
    return emitter.builder.extract_value(result, 0)


@_define_intrinsic(types.intp)
def load_pointer(emitter: _Emitter, address: ir.Value) -> ir.Value:
    """Load the pointer at `address`."""
    return emitter.builder.load(emitter.builder.inttoptr(address, _WORD.as_pointer()))


@_define_intrinsic(types.void)
def store_pointer(emitter: _Emitter, address: ir.Value, pointer: ir.Value) -> None:
    """Store `pointer` at `address`."""
    emitter.builder.store(pointer, emitter.builder.inttoptr(address, _WORD.as_pointer()))
