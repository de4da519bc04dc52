"""`agg`: a row for each group, with small groups suppressed, or with noise for differential privacy."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import jax
import jax.numpy as jnp

from tallix import _noise
from tallix._errors import ConfigError, InputError
from tallix.tables import _cells, _groups, _integers
from tallix.tables._cells import Cells
from tallix.tables._groups import Groups
from tallix.tables._rows import Rows, listed
from tallix.tables._statistics import Statistics

_STATISTICS = ("count", "sum", "mean", "std", "var", "min", "max")
# A noisy sum counts in steps, of which a value has at most so many. Rounding to them is then far below the noise.
_MOST_STEPS = 2**20


@dataclasses.dataclass(frozen=True)
class Request:
    #: None for the number of rows.
    column: str | None
    statistic: str
    #: Of a quantile.
    fraction: float = 0.0

    @classmethod
    def of(cls, name: str, given: Any) -> Request:
        match given:
            case "count" | "size" | (str(), "size"):
                return cls(None, "count")
            case (str(column), str(statistic)) if statistic in _STATISTICS:
                return cls(column, statistic)
            case (str(column), "median"):
                return cls(column, "quantile", 0.5)
            case (str(column), "quantile", int() | float() as fraction) if 0 <= fraction <= 1:
                return cls(column, "quantile", float(fraction))
        raise ConfigError(
            f'{name}= is "count", (column, "quantile", a fraction from 0 to 1), or (column, statistic) with one of '
            f"{listed([*_STATISTICS, 'median'])}"
        )


@dataclasses.dataclass(frozen=True)
class Protection:
    """The options of `agg`, which describes them."""

    at_least: int | None
    epsilon: float | None
    bounds: Mapping[str, tuple[float, float]]

    def __post_init__(self) -> None:
        check_at_least(self.at_least)
        if self.epsilon is not None and not (isinstance(self.epsilon, Real) and 0 < self.epsilon < math.inf):
            raise ConfigError("epsilon is a Python number above 0")
        if self.bounds and self.epsilon is None:
            raise ConfigError("bounds are for a sum with epsilon; without it, clip the column")

    def bounds_of(self, column: str) -> tuple[float, float]:
        ends = self.bounds.get(column)
        are_numbers = isinstance(ends, Sequence) and len(ends) == 2 and all(isinstance(end, Real) for end in ends)
        if ends is not None and are_numbers and -math.inf < ends[0] < ends[1] < math.inf:
            return float(ends[0]), float(ends[1])
        raise ConfigError(f"a sum with epsilon needs the most that one row adds, as in bounds={{{column!r}: (0, 100)}}")


def check_at_least(at_least: Any) -> None:
    if at_least is not None and not (isinstance(at_least, Integral) and 0 <= int(at_least) < 2**31):
        raise ConfigError("at_least is a count, as a Python integer")


def _counts(groups: Groups, requests: Mapping[str, Request]) -> dict[str | None, jax.Array]:
    """Of the rows, and of the known cells in each column that is asked about. They share one pass."""
    columns = list(dict.fromkeys(request.column for request in requests.values() if request.column is not None))
    marks = [groups.rows.present, *(groups.rows.cells(column).known for column in columns)]
    counts = groups.sums(jnp.stack(marks, axis=1).astype(jnp.int32))
    return dict(zip([None, *columns], counts.T, strict=True))


def _exact(groups: Groups, requests: Mapping[str, Request], at_least: int, may_be_empty: bool) -> Rows:
    counts = _counts(groups, requests)
    statistics = {column: Statistics(column, groups, own) for column, own in counts.items() if column is not None}

    def result(request: Request) -> Cells:
        if request.column is None:
            return _cells.of_array(counts[None])
        of_column = statistics[request.column]
        if request.statistic == "quantile":
            cells = of_column.quantile(request.fraction)
        else:
            cells = getattr(of_column, request.statistic)
        # A large group may have few known cells, which would show as plainly as a small group.
        return cells.only_where(of_column.counts >= at_least)

    results = {name: result(request) for name, request in requests.items()}
    present = counts[None] >= max(at_least, 0 if may_be_empty else 1)
    return Rows(groups.keys | results, present & groups.rows.is_valid, groups.rows.is_valid)


def _laplace(groups: Groups, sensitivity: int, epsilon: float) -> jax.Array:
    # Rounded up, so that the division cannot make the noise too small.
    scale = math.nextafter(sensitivity / epsilon, math.inf)
    if scale > _noise.MOST_SCALE:
        raise ConfigError("epsilon is so small that the noise would not fit an integer")
    return _noise.laplace(scale, (groups.count,))


def _noisy_sum(groups: Groups, cells: Cells, bounds: tuple[float, float], epsilon: float) -> Cells:
    """Noise goes on whole steps. They are clipped as integers, so no float and no overflow lets a row add more."""
    largest = max(map(abs, bounds))
    most_steps = min(_MOST_STEPS, _noise.MOST_SCALE * epsilon / 2)
    step = 2.0 ** math.ceil(math.log2(largest / most_steps))
    low = math.floor(bounds[0] / step)
    high = math.ceil(bounds[1] / step)
    steps = jnp.round(jnp.clip(cells.floats(), *bounds) / step).astype(jnp.int32)
    sums = _integers.sums(_integers.of(jnp.clip(steps, low, high)), groups.only_where(cells.known).sums)
    noise = _laplace(groups, max(-low, high), epsilon)
    return _cells.of_array(_integers.to_float(_integers.add(sums, _integers.of(noise))) * step)


def _noisy(groups: Groups, requests: Mapping[str, Request], protection: Protection, epsilon: float) -> Rows:
    """A row is in one group, so each result takes its share of epsilon once. All else follows from those results."""
    share = epsilon / len(requests)
    counts = _counts(groups, requests)
    results = {}
    noisy_sizes = None
    for name, request in requests.items():
        if request.statistic == "count":
            noisy = counts[request.column] + _laplace(groups, 1, share)
            results[name] = _cells.of_array(noisy)
            noisy_sizes = noisy if request.column is None else noisy_sizes
        elif request.statistic == "sum" and request.column is not None:
            bounds = protection.bounds_of(request.column)
            results[name] = _noisy_sum(groups, groups.rows.cells(request.column), bounds, share)
        else:
            raise ConfigError(f"with epsilon, {name}= must be a count or a sum; divide one by the other for a mean")

    present = jnp.broadcast_to(groups.rows.is_valid, (groups.count,))
    if protection.at_least is not None:
        if noisy_sizes is None:
            raise ConfigError('with epsilon, at_least applies to the noisy count, so ask for one, as in rows="count"')
        present &= noisy_sizes >= protection.at_least
    return Rows(groups.keys | results, present, groups.rows.is_valid)


def aggregate(rows: Rows, keys: Sequence[str], given: Mapping[str, Any], protection: Protection) -> Rows:
    requests = {name: Request.of(name, request) for name, request in given.items()}
    if not requests:
        raise ConfigError('agg needs a result to give, as in rows="count"')
    if taken := sorted(requests.keys() & keys):
        raise InputError(f"the result {taken[0]!r} has the name of a key")
    if protection.epsilon is not None:
        return _noisy(_groups.listed(rows, keys), requests, protection, protection.epsilon)
    return _exact(_groups.of(rows, keys), requests, protection.at_least or 0, may_be_empty=not keys)
