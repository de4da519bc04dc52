"""Ops that read shapes, make tensors of them, or move elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tallix._primitives import public_array
from tallix.onnx import _types
from tallix.onnx._registry import Context, op

Integers = Sequence[int]


def only(value: Any) -> Any:
    """Exporters write one number as a scalar, or as a list of one."""
    return np.asarray(value).item()


def from_start(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


@op("Identity", is_view=True)
def identity(x: Array) -> Array:
    return x


@op("Shape", typed=["x"])
def shape_of(x: jax.ShapeDtypeStruct, *, start: int = 0, end: int | None = None) -> Array:
    return public_array(_types.saturated(np.array(x.shape[start:end], np.int64)))


@op("Size", typed=["x"])
def size_of(x: jax.ShapeDtypeStruct) -> Array:
    return jnp.asarray(math.prod(x.shape), int)


@op("ConstantOfShape", static=["shape"])
def constant_of_shape(shape: Integers, *, value: np.ndarray | None = None) -> Array:
    fill = np.zeros((), np.float32) if value is None else _types.saturated(value).reshape(())
    return jnp.full(shape, fill)


@op("Range", static=["start", "limit", "delta"])
def arange(start: float, limit: float, delta: float, *, stash_type: int = 1) -> Array:
    count = max(math.ceil((only(limit) - only(start)) / only(delta)), 0)
    return (only(start) + only(delta) * jnp.arange(count)).astype(jnp.result_type(np.ravel(start)[0]))


@op("EyeLike", typed=["x"], choices={"dtype": _types.SUPPORTED})
def eye_like(x: jax.ShapeDtypeStruct, *, dtype: int | None = None, k: int = 0) -> Array:
    rows, columns = x.shape
    return jnp.eye(rows, columns, k, x.dtype if dtype is None else _types.dtype_of(dtype))


@op("Reshape", static=["shape"], is_view=True)
def reshape(x: Array, shape: Integers, *, allowzero: int = 0) -> Array:
    """Unless `allowzero` is set, a 0 keeps the length that the axis has."""
    return x.reshape([length if length or allowzero else x.shape[axis] for axis, length in enumerate(shape)])


@op("Flatten", is_view=True)
def flatten(x: Array, *, axis: int = 1) -> Array:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@op("Squeeze", static=["axes"], is_view=True)
def squeeze(x: Array, axes: Integers | None = None) -> Array:
    return jnp.squeeze(x, axes)


@op("Unsqueeze", static=["axes"], is_view=True)
def unsqueeze(x: Array, axes: Integers) -> Array:
    return jnp.expand_dims(x, axes)


@op("Transpose", is_view=True)
def transpose(x: Array, *, perm: Integers | None = None) -> Array:
    return jnp.transpose(x, perm)


@op("Expand", static=["shape"], is_view=True)
def expand(x: Array, shape: Integers) -> Array:
    return jnp.broadcast_to(x, np.broadcast_shapes(x.shape, shape))


@op("Tile", static=["repeats"], is_view=True)
def tile(x: Array, repeats: Integers) -> Array:
    return jnp.tile(x, repeats)


@op("Concat", is_view=True)
def concatenate(*parts: Array, axis: int) -> Array:
    return jnp.concatenate(parts, axis)


@op("Split", static=["split"], is_view=True)
def split_up(
    x: Array, split: Integers | None = None, *, axis: int = 0, num_outputs: int | None = None, context: Context
) -> list[Array]:
    """With no sizes, the last part takes what equal parts leave."""
    count = context.output_count
    sizes = split or [math.ceil(x.shape[axis] / count)] * count
    ends = [min(end, x.shape[axis]) for end in itertools.accumulate(sizes)]
    return jnp.split(x, ends[:-1], axis)


@op("Slice", static=["starts", "ends", "axes", "steps"], is_view=True)
def cut(
    x: Array, starts: Integers, ends: Integers, axes: Integers | None = None, steps: Integers | None = None
) -> Array:
    """ONNX clamps the ends as Python does, but for a backward slice that starts before the first element."""
    axes = range(len(starts)) if axes is None else axes
    for start, end, axis, step in zip(starts, ends, axes, steps or [1] * len(starts), strict=True):
        axis = from_start(axis, x.ndim)
        length = x.shape[axis]
        places = range(length)[max(start, -length) : end : step]
        ascending = places[::-1] if step < 0 else places
        first, limit = (ascending[0], ascending[-1] + 1) if places else (0, 0)
        x = lax.slice_in_dim(x, first, limit, abs(step), axis)
        if step < 0:
            x = jnp.flip(x, axis)
    return x


@op("Pad", static=["pads", "axes"], choices={"mode": ["constant", "edge", "reflect", "wrap"]})
def pad(
    x: Array,
    pads: Integers,
    value: Array | float | None = None,
    axes: Integers | None = None,
    *,
    mode: str = "constant",
) -> Array:
    """A negative amount cuts."""
    padded_axes = range(x.ndim) if axes is None else axes
    widths = np.zeros((x.ndim, 2), int)
    widths[list(padded_axes)] = np.reshape(pads, (2, -1)).T
    if mode == "constant":
        fill = jnp.asarray(0 if value is None else value, x.dtype).reshape(())
        return lax.pad(x, fill, [(before, after, 0) for before, after in widths.tolist()])
    cuts = np.maximum(-widths, 0)
    kept = lax.slice(x, cuts[:, 0].tolist(), (x.shape - cuts[:, 1]).tolist())
    return jnp.pad(kept, np.maximum(widths, 0).tolist(), mode)


@op("Trilu", static=["k"])
def triangle(x: Array, k: int | None = None, *, upper: int = 1) -> Array:
    return (jnp.triu if upper else jnp.tril)(x, only(k or 0))


_BLOCK_ORDERS = {"mode": ["DCR", "CRD"]}


@op("DepthToSpace", choices=_BLOCK_ORDERS, is_view=True)
def depth_to_space(x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    images, _, height, width = x.shape
    if mode == "DCR":
        blocks = x.reshape(images, blocksize, blocksize, -1, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(images, -1, blocksize, blocksize, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(images, -1, height * blocksize, width * blocksize)


@op("SpaceToDepth", choices=_BLOCK_ORDERS, is_view=True)
def space_to_depth(x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    images, channels, height, width = x.shape
    blocks = x.reshape(images, channels, height // blocksize, blocksize, width // blocksize, blocksize)
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return blocks.transpose(order).reshape(images, -1, height // blocksize, width // blocksize)
