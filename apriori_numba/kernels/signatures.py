"""Array annotations, from which a kernel's Numba signatures are derived.

A kernel has one signature for each combination of its type parameters' constraints:

    def _gather[T: (np.int32, np.int64)](table: Vector[T], out: MutableVector[T])

All arrays are C-contiguous. A parameter may also be `int`, `float`, `bool`, or a `NamedTuple` of
such fields.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar, get_args, get_origin

import numba
import numpy as np
from numba import types
from numba.extending import typeof_impl
from numpy.typing import NDArray

type Vector[T] = NDArray[Any]
type Matrix[T] = NDArray[Any]
type MutableVector[T] = NDArray[Any]
type MutableMatrix[T] = NDArray[Any]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_ARRAYS: dict[object, tuple[int, bool]] = {
    Vector: (1, True),
    Matrix: (2, True),
    MutableVector: (1, False),
    MutableMatrix: (2, False),
}
"""The number of dimensions of each alias, and whether it is read-only."""


def to_numba_type(annotation: Any, dtypes: Mapping[TypeVar, Any] = frozendict()) -> types.Type:
    """Convert an `annotation`, in which `dtypes` has the value of each type parameter."""
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if (alias := get_origin(annotation)) not in _ARRAYS:
        return _register_tuple(annotation)
    [dtype], (ndim, is_readonly) = get_args(annotation), _ARRAYS[alias]
    element_type = numba.from_dtype(np.dtype(dtypes.get(dtype, dtype)))
    return types.Array(element_type, ndim, "C", readonly=is_readonly)


@cache
def _register_tuple(cls: type) -> types.Type:
    """Return the type of the named tuple `cls`, and let its read-only fields take any array.

    Numba converts a writable array to a read-only one, but not inside a named tuple.
    """
    declared_types = list(map(to_numba_type, cls.__annotations__.values()))

    def infer_type(fields: tuple[object, ...], _: object) -> types.Type:
        field_types = [
            _match_declared_type(numba.typeof(field), declared)
            for field, declared in zip(fields, declared_types, strict=True)
        ]
        return types.BaseTuple.from_types(field_types, cls)

    typeof_impl.register(cls, infer_type)
    return types.BaseTuple.from_types(declared_types, cls)


def _match_declared_type(actual: types.Type, declared: types.Type) -> types.Type:
    """Return `actual`, as a read-only array if `declared` is one."""
    if isinstance(actual, types.Array) and isinstance(declared, types.Array):
        return actual if declared.mutable else actual.copy(readonly=True)
    return actual
