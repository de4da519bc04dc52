"""Lists of tensors, as PyTorch writes `split` and `chunk`. Their lengths and positions are known while tracing.

An op returns a list inside a tuple, where a bare one would be several outputs.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array

from tallix.onnx._ops.shapes import only
from tallix.onnx._registry import op


@op("SplitToSequence", static=["split"], is_view=True)
def split_to_sequence(
    x: Array, split: list[int] | int | None = None, *, axis: int = 0, keepdims: int = 1
) -> tuple[list[Array]]:
    """`split` has the size of each part, or of all but the last."""
    if isinstance(split, list):
        return (jnp.split(x, list(itertools.accumulate(split[:-1])), axis),)
    size = 1 if split is None else int(split)
    parts = jnp.split(x, list(range(size, x.shape[axis], size)), axis)
    return ([part.squeeze(axis) for part in parts] if split is None and not keepdims else parts,)


@op("SequenceConstruct", is_view=True)
def construct(*parts: Array) -> tuple[list[Array]]:
    return (list(parts),)


@op("SequenceAt", static=["position"], is_view=True)
def part_at(parts: Sequence[Array], position: int) -> Array:
    return parts[only(position)]


@op("ConcatFromSequence", is_view=True)
def join(parts: Sequence[Array], *, axis: int, new_axis: int = 0) -> Array:
    return jnp.stack(parts, axis) if new_axis else jnp.concatenate(parts, axis)
