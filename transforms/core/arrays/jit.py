"""Compiles the few loops that Arrow and NumPy cannot fuse."""

import contextlib
import pickle
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

# Indexing with an unsigned number spares Numba's check for negative indices.
u64: Any = numba.uint64


class _OptionalCache(FunctionCache):
    """A cache that cannot be read or written, as on a full disk, only costs the time to compile."""

    def load_overload(self, *arguments: Any) -> Any:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            return super().load_overload(*arguments)
        return None

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except (OSError, EOFError, pickle.UnpicklingError):
            with contextlib.suppress(OSError):
                self.flush()  # or its index might name the code of an older version


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Machine code that runs without the GIL, cached on disk. It checks no bounds: its caller sizes the arrays."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, forceinline=True)(function)
    with contextlib.suppress(RuntimeError):  # a read-only install with no home folder has nowhere to cache
        compiled._cache = _OptionalCache(function)  # what `cache=True` does, which takes no class
    return compiled  # type: ignore[no-any-return]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], numba.int64)])


@intrinsic
def load_u64(typing_context: Any, data: Any, position: Any) -> Any:
    """The eight bytes from `data[position]`, little-endian and at any alignment."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_address(context, builder, signature, arguments), ir.IntType(64).as_pointer())
        return builder.load(pointer, align=1)

    return numba.uint64(data, position), generate


@intrinsic
def store_u64(typing_context: Any, data: Any, position: Any, value: Any) -> Any:
    """The reverse of `load_u64`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_address(context, builder, signature, arguments), ir.IntType(64).as_pointer())
        builder.store(arguments[2], pointer, align=1)
        return context.get_dummy_value()

    return numba.void(data, position, numba.uint64), generate


@intrinsic
def leading_zeros(typing_context: Any, value: Any) -> Any:
    return u64(u64), lambda context, builder, signature, arguments: builder.ctlz(arguments[0], cgutils.false_bit)


@intrinsic
def trailing_zeros(typing_context: Any, value: Any) -> Any:
    return u64(u64), lambda context, builder, signature, arguments: builder.cttz(arguments[0], cgutils.false_bit)


@intrinsic
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """Starts loading `array[position]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, int32(0), int32(3), int32(1)])  # for reading, keep close, data
        return context.get_dummy_value()

    return numba.void(array, position), generate


@intrinsic
def array_at(typing_context: Any, address: Any, like: Any) -> Any:
    """The memory at `address`, to index as items of `like`'s type. The caller keeps it alive."""
    pointer = numba.types.CPointer(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address, like), generate
