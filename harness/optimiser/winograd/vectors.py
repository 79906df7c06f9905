"""Vectors of floats for Numba, which LLVM maps to the processor's SIMD registers.

Numba vectorises a loop by itself only if it is long and uses few arrays. Winograd's loops over
the channels are short, and use dozens.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from .transforms import LANES

_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    """Numba's type of `LANES` floats."""


_VECTOR = _VectorType("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)  # type: ignore[no-untyped-call]


def _intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function for Numba. `define` gets the types, after a context that callers omit."""
    return intrinsic(define)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(start, [arguments[1]]), _FLOATS.as_pointer())


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the vector at an index of a flat float32 array. The bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _VECTOR(array, types.intp), generate


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at an index of a flat float32 array. The bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _VECTOR), generate


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@_intrinsic
def zeros(_: Any) -> Any:
    """Return a vector of zeros."""
    return _VECTOR(), lambda *_: _FLOATS(None)


@_intrinsic
def leaky_relu(_: Any, vector: Any, slope: Any) -> Any:
    """Multiply a vector's negative numbers by `slope`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, factor = arguments
        negative = builder.fcmp_ordered("<", values, _FLOATS(None))
        return builder.select(negative, builder.fmul(values, _repeated(builder, factor)), values)

    return _VECTOR(_VECTOR, types.float32), generate


def _define(operation: Callable[[Any, Any], Any], instruction: str, operand: Any) -> None:
    """Define an operator between a vector and an `operand`, which is a vector or a number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        second = arguments[1] if operand is _VECTOR else _repeated(builder, arguments[1])
        return getattr(builder, instruction)(arguments[0], second, flags=["contract"])

    compiled = _intrinsic(lambda _, left, right: (_VECTOR(_VECTOR, operand), generate))
    overload(operation)(
        lambda left, right: (lambda left, right: compiled(left, right)) if left is _VECTOR else None
    )


_define(operator.add, "fadd", _VECTOR)
_define(operator.sub, "fsub", _VECTOR)
_define(operator.mul, "fmul", types.float32)
