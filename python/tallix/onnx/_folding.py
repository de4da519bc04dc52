"""Work that the model's owner does once and in the clear, because it depends on the weights alone."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from tallix.onnx import _types
from tallix.onnx._graph import Graph, Operand, Step, Use
from tallix.onnx._ops.norms import EPSILON, by_channel
from tallix.onnx._running import Needs, Values, type_of


def _gain(scale: jax.Array, variance: jax.Array, *, epsilon: float) -> jax.Array:
    return scale / jnp.sqrt(variance + epsilon)


def _shift(bias: jax.Array, mean: jax.Array, gain: jax.Array) -> jax.Array:
    return bias - mean * gain


def _scale_filters(x: jax.Array, gain: jax.Array) -> jax.Array:
    return x * jnp.expand_dims(gain, tuple(range(1, x.ndim)))


def _scale_channels(x: jax.Array, gain: jax.Array) -> jax.Array:
    return x * by_channel(gain, x)


def _add_to_channels(x: jax.Array, shift: jax.Array) -> jax.Array:
    return x + by_channel(shift, x)


def _norm_steps(norm: Step, convolution: Step | None) -> list[Step]:
    """x·gain + shift. If x comes from a convolution that nothing else reads, its kernel takes the gain."""
    x, scale, bias, mean, variance = (operand.name for operand in norm.operands)
    result = norm.outputs[0]
    steps = []

    def add(suffix: str, function: Callable[..., jax.Array], *operands: str) -> str:
        output = result + suffix
        steps.append(Step(norm.op, norm.layer, function, tuple(map(Operand, operands)), (output,)))
        return output

    epsilon = norm.attributes.get("epsilon", EPSILON)
    gain = add(".gain", functools.partial(_gain, epsilon=epsilon), scale, variance)
    shift = add(".shift", _shift, bias, mean, gain)
    if convolution is None:
        scaled = add(".scaled", _scale_channels, x, gain)
    else:
        images, *learned = convolution.names(Use.VALUE)
        learned = [
            add(suffix, _scale_filters, name, gain) for suffix, name in zip((".kernel", ".bias"), learned, strict=False)
        ]
        scaled = result + ".scaled"
        operands = tuple(map(Operand, [images, *learned]))
        steps.append(dataclasses.replace(convolution, operands=operands, outputs=(scaled,)))
    add("", _add_to_channels, scaled, shift)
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
