"""Ops that read or write at indices, which may be secret.

An index past the end is an error to ONNX. No party may learn of one, so a read takes the nearest element, and a write
is dropped.
"""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from tallix.onnx import _types
from tallix.onnx._ops.shapes import only
from tallix.onnx._registry import op

# ONNX's names for the methods of `Array.at`.
_REDUCTIONS = {"none": "set", "add": "add", "mul": "multiply", "min": "min", "max": "max"}
_CHOICES = {"reduction": [*_REDUCTIONS, "mean"]}

Index = tuple[Array, ...]


def _write(x: Array, index: Index, updates: Array, reduction: str) -> Array:
    if reduction == "mean":
        sums = _write(_types.widened(x), index, _types.widened(updates), "add")
        counts = _write(jnp.ones_like(sums), index, jnp.ones(updates.shape, sums.dtype), "add")
        return (sums / counts if _types.is_float(x.dtype) else sums // counts).astype(x.dtype)
    return getattr(jnp.asarray(x).at[index], _REDUCTIONS[reduction])(updates, mode="drop")


def _own_places(shape: tuple[int, ...]) -> list[Array]:
    """For each axis, where each element lies along it."""
    return [lax.broadcasted_iota(int, shape, axis) for axis in range(len(shape))]


def _along(indices: Array, axis: int) -> Index:
    places = _own_places(indices.shape)
    places[axis] = indices
    return tuple(places)


@op("Gather")
def gather(x: Array, indices: Array, *, axis: int = 0) -> Array:
    """Indexing with a scalar would give a `dynamic_slice`, whose start must be public."""
    return jnp.take(x, jnp.where(indices < 0, indices + x.shape[axis], indices), axis, mode="clip")


@op("GatherElements")
def gather_elements(x: Array, indices: Array, *, axis: int = 0) -> Array:
    """The indices may cover only the start of the other axes."""
    limits = list(indices.shape)
    limits[axis] = x.shape[axis]
    return jnp.take_along_axis(lax.slice(x, [0] * x.ndim, limits), indices, axis, mode="clip")


@op("GatherND")
def gather_nd(x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    # With the new axis, no index is a scalar.
    listed = indices[..., None, :]
    batches = _own_places(listed.shape[:-1])[:batch_dims]
    picked = jnp.asarray(x).at[(*batches, *jnp.moveaxis(listed, -1, 0))].get(mode="clip")
    return picked.reshape(*indices.shape[:-1], *x.shape[batch_dims + indices.shape[-1] :])


@op("ScatterElements", choices=_CHOICES)
def scatter_elements(x: Array, indices: Array, updates: Array, *, axis: int = 0, reduction: str = "none") -> Array:
    return _write(x, _along(indices, axis), updates, reduction)


@op("ScatterND", choices=_CHOICES)
def scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: str = "none") -> Array:
    return _write(x, tuple(jnp.moveaxis(indices, -1, 0)), updates, reduction)


@op("OneHot", static=["depth"])
def one_hot(indices: Array, depth: float, values: Array, *, axis: int = -1) -> Array:
    count = int(only(depth))
    places = indices.astype(int)[..., None]
    is_hot = jnp.where(places < 0, places + count, places) == jnp.arange(count)
    return jnp.moveaxis(jnp.where(is_hot, values[1], values[0]), -1, axis)


@op("TopK", static=["k"])
def top_k(x: Array, k: int, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Array, Array]:
    # Unlike negation, inversion reverses the order of all integers.
    reverse = jnp.invert if jnp.issubdtype(x.dtype, jnp.integer) else jnp.negative
    rows = jnp.moveaxis(x, axis, -1)
    values, places = lax.top_k(rows if largest else reverse(rows), only(k))
    values = values if largest else reverse(values)
    return jnp.moveaxis(values, -1, axis), jnp.moveaxis(places, -1, axis).astype(int)
