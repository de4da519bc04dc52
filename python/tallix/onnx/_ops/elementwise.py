"""Ops on one element at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from tallix._errors import ProgramError
from tallix.onnx import _types
from tallix.onnx._registry import op

_UNARY: dict[str, Callable[[Array], Array]] = {
    "Abs": jnp.abs,
    "Acos": jnp.arccos,
    "Acosh": jnp.arccosh,
    "Asin": jnp.arcsin,
    "Asinh": jnp.arcsinh,
    "Atan": jnp.arctan,
    "Atanh": jnp.arctanh,
    "BitwiseNot": jnp.invert,
    "Ceil": jnp.ceil,
    "Cos": jnp.cos,
    "Cosh": jnp.cosh,
    "Erf": lax.erf,
    "Exp": jnp.exp,
    "Expm1": jnp.expm1,
    "Floor": jnp.floor,
    "HardSwish": jax.nn.hard_swish,
    "IsNaN": jnp.isnan,
    "Log": jnp.log,
    "Log1p": jnp.log1p,
    "Mish": jax.nn.mish,
    "Neg": jnp.negative,
    "Not": jnp.logical_not,
    "Reciprocal": jnp.reciprocal,
    "Relu": jax.nn.relu,
    "Round": jnp.round,
    "Sigmoid": jax.nn.sigmoid,
    "Sign": jnp.sign,
    "Sin": jnp.sin,
    "Sinh": jnp.sinh,
    "Softplus": jax.nn.softplus,
    "Softsign": jax.nn.soft_sign,
    "Sqrt": jnp.sqrt,
    "Tan": jnp.tan,
    "Tanh": jnp.tanh,
}

# Each is applied from left to right, to any number of operands.
_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "Add": jnp.add,
    "And": jnp.logical_and,
    "BitwiseAnd": jnp.bitwise_and,
    "BitwiseOr": jnp.bitwise_or,
    "BitwiseXor": jnp.bitwise_xor,
    "Equal": jnp.equal,
    "Greater": jnp.greater,
    "GreaterOrEqual": jnp.greater_equal,
    "Less": jnp.less,
    "LessOrEqual": jnp.less_equal,
    "Max": jnp.maximum,
    "Min": jnp.minimum,
    "Mul": jnp.multiply,
    "Or": jnp.logical_or,
    "Sub": jnp.subtract,
    "Sum": jnp.add,
    "Xor": jnp.logical_xor,
}


def _unary(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: function(x)


def _chained(function: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    return lambda *operands: functools.reduce(function, operands)


for _name, _of_one in _UNARY.items():
    op(_name)(_unary(_of_one))
for _name, _of_two in _BINARY.items():
    op(_name)(_chained(_of_two))


@op("Mean")
def mean(*operands: Array) -> Array:
    return functools.reduce(jnp.add, operands) / len(operands)


@op("Div")
def divide(x: Array, y: Array) -> Array:
    """Integers round towards zero."""
    return jnp.divide(x, y) if _types.is_float(x.dtype) else lax.div(*jnp.broadcast_arrays(x, y))


@op("Mod")
def modulo(x: Array, y: Array, *, fmod: int = 0) -> Array:
    return jnp.fmod(x, y) if fmod else jnp.mod(x, y)


@op("Pow")
def power(x: Array, y: Array) -> Array:
    if _types.is_float(x.dtype):
        return jnp.power(x, y.astype(x.dtype))
    result = jnp.power(x, y)
    if _types.is_float(y.dtype):
        # A whole power may come out a little short, and the conversion would then lose 1.
        result = jnp.where((y == jnp.floor(y)) & (y >= 0), jnp.round(result), result)
    return result.astype(x.dtype)


@op("Where")
def where(condition: Array, x: Array, y: Array) -> Array:
    return jnp.where(condition, x, y)


@op("Clip")
def clip(x: Array, min: Array | float | None = None, max: Array | float | None = None) -> Array:
    raised = x if min is None else jnp.maximum(x, min)
    return raised if max is None else jnp.minimum(raised, max)


@op("IsInf")
def is_infinite(x: Array, *, detect_negative: int = 1, detect_positive: int = 1) -> Array:
    is_negative = (x == -jnp.inf) & bool(detect_negative)
    is_positive = (x == jnp.inf) & bool(detect_positive)
    return is_negative | is_positive


# The attributes `saturate` and `round_mode` concern only 8-bit floats.
@op("Cast", choices={"to": _types.SUPPORTED})
def cast(x: Array, *, to: int, saturate: int = 1, round_mode: str = "up") -> Array:
    return x.astype(_types.dtype_of(to))


@op("CastLike", typed=["like"])
def cast_like(x: Array, like: jax.ShapeDtypeStruct, *, saturate: int = 1, round_mode: str = "up") -> Array:
    return x.astype(like.dtype)


@op("Dropout", static=["ratio", "training_mode"], is_view=True, note="not in training")
def dropout(x: Array, ratio: float = 0.5, training_mode: bool = False, *, seed: int = 0) -> tuple[Array, Array]:
    if training_mode and ratio != 0:
        raise ProgramError("training mode is not supported; call the model's eval() before exporting it")
    return x, jnp.ones(x.shape, bool)


@op("Gelu", choices={"approximate": ["none", "tanh"]})
def gelu(x: Array, *, approximate: str = "none") -> Array:
    return jax.nn.gelu(x, approximate=approximate == "tanh")


@op("Swish")
def swish(x: Array, *, alpha: float = 1.0) -> Array:
    return jax.nn.silu(x) if alpha == 1 else x * jax.nn.sigmoid(alpha * x)


@op("Elu")
def elu(x: Array, *, alpha: float = 1.0) -> Array:
    return jax.nn.elu(x, alpha)


@op("Celu")
def celu(x: Array, *, alpha: float = 1.0) -> Array:
    return jax.nn.celu(x, alpha)


@op("Selu")
def selu(x: Array, *, alpha: float = 1.6732632, gamma: float = 1.050701) -> Array:
    return gamma * jax.nn.elu(x, alpha)


@op("LeakyRelu")
def leaky_relu(x: Array, *, alpha: float = 0.01) -> Array:
    return jax.nn.leaky_relu(x, alpha)


@op("PRelu")
def parametric_relu(x: Array, slope: Array) -> Array:
    return jnp.where(x < 0, slope * x, x)


@op("ThresholdedRelu")
def thresholded_relu(x: Array, *, alpha: float = 1.0) -> Array:
    return jnp.where(x > alpha, x, 0)


@op("HardSigmoid")
def hard_sigmoid(x: Array, *, alpha: float = 0.2, beta: float = 0.5) -> Array:
    return jnp.clip(alpha * x + beta, 0, 1)
