"""A logistic regression and a survival curve. Each gives a table, which keeps the mark of a join that failed."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy import linalg

from tallix._errors import ConfigError, InputError
from tallix._primitives import public_integers
from tallix.tables import _cells, _operators, _ordering, _types
from tallix.tables._aggregates import check_at_least
from tallix.tables._cells import Cells
from tallix.tables._rows import Rows
from tallix.tables._table import Names, Table, names_of
from tallix.tables._types import Kind

# Newton's method has converged if its last step moved no standardised coefficient further. It doubles the correct
# digits with each step, so the error is then about the square of this.
_LAST_STEP = 1e-3


def _is_one(table: Table, name: str) -> Cells:
    """Of a column of booleans, or of 0 and 1. Any other number is missing."""
    column = table[name]
    if column._cells.type.kind not in _types.NUMBERS:
        raise InputError(f"{name!r} must hold booleans, or 0 and 1, and is of the type {column._cells.type}")
    return (column == 1).where(column.isin([0, 1]))._cells


class _Design(NamedTuple):
    """Predictors with the mean 0 and the variance 1, after a column of ones. Rows that do not count are zeros."""

    values: jax.Array
    #: Takes coefficients for `values` to those for the original predictors.
    to_original: jax.Array
    #: A predictor that does not vary is all zeros, and has no coefficient.
    varies: jax.Array


def _standardised(predictors: jax.Array, counts: jax.Array) -> _Design:
    """Without this, predictors in different units would cost Newton's method most of a float's digits."""
    rows = jnp.maximum(jnp.sum(counts), 1)
    ones = counts.astype(float)[:, None]
    # The variance would not tell, since the mean of a constant may be rounded.
    largest = jnp.max(predictors, axis=0, where=counts[:, None], initial=-jnp.inf)
    varies = jnp.any(counts[:, None] & (predictors != largest), axis=0)
    means = jnp.sum(predictors, axis=0) / rows
    centred = jnp.where(counts[:, None], predictors - means, 0)
    factors = jnp.where(varies, jax.lax.rsqrt(jnp.sum(centred * centred, axis=0) / rows), 0)

    one = jnp.ones(1)
    to_original = jnp.diag(jnp.concatenate([one, factors])).at[0, 1:].set(-means * factors)
    return _Design(jnp.hstack([ones, centred * factors]), to_original, jnp.concatenate([one > 0, varies]))


class _Fit(NamedTuple):
    coefficients: jax.Array
    covariance: jax.Array
    last_step: jax.Array


def _newton(design: _Design, outcomes: jax.Array, steps: int) -> _Fit:
    x = design.values
    identity = jnp.eye(x.shape[1])

    def improved(_: int, fit: _Fit) -> _Fit:
        chances = jax.nn.sigmoid(x @ fit.coefficients)
        information = (x.T * (chances * (1 - chances))) @ x + jnp.where(design.varies, 0, identity)
        covariance = linalg.cho_solve(linalg.cho_factor(information), identity)
        step = covariance @ (x.T @ (outcomes - chances))
        return _Fit(fit.coefficients + step, covariance, step)

    zeros = jnp.zeros(x.shape[1])
    return jax.lax.fori_loop(0, steps, improved, _Fit(zeros, identity, zeros))


def logistic_regression(
    table: Table, outcome: str, predictors: Names, *, steps: int = 8, at_least: int | None = None
) -> Table:
    """The `coefficient` and the `standard_error` of each `term`: the intercept, and then the columns of `Table.matrix`.

    Rows with a missing cell are left out. All results are missing if the fit has not converged, as when a predictor
    decides the outcome or repeats the others. That of a predictor that does not vary is missing too.

    Args:
        outcome: A column of booleans, or of 0 and 1.
        steps: Of Newton's method. Their number is public, so it cannot wait for convergence.
        at_least: With fewer rows than this for either outcome, the result has no rows.
    """
    check_at_least(at_least)
    if not isinstance(steps, Integral) or steps < 1:
        raise ConfigError("steps is a Python integer from 1 on")
    names = names_of([outcome, *names_of(predictors)])
    coded = Table._of(table._rows.with_columns(table._rows.columns | {outcome: _is_one(table, outcome)}))
    matrix = coded.matrix(names)
    outcomes = matrix.values[:, 0]
    design = _standardised(matrix.values[:, 1:], matrix.is_complete)
    fit = _newton(design, outcomes, steps)

    is_estimated = design.varies & jnp.all(jnp.abs(fit.last_step) < _LAST_STEP)
    coefficients = design.to_original @ fit.coefficients
    variances = jnp.sum((design.to_original @ fit.covariance) * design.to_original, axis=1)
    terms = _types.category(["(intercept)", *matrix.names[1:]])
    count = len(matrix.names)
    columns = {
        "term": Cells(terms, (jax.lax.iota(jnp.int32, count),), jnp.ones(count, bool)),
        "coefficient": _cells.of_array(coefficients).only_where(is_estimated),
        "standard_error": _cells.of_array(jnp.sqrt(variances)).only_where(is_estimated),
    }
    with_outcome = jnp.sum(outcomes > 0)
    rarer = jnp.minimum(with_outcome, jnp.sum(matrix.is_complete) - with_outcome)
    is_shown = table.is_valid & (rarer >= (at_least or 0))
    return Table._of(Rows(columns, jnp.broadcast_to(is_shown, (count,)), table.is_valid))


def _times(times: Iterable[int]) -> jax.Array:
    values = list(times) if isinstance(times, Iterable) else []
    if not values or not all(isinstance(time, Integral) and abs(int(time)) < 2**31 for time in values):
        raise ConfigError("times are Python integers, such as range(0, 366, 30)")
    return public_integers(map(int, values))


def kaplan_meier(
    table: Table, duration: str, event: str, times: Iterable[int], *, at_least: int | None = None
) -> Table:
    """At each `time`, the rows `at_risk`, which last at least that long, and the estimate of `survival` beyond it.

    The estimate uses every row's own duration, and shows only at these public times. Rows with a missing cell are left
    out.

    Args:
        duration: A column of numbers: how long until the event, or until the row was last seen.
        event: A column of booleans, or of 0 and 1: whether the event happened.
        at_least: Drops the times at which fewer rows are at risk.
    """
    check_at_least(at_least)
    shown_at = _times(times)
    durations = table[duration]._cells
    if durations.type.kind not in (Kind.INTEGER, Kind.FLOAT):
        raise InputError(f"{duration!r} must hold numbers, and is of the type {durations.type}")
    events = _is_one(table, event)
    counts = durations.known & events.known
    total = jnp.sum(counts, dtype=jnp.int32)

    # With a duration's events first, their factors (n − 1)/n, (n − 2)/(n − 1) and so on multiply to its 1 − d/n.
    has_event = counts & _operators.is_true(events)
    has_event = _ordering.sorted_by([~counts, *durations.words, ~has_event], has_event)
    left = total - jax.lax.iota(jnp.int32, table.capacity)
    factors = jnp.where(has_event, (left - 1) / jnp.maximum(left, 1), 1)
    survival = _ordering.running(jnp.multiply, jnp.concatenate([jnp.ones(1), factors]))

    each_time = _cells.of_array(shown_at[:, None])
    at_risk = jnp.sum(counts & _operators.is_true(_operators.at_most(each_time, durations)), axis=1, dtype=jnp.int32)
    ended = jnp.sum(counts & _operators.is_true(_operators.at_most(durations, each_time)), axis=1, dtype=jnp.int32)
    columns = {
        "time": _cells.of_array(shown_at),
        "at_risk": _cells.of_array(at_risk),
        "survival": _cells.of_array(jnp.take(survival, ended, mode="clip")).only_where(total > 0),
    }
    return Table._of(Rows(columns, table.is_valid & (at_risk >= (at_least or 0)), table.is_valid))
