"""Arithmetic, comparisons and logic on cells. Missing cells behave as in pandas."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from tallix._errors import InputError
from tallix.tables import _cells, _integers, _types
from tallix.tables._cells import Cells
from tallix.tables._types import Kind

_WHOLE = {Kind.BOOLEAN, Kind.INTEGER}


def in_floats(function: Callable[..., Any], *operands: Cells) -> Cells:
    """Missing where an operand is, or where the result is NaN."""
    known = functools.reduce(operator.and_, (cells.known for cells in operands))
    # A missing cell may hold anything. With 1 in its place, it causes no overflow for a trial to warn of.
    floats = (jnp.where(known, cells.floats(), 1) for cells in operands)
    return _cells.of_array(jnp.asarray(function(*floats))).only_where(known)


def _days_later(date: Cells, days: jax.Array, known: jax.Array) -> Cells:
    return Cells(_types.DATE, (date.words[0] + days.astype(jnp.int32),), known)


def add(x: Cells, y: Cells) -> Cells:
    known = x.known & y.known
    match x.type.kind, y.type.kind:
        case Kind.DATE, Kind.INTEGER:
            return _days_later(x, y.long().low, known)
        case Kind.INTEGER, Kind.DATE:
            return add(y, x)
        case kinds if _WHOLE.issuperset(kinds):
            return _cells.of_long(_integers.add(x.long(), y.long()), known)
    return in_floats(operator.add, x, y)


def subtract(x: Cells, y: Cells) -> Cells:
    known = x.known & y.known
    match x.type.kind, y.type.kind:
        case Kind.DATE, Kind.DATE:
            return _cells.of_array(x.words[0] - y.words[0]).only_where(known)
        case Kind.DATE, Kind.INTEGER:
            return _days_later(x, -y.long().low, known)
        case kinds if _WHOLE.issuperset(kinds):
            return _cells.of_long(_integers.subtract(x.long(), y.long()), known)
    return in_floats(operator.sub, x, y)


def multiply(x: Cells, y: Cells) -> Cells:
    if _WHOLE.issuperset([x.type.kind, y.type.kind]):
        return _cells.of_long(_integers.multiply(x.long(), y.long()), x.known & y.known)
    return in_floats(operator.mul, x, y)


def divide(x: Cells, y: Cells) -> Cells:
    return in_floats(operator.truediv, x, y)


def power(x: Cells, y: Cells) -> Cells:
    return in_floats(operator.pow, x, y)


def floor_divide(x: Cells, divisor: Any) -> Cells:
    if not isinstance(divisor, int | float) or not 0 < divisor <= _integers.MOST_DIVISOR:
        raise InputError("// and % take a Python number above 0 and below 2^24")
    if x.type.kind in _WHOLE and isinstance(divisor, int):
        return _cells.of_long(_integers.floor_divide(x.long(), divisor), x.known)
    return in_floats(lambda floats: floats // divisor, x)


def equal(x: Cells, y: Cells) -> Cells:
    """False where a cell is missing."""
    x, y = _cells.alike("a comparison", x, y)
    return _cells.of_array(functools.reduce(operator.and_, map(operator.eq, x.words, y.words), x.known & y.known))


def _is_below(x: Cells, y: Cells) -> jax.Array:
    x, y = _cells.alike("a comparison", x, y)
    if x.type.kind in (Kind.ID, Kind.CATEGORY):
        raise InputError(f"a column of the type {x.type} has no order; use ==, != or isin")
    return _integers.less(x.long(), y.long()) if x.type.kind == Kind.INTEGER else x.words[0] < y.words[0]


def less(x: Cells, y: Cells) -> Cells:
    return _cells.of_array(x.known & y.known & _is_below(x, y))


def at_most(x: Cells, y: Cells) -> Cells:
    return _cells.of_array(x.known & y.known & ~_is_below(y, x))


def is_true(x: Cells) -> jax.Array:
    """False where a cell is missing."""
    if x.type.kind != Kind.BOOLEAN:
        raise InputError(f"a condition is a column of booleans, and this one is of the type {x.type}")
    return x.known & x.words[0]


def invert(x: Cells) -> Cells:
    return Cells(_types.BOOLEAN, (~is_true(x),), x.known)


def both(x: Cells, y: Cells) -> Cells:
    """A false cell decides the result, even beside a missing one."""
    holds = is_true(x) & is_true(y)
    return Cells(_types.BOOLEAN, (holds,), holds | is_true(invert(x)) | is_true(invert(y)))


def either(x: Cells, y: Cells) -> Cells:
    return invert(both(invert(x), invert(y)))


def choose(condition: jax.Array, x: Cells, y: Cells) -> Cells:
    return _cells.where(condition, *_cells.alike("a choice between cells", x, y))
