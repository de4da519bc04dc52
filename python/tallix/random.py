"""Random numbers that no party and no client knows, or can choose. Each run of a program draws new ones.

Under `jax.jit` they come from XLA's own generator, which is good for trying a function out, and keeps no secret.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.source_info_util import register_exclusion

from tallix import _noise
from tallix._errors import ConfigError, InputError
from tallix._primitives import random_words

__all__ = ["add_discrete_gaussian", "add_discrete_laplace", "bits", "normal", "permutation", "uniform"]

register_exclusion(__file__)

# As many as `jax.random.uniform` gives a `float32`.
_FRACTION_BITS = 23
# Two keys of a permutation are equal with a chance under 2^-this.
_TIE_BITS = 40
_MOST_KEY_BITS = 31


def _shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    return jax.ShapeDtypeStruct(tuple(shape) if isinstance(shape, Sequence) else (shape,), jnp.uint32).shape


def bits(shape: int | Sequence[int] = ()) -> jax.Array:
    """Uniform `uint32`s."""
    return random_words(_shape(shape))


def _steps(shape: int | Sequence[int]) -> jax.Array:
    return _noise.random_below(_FRACTION_BITS, _shape(shape)).astype(jnp.float32)


def uniform(shape: int | Sequence[int] = (), minval: Any = 0.0, maxval: Any = 1.0) -> jax.Array:
    """`float32`s from `minval` to `maxval`, in 2^23 steps. Rounding may give `maxval` itself."""
    return minval + (maxval - minval) * (_steps(shape) / 2**_FRACTION_BITS)


def normal(shape: int | Sequence[int] = ()) -> jax.Array:
    """Standard normal `float32`s, of up to 5.6 in size. **For differential privacy, use discrete noise.**"""
    # Box and Muller's transform. The logarithm is taken of a whole number, which fixed point cannot round to zero.
    log_uniform = jnp.log(_steps(shape) + 1) - math.log(2**_FRACTION_BITS)
    radius = jnp.sqrt(jnp.maximum(-2 * log_uniform, 0))
    return radius * jnp.cos(uniform(shape, maxval=math.tau))


def permutation(x: Any, axis: int = 0) -> jax.Array:
    """The array `x` in a random order along `axis`, or the numbers below the integer `x`."""
    if isinstance(x, Integral):
        return _order(int(x))
    x = jnp.asarray(x)
    return jnp.moveaxis(jnp.moveaxis(x, axis, 0)[_order(x.shape[axis])], 0, axis)


def _order(length: int) -> jax.Array:
    key_bits = 2 * length.bit_length() + _TIE_BITS
    widths = [min(key_bits - start, _MOST_KEY_BITS) for start in range(0, key_bits, _MOST_KEY_BITS)]
    keys = [_noise.random_below(width, (length,)) for width in widths]
    return jax.lax.sort([*keys, jax.lax.iota(jnp.int32, length)], num_keys=len(keys))[-1]


def _integers(x: Any) -> jax.Array:
    x = jnp.asarray(x)
    if x.dtype not in (jnp.int32, jnp.int64):
        raise InputError(
            f"noise is added to int32 or int64, and not to {x.dtype}. The low bits of a float would show the value "
            "beneath the noise, so round it to whole steps first"
        )
    return x


def _checked(name: str, scale: Any) -> float:
    if not isinstance(scale, Real) or not 0 < float(scale) <= _noise.MOST_SCALE:
        raise ConfigError(f"{name} is a Python number above 0 and up to 2^24, which all parties may see")
    return float(scale)


def add_discrete_laplace(x: Any, scale: float) -> jax.Array:
    """The integers `x`, each plus its own noise k, whose chance is in proportion to exp(−|k| / scale).

    That is ε-differentially private for scale = Δ/ε, if one person changes `x` by at most Δ, added over its elements.
    """
    x = _integers(x)
    return x + _noise.laplace(_checked("scale", scale), x.shape)


def add_discrete_gaussian(x: Any, sigma: float) -> jax.Array:
    """The integers `x`, each plus its own noise k, whose chance is in proportion to exp(−k² / 2σ²).

    That is ρ-concentrated differentially private for ρ = Δ²/2σ², if one person moves `x` by a length of at most Δ.
    """
    x = _integers(x)
    return x + _noise.gaussian(_checked("sigma", sigma), x.shape)
