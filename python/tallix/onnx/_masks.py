"""Weights that hold a mask, such as -inf, which fixed point cannot."""

from __future__ import annotations

import dataclasses

import jax.numpy as jnp
import numpy as np

from tallix.onnx import _types
from tallix.onnx._graph import Graph, Operand, Step

# Masks are written as a power of ten from this down, as the least float of their type, or as -inf.
_MILDEST_MASK_EXPONENT = 8
# Nothing that is learned comes near a power of ten with this exponent.
_HUGE_EXPONENT = 30


def _markers(weight: np.ndarray) -> np.ndarray:
    """The distinct elements that stand for "masked" or "no limit"."""
    if not _types.is_float(weight.dtype) or weight.size == 0:
        return np.zeros(0, weight.dtype)
    if max(-float(weight.min()), float(weight.max())) < 10.0 ** (_MILDEST_MASK_EXPONENT - 1):
        return np.zeros(0, weight.dtype)
    powers = -(10.0 ** np.arange(_MILDEST_MASK_EXPONENT, _HUGE_EXPONENT))
    masks = [powers.astype(dtype).astype(np.float64) for dtype in (np.float64, np.float32, jnp.bfloat16)]
    wide = weight.astype(np.float64)
    return np.unique(weight[np.isin(wide, masks) | (np.abs(wide) >= 10.0**_HUGE_EXPONENT)])


def lift_markers(graph: Graph) -> Graph:
    """No secret in fixed point can hold a mask's -inf. So that becomes a literal, and where it stands stays secret."""
    weights = dict(graph.weights)
    literals = dict(graph.literals)
    steps = []
    for name, weight in graph.weights.items():
        markers = _markers(weight)
        # A lower and an upper one at most. More would be data.
        if not 0 < len(markers) <= 2:
            continue
        del weights[name]
        rest = f"{name}.rest"
        weights[rest] = np.where(np.isin(weight, markers), 0, weight).astype(weight.dtype)
        for index, marker in enumerate(markers):
            places = f"{name}.places{index}"
            literal = f"{name}.marker{index}"
            result = name if index + 1 == len(markers) else f"{name}.marked"
            weights[places] = np.asarray(weight == marker)
            literals[literal] = np.asarray(marker)
            steps.append(Step("Where", name, jnp.where, tuple(map(Operand, (places, literal, rest))), (result,)))
            rest = result
    return dataclasses.replace(graph, steps=steps + graph.steps, weights=weights, literals=literals)
