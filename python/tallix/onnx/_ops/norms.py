"""Normalisations, spelt so that the compiler knows them and keeps their squares from overflowing.

`stash_type` asks for float32 on the way, which all of them use for narrower floats.
"""

from __future__ import annotations

import dataclasses

import jax.numpy as jnp
from jax import Array, lax

from tallix.onnx._ops.shapes import from_start
from tallix.onnx._registry import op
from tallix.onnx._types import widened

EPSILON = 1e-5


@dataclasses.dataclass(frozen=True)
class _Standardised:
    value: Array
    mean: Array
    variance: Array
    inverse_deviation: Array

    @classmethod
    def of(cls, x: Array, axes: tuple[int, ...], epsilon: float) -> _Standardised:
        wide = widened(x)
        mean = jnp.mean(wide, axes, keepdims=True)
        centred = wide - mean
        variance = jnp.mean(centred * centred, axes, keepdims=True)
        inverse_deviation = lax.rsqrt(variance + epsilon)
        return cls((centred * inverse_deviation).astype(x.dtype), mean, variance, inverse_deviation)


def _axes_from(axis: int, x: Array) -> tuple[int, ...]:
    return tuple(range(from_start(axis, x.ndim), x.ndim))


def by_channel(vector: Array, like: Array) -> Array:
    return vector.reshape(-1, *[1] * (like.ndim - 2))


@op("LayerNormalization")
def layer_norm(
    x: Array, scale: Array, bias: Array | None = None, *, axis: int = -1, epsilon: float = EPSILON, stash_type: int = 1
) -> tuple[Array, Array, Array]:
    standardised = _Standardised.of(x, _axes_from(axis, x), epsilon)
    scaled = standardised.value * scale
    return scaled if bias is None else scaled + bias, standardised.mean, standardised.inverse_deviation


@op("RMSNormalization")
def rms_norm(x: Array, scale: Array, *, axis: int = -1, epsilon: float = EPSILON, stash_type: int = 1) -> Array:
    wide = widened(x)
    mean_square = jnp.mean(wide * wide, _axes_from(axis, x), keepdims=True)
    return (wide * lax.rsqrt(mean_square + epsilon)).astype(scale.dtype) * scale


@op("InstanceNormalization")
def instance_norm(x: Array, scale: Array, bias: Array, *, epsilon: float = EPSILON) -> Array:
    return _Standardised.of(x, _axes_from(2, x), epsilon).value * by_channel(scale, x) + by_channel(bias, x)


@op("GroupNormalization")
def group_norm(
    x: Array, scale: Array, bias: Array, *, num_groups: int, epsilon: float = EPSILON, stash_type: int = 1
) -> Array:
    """Before opset 21, the scale and the bias have an element for each group."""
    groups = _Standardised.of(x.reshape(x.shape[0], num_groups, -1), (2,), epsilon).value
    repeats = x.shape[1] // scale.size
    scale, bias = (by_channel(jnp.repeat(vector, repeats), x) for vector in (scale, bias))
    return groups.reshape(x.shape) * scale + bias


@op("BatchNormalization", choices={"spatial": [1]})
def batch_norm(
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float = EPSILON,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
) -> tuple[Array, Array, Array]:
    """In training. For inference, `fold_batch_norms` has taken the node's place."""
    batch = _Standardised.of(x, (0, *range(2, x.ndim)), epsilon)
    running_mean = momentum * mean + (1 - momentum) * batch.mean.ravel()
    running_variance = momentum * variance + (1 - momentum) * batch.variance.ravel()
    return batch.value * by_channel(scale, x) + by_channel(bias, x), running_mean, running_variance


def over_size(x: Array, size: Array) -> Array:
    """A row of zeros stays as it is."""
    return x / jnp.where(size == 0, 1, size)


@op("LpNormalization", choices={"p": [1, 2]})
def lp_norm(x: Array, *, axis: int = -1, p: int = 2) -> Array:
    return over_size(x, jnp.linalg.norm(x, p, axis, keepdims=True))
