"""Exact integers of 64 bits, in two words, since JAX has no wider type by default. They wrap as NumPy's do."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_WORD_BITS = 32
# The bits of an `int32` that is not negative.
_SIZE_BITS = 31
# The product of two such digits fits an `int32`.
_PRODUCT_DIGIT_BITS = 15
#: Long division then still takes 7 bits at a time.
MOST_DIVISOR = 2**24 - 1


class Long(NamedTuple):
    """high · 2^32 + low."""

    high: jax.Array  # int32
    low: jax.Array  # uint32


class Digit(NamedTuple):
    """value · 2^shift."""

    value: jax.Array  # int32
    shift: int


def of(x: Any) -> Long:
    """From a JAX or NumPy array of integers or booleans."""
    if x.dtype.itemsize * 8 > _WORD_BITS:
        return Long(jnp.asarray((x >> _WORD_BITS).astype(np.int32)), jnp.asarray(x.astype(np.uint32)))
    x = jnp.asarray(x)
    if jnp.issubdtype(x.dtype, jnp.signedinteger):
        return _placed(Digit(x.astype(jnp.int32), 0))
    return Long(jnp.zeros(x.shape, jnp.int32), x.astype(jnp.uint32))


def to_numpy(x: Long) -> np.ndarray:
    return np.asarray(x.high).astype(np.int64) << _WORD_BITS | np.asarray(x.low).astype(np.int64)


def to_float(x: Long) -> jax.Array:
    # With a signed low word, a small negative number is no difference of two large floats.
    low = x.low.astype(jnp.int32)
    high = x.high + ((low < 0) & (x.high != 2**_SIZE_BITS - 1))
    return high.astype(float) * 2.0**_WORD_BITS + low.astype(float)


def _placed(digit: Digit) -> Long:
    value, shift = digit
    if shift >= _WORD_BITS:
        return Long(value << (shift - _WORD_BITS), jnp.zeros(value.shape, jnp.uint32))
    return Long(value >> min(_WORD_BITS - shift, _SIZE_BITS), value.astype(jnp.uint32) << shift)


def _digits(x: Long, bits: int) -> list[Digit]:
    """Of up to so many bits, the lowest first. They are not negative, and add up to x modulo 2^64."""
    digits = []
    for word, offset in [(x.low, 0), (x.high.astype(jnp.uint32), _WORD_BITS)]:
        for shift in range(0, _WORD_BITS, bits):
            digits.append(Digit((word >> shift).astype(jnp.int32) & (2**bits - 1), offset + shift))
    return digits


def _joined(digits: list[Digit]) -> Long:
    return functools.reduce(add, map(_placed, digits))


def where(condition: jax.Array, x: Long, y: Long) -> Long:
    return Long(jnp.where(condition, x.high, y.high), jnp.where(condition, x.low, y.low))


def less(x: Long, y: Long) -> jax.Array:
    return (x.high < y.high) | ((x.high == y.high) & (x.low < y.low))


def add(x: Long, y: Long) -> Long:
    low = x.low + y.low
    return Long(x.high + y.high + (low < x.low), low)


def subtract(x: Long, y: Long) -> Long:
    return Long(x.high - y.high - (x.low < y.low), x.low - y.low)


def multiply(x: Long, y: Long) -> Long:
    whole_words = x.high * y.low.astype(jnp.int32) + y.high * x.low.astype(jnp.int32)
    of_x, of_y = ([each for each in _digits(z, _PRODUCT_DIGIT_BITS) if each.shift < _WORD_BITS] for z in (x, y))
    products = [Digit(a.value * b.value, a.shift + b.shift) for a in of_x for b in of_y]
    return _joined([Digit(whole_words, _WORD_BITS), *products])


def floor_divide(x: Long, divisor: int) -> Long:
    """For 0 < divisor ≤ `MOST_DIVISOR`, by long division. A negative x is divided as ~(~x // divisor)."""
    is_negative = x.high < 0
    size = where(is_negative, Long(~x.high, ~x.low), x)
    remainder = jnp.zeros_like(x.high)
    previous_shift = 2 * _WORD_BITS
    digits = []
    for value, shift in reversed(_digits(size, _SIZE_BITS - divisor.bit_length())):
        dividend = (remainder << (previous_shift - shift)) + value
        digit = jax.lax.div(dividend, jnp.int32(divisor))
        digits.append(Digit(digit, shift))
        remainder = dividend - digit * divisor
        previous_shift = shift
    quotient = _joined(digits)
    return where(is_negative, Long(~quotient.high, ~quotient.low), quotient)


def sums(x: Long, add_up: Callable[[jax.Array], jax.Array]) -> Long:
    """The exact sums of a vector. `add_up` sums rows of `int32`s, and gets digits too short to overflow there."""
    # The high words may wrap, as the sum itself does.
    digits = [each for each in _digits(x, _SIZE_BITS - len(x.low).bit_length()) if each.shift < _WORD_BITS]
    digits.append(Digit(x.high, _WORD_BITS))
    totals = add_up(jnp.stack([digit.value for digit in digits], axis=1))
    return _joined([Digit(totals[:, place], digit.shift) for place, digit in enumerate(digits)])
