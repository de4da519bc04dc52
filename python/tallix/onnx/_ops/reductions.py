"""Ops along whole axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tallix.onnx import _types
from tallix.onnx._ops.shapes import flatten, from_start, only
from tallix.onnx._registry import Context, op

Axes = tuple[int, ...]
Reduction = Callable[[Array, Axes], Array]

# From this opset on, a softmax is along one axis. Before, it was along all from that one on.
_SOFTMAX_OF_ONE_AXIS = 13


def _extreme(x: Array, axes: Axes, is_maximum: bool) -> Array:
    """That of no elements is the other end of their type."""
    if x.dtype == bool:
        ends: tuple[float, float] = (False, True)
    elif _types.is_float(x.dtype):
        ends = (-jnp.inf, jnp.inf)
    else:
        ends = (jnp.iinfo(x.dtype).min, jnp.iinfo(x.dtype).max)
    if is_maximum:
        return jnp.max(x, axes, initial=None if x.size else ends[0])
    return jnp.min(x, axes, initial=None if x.size else ends[1])


_REDUCTIONS: dict[str, Reduction] = {
    "ReduceL1": lambda x, axes: jnp.sum(jnp.abs(x), axes),
    "ReduceL2": lambda x, axes: jnp.sqrt(jnp.sum(x * x, axes)),
    "ReduceLogSum": lambda x, axes: jnp.log(jnp.sum(x, axes)),
    "ReduceLogSumExp": lambda x, axes: jax.nn.logsumexp(x, axes),
    "ReduceMax": lambda x, axes: _extreme(x, axes, is_maximum=True),
    "ReduceMean": lambda x, axes: jnp.mean(x, axes),
    "ReduceMin": lambda x, axes: _extreme(x, axes, is_maximum=False),
    "ReduceProd": lambda x, axes: jnp.prod(x, axes),
    "ReduceSum": lambda x, axes: jnp.sum(x, axes),
    "ReduceSumSquare": lambda x, axes: jnp.sum(x * x, axes),
}


def _reducing(reduction: Reduction) -> Callable[..., Array]:
    def reduce(
        x: Array, axes: Sequence[int] | np.integer | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Array:
        listed = [int(axes)] if isinstance(axes, np.integer) else axes
        chosen = tuple(from_start(axis, x.ndim) for axis in listed or ())
        if not chosen and not noop_with_empty_axes:
            chosen = tuple(range(x.ndim))
        reduced = reduction(_types.widened(x), chosen).astype(x.dtype)
        return jnp.expand_dims(reduced, chosen) if keepdims else reduced

    return reduce


def _placing(first_place: Callable[[Array, int], Array]) -> Callable[..., Array]:
    def place(x: Array, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Array:
        places = first_place(jnp.flip(x, axis) if select_last_index else x, axis)
        if select_last_index:
            places = x.shape[axis] - 1 - places
        return jnp.expand_dims(places, axis) if keepdims else places

    return place


def _log_softmax(x: Array, axis: int) -> Array:
    """The greatest element's own term, which is 1, stays out of the sum. So a probability near 1 keeps its digits."""
    shifted = _types.widened(x) - jnp.max(x, axis, keepdims=True)
    is_greatest = shifted == 0
    others = jnp.sum(jnp.where(is_greatest, 0, jnp.exp(shifted)), axis, keepdims=True)
    ties = jnp.sum(is_greatest, axis, keepdims=True) - 1
    return (shifted - jnp.log1p(others + ties)).astype(x.dtype)


def _normalising(function: Callable[[Array, int], Array]) -> Callable[..., Array]:
    def normalise(x: Array, *, axis: int | None = None, context: Context) -> Array:
        if context.opset >= _SOFTMAX_OF_ONE_AXIS:
            return function(x, -1 if axis is None else axis)
        return function(flatten(x, axis=1 if axis is None else axis), -1).reshape(x.shape)

    return normalise


for _name, _reduction in _REDUCTIONS.items():
    op(_name, static=["axes"])(_reducing(_reduction))
op("ArgMax")(_placing(jnp.argmax))
op("ArgMin")(_placing(jnp.argmin))
op("Softmax")(_normalising(jax.nn.softmax))
op("LogSoftmax")(_normalising(_log_softmax))


@op("CumSum", static=["axis"])
def cumulative_sum(x: Array, axis: int, *, exclusive: int = 0, reverse: int = 0) -> Array:
    axis = from_start(only(axis), x.ndim)
    if exclusive:
        # Each element moves one place on, and a zero comes in.
        shifts = [(0, 0, 0)] * x.ndim
        shifts[axis] = (-1, 1, 0) if reverse else (1, -1, 0)
        x = lax.pad(x, jnp.zeros((), x.dtype), shifts)
    return lax.cumsum(x, axis, reverse=bool(reverse))


@op("GlobalAveragePool")
def global_average(x: Array) -> Array:
    return jnp.mean(x, tuple(range(2, x.ndim)), keepdims=True)


@op("GlobalMaxPool")
def global_maximum(x: Array) -> Array:
    return jnp.max(x, tuple(range(2, x.ndim)), keepdims=True)
