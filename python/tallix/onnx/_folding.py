"""Work that the model's owner does once and in the clear, because it depends on the weights alone."""

from __future__ import annotations

import collections
import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np

from tallix.onnx import _types
from tallix.onnx._graph import Graph, Operand, Step, Use
from tallix.onnx._ops.norms import EPSILON
from tallix.onnx._running import Needs, Values, type_of

# Masks are written as a power of ten from this down, as the least float of their type, or as -inf.
_MILDEST_MASK_EXPONENT = 8
# Nothing that is learned comes near a power of ten with this exponent.
_HUGE_EXPONENT = 30


def _gain(scale: jax.Array, variance: jax.Array, *, epsilon: float) -> jax.Array:
    return scale / jnp.sqrt(variance + epsilon)


def _shift(bias: jax.Array, mean: jax.Array, gain: jax.Array) -> jax.Array:
    return bias - mean * gain


def _along(axis: int, vector: jax.Array, like: jax.Array) -> jax.Array:
    return jnp.expand_dims(vector, [other for other in range(like.ndim) if other != axis])


def _scale(x: jax.Array, gain: jax.Array, *, axis: int) -> jax.Array:
    return x * _along(axis, gain, x)


def _add_to_channels(x: jax.Array, shift: jax.Array) -> jax.Array:
    return x + _along(1, shift, x)


def _norm_steps(norm: Step, convolution: Step | None) -> list[Step]:
    """x·gain + shift. If x comes from a convolution that nothing else reads, its kernel takes the gain."""
    x, scale, bias, mean, variance = (operand.name for operand in norm.operands)
    result = norm.outputs[0]
    steps = []

    def add(suffix: str, function: functools.partial[jax.Array], *operands: str) -> str:
        output = result + suffix
        steps.append(Step(norm.op, norm.layer, function, tuple(map(Operand, operands)), (output,)))
        return output

    epsilon = norm.attributes.get("epsilon", EPSILON)
    gain = add(".gain", functools.partial(_gain, epsilon=epsilon), scale, variance)
    shift = add(".shift", functools.partial(_shift), bias, mean, gain)
    if convolution is None:
        scaled = add(".scaled", functools.partial(_scale, axis=1), x, gain)
    else:
        images, *learned = convolution.names(Use.VALUE)
        by_filter = functools.partial(_scale, axis=0)
        learned = [
            add(suffix, by_filter, name, gain) for suffix, name in zip((".kernel", ".bias"), learned, strict=False)
        ]
        scaled = result + ".scaled"
        operands = tuple(map(Operand, [images, *learned]))
        steps.append(dataclasses.replace(convolution, operands=operands, outputs=(scaled,)))
    add("", functools.partial(_add_to_channels), scaled, shift)
    return steps


def fold_batch_norms(graph: Graph) -> Graph:
    """Variances can be far below one unit of fixed point, so no job should divide by them."""
    readers = collections.Counter([*graph.outputs, *(name for step in graph.steps for name in step.names(*Use))])
    convolutions = {
        step.outputs[0]: step for step in graph.steps if step.op == "Conv" and readers[step.outputs[0]] == 1
    }
    steps = []
    for step in graph.steps:
        is_inference = len(step.outputs) == 1 and not step.attributes.get("training_mode")
        if step.op == "BatchNormalization" and is_inference and len(step.names(Use.VALUE)) == 5:
            steps += _norm_steps(step, convolutions.get(step.operands[0].name))
        else:
            steps.append(step)
    return dataclasses.replace(graph, steps=steps)


def constants_of(graph: Graph) -> dict[str, np.ndarray]:
    return {name: _types.saturated(array) for name, array in (graph.weights | graph.literals).items()}


def narrowed(constants: dict[str, np.ndarray], needs: Needs) -> dict[str, np.ndarray]:
    """Those that are computed with."""
    return {name: _types.narrowed(name, array) for name, array in constants.items() if name in needs.traced}


def fold_weights(graph: Graph) -> Graph:
    """What is computed from weights becomes a weight. Views stay steps, so that tied weights are stored once."""
    constant = {*graph.weights, *graph.literals}
    learned = set(graph.weights)
    folded: set[str] = set()
    for step in graph.steps:
        if constant.issuperset(step.names(*Use)):
            constant.update(step.outputs)
            if learned.intersection(step.names(Use.VALUE)):
                learned.update(step.outputs)
                folded.update(() if step.is_view else step.outputs)

    steps = [step for step in graph.steps if folded.isdisjoint(step.outputs)]
    left = Needs.of(steps, Needs(set(graph.outputs), set()), ())
    wanted = folded & (left.traced | left.known)
    constants = constants_of(graph)
    needs = Needs.of(graph.steps, Needs(wanted, set()), constants)
    operands = narrowed(graph.weights | graph.literals, needs)
    values = Values(operands, constants, {name: type_of(array) for name, array in constants.items()})
    with jax.ensure_compile_time_eval():
        values.compute(graph.steps, needs)
    computed = {name: np.asarray(values.traced[name]) for name in sorted(wanted)}
    return dataclasses.replace(graph, steps=steps, weights=graph.weights | computed)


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


def _put_marker(rest: jax.Array, is_marked: jax.Array, marker: jax.Array) -> jax.Array:
    return jnp.where(is_marked, marker, rest)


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
            steps.append(Step("Where", name, _put_marker, tuple(map(Operand, (rest, places, literal))), (result,)))
            rest = result
    return dataclasses.replace(graph, steps=steps + graph.steps, weights=weights, literals=literals)
