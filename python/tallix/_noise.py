"""Discrete Laplace and Gaussian noise, from coins whose chances are worked out here to 60 bits.

Every step is on integers and bits, so the noise is the same in every number format. A coin is off by less than 2^-60,
and each sampler adds up what it is off by. That stays under 2^-48 in statistical distance, for each number drawn.
"""

from __future__ import annotations

import decimal
import itertools
from decimal import Decimal

import jax
import jax.numpy as jnp
from jax.extend.source_info_util import register_exclusion

from tallix._primitives import public_integers, random_words

register_exclusion(__file__)

#: The largest scale. Noise then stays below 2^30, and fits an `int32`.
MOST_SCALE = 2**24
# A chance is compared in two halves, each of which fits an `int32` with its differences.
_HALF_BITS = 30
_CHANCE_BITS = 2 * _HALF_BITS
# Far more than the 19 digits of a chance. Unlike floats, decimals give the same program on every machine.
_ARITHMETIC = decimal.Context(prec=50)

# A wide Gaussian is `_STRIDE` times a narrower one, plus one of `_FILLING_VARIANCE`.
_STRIDE = 3
_FILLING_VARIANCE = 25
# From this variance on, the τ of `gaussian` is at least 1.4.
_LEAST_SPLIT_VARIANCE = 86
# Beyond so many deviations lies less than 2^-100 of a Gaussian.
_DEVIATIONS = 12


def random_below(bits: int, shape: tuple[int, ...]) -> jax.Array:
    """Uniform `int32`s below 2^`bits`, for up to 31 bits."""
    return random_words(shape).astype(jnp.int32) & (2**bits - 1)


def _in_units(chance: Decimal) -> int:
    return min(int(chance * 2**_CHANCE_BITS), 2**_CHANCE_BITS - 1)


def _are_below(shape: tuple[int, ...], chances: list[int]) -> jax.Array:
    """Whether uniform numbers are below the chances, along the last axis. One number there meets them all."""
    high = random_below(_HALF_BITS, shape)
    low = random_below(_HALF_BITS, shape)
    along_last_axis = [1] * (len(shape) - 1) + [len(chances)]
    chance_high = public_integers(chance >> _HALF_BITS for chance in chances).reshape(along_last_axis)
    chance_low = public_integers(chance % 2**_HALF_BITS for chance in chances).reshape(along_last_axis)
    return (high < chance_high) | ((high == chance_high) & (low < chance_low))


def _geometric(scale: float, shape: tuple[int, ...]) -> jax.Array:
    """P(k) ∝ exp(−k / scale), for k ≥ 0.

    That is a product over k's bits, so they are independent coins: bit i is set with the odds exp(−2^i / scale). See
    Dwork, Kenthapadi, McSherry, Mironov and Naor, "Our Data, Ourselves" (Eurocrypt 2006). There are at most 30 coins.
    """
    with decimal.localcontext(_ARITHMETIC):
        odds = [(-Decimal(2**bit) / Decimal(scale)).exp() for bit in range(_HALF_BITS)]
        chances = [_in_units(each / (1 + each)) for each in odds]
    chances = [chance for chance in chances if chance > 0] or [0]
    coins = _are_below((*shape, len(chances)), chances)
    weights = jnp.broadcast_to(public_integers(2**bit for bit in range(len(chances))), coins.shape)
    return jnp.sum(coins * weights, axis=-1, dtype=jnp.int32)


def laplace(scale: float, shape: tuple[int, ...]) -> jax.Array:
    """P(k) ∝ exp(−|k| / scale). It is the difference of two geometric variables."""
    return _geometric(scale, shape) - _geometric(scale, shape)


def _narrow_gaussian(variance: Decimal, shape: tuple[int, ...]) -> jax.Array:
    """By inversion: the size is the number of tails P(|k| ≥ j) that one uniform number is below. There are under 90."""
    with decimal.localcontext(_ARITHMETIC):
        sizes = range(int(_DEVIATIONS * variance.sqrt()) + 1, 0, -1)
        tails = list(itertools.accumulate(2 * (-Decimal(size**2) / (2 * variance)).exp() for size in sizes))
        total = 1 + tails[-1]
        chances = [_in_units(tail / total) for tail in tails]
    chances = [chance for chance in chances if chance > 0] or [0]
    size = jnp.sum(_are_below((*shape, 1), chances), axis=-1, dtype=jnp.int32)
    return jnp.where(random_below(1, shape) == 1, size, -size)


def gaussian(sigma: float, shape: tuple[int, ...]) -> jax.Array:
    """P(k) ∝ exp(−k² / 2σ²).

    For discrete Gaussians x and y of the parameters a and b, the chance that s·x + y is k is that of the Gaussian with
    σ² = s²a² + b², times Σ_x exp(−(x − c)² / 2τ²), where τ = ab/σ and c depends on k. By Poisson's summation formula
    that factor is constant to within 2·exp(−2π²τ²), which is under 2^-54 for τ ≥ 1.4. See Peikert, "An Efficient and
    Parallel Gaussian Sampler for Lattices" (Crypto 2010). There are at most 14 such steps.
    """
    variance = _ARITHMETIC.power(Decimal(sigma), 2)
    noise = jnp.zeros(shape, jnp.int32)
    stride = 1
    while variance >= _LEAST_SPLIT_VARIANCE:
        noise += stride * _narrow_gaussian(Decimal(_FILLING_VARIANCE), shape)
        variance = _ARITHMETIC.divide(_ARITHMETIC.subtract(variance, _FILLING_VARIANCE), _STRIDE**2)
        stride *= _STRIDE
    return noise + stride * _narrow_gaussian(variance, shape)
