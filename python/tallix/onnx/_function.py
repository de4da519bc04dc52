"""A graph as a JAX function and its weights."""

from __future__ import annotations

import inspect
import keyword
import re
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tallix._errors import InputError, ProgramError
from tallix._numbers import WANTS_FLOATS
from tallix._primitives import public_array
from tallix.onnx import _folding, _types
from tallix.onnx._graph import Graph, Input
from tallix.onnx._masks import lift_markers
from tallix.onnx._running import Needs, Values, type_of
from tallix.onnx._unsharing import unshared

Weights = dict[str, Any]


def parameter_names(inputs: list[Input]) -> list[str]:
    """`weights`, and then each input's name as an identifier."""
    names = ["weights"]
    for given in inputs:
        name = re.sub(r"\W|^(?=\d)|^$", "_", given.name, flags=re.ASCII)
        while name in names or keyword.iskeyword(name):
            name += "_"
        names.append(name)
    return names


def _checked(declared: Input, given: Any) -> jax.Array:
    array = jnp.asarray(given)
    if _types.is_float(array.dtype) and not _types.is_float(declared.dtype):
        raise InputError(f"the input {declared.name!r} takes {declared.dtype}, and not {array.dtype}")
    if declared.shape is not None:
        pairs = zip(declared.shape, array.shape, strict=False)
        if len(declared.shape) != array.ndim or any(wanted not in (None, length) for wanted, length in pairs):
            shape = ", ".join("any" if length is None else str(length) for length in declared.shape)
            raise InputError(f"the input {declared.name!r} was exported as [{shape}], and is {list(array.shape)} here")
    return array.astype(declared.dtype)


def _known(declared: Input, given: Any) -> np.ndarray:
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(given)):
        raise ProgramError(
            f"the elements of the input {declared.name!r} decide a shape or an axis, which every party must know; "
            "if all may see it, pass it as a tuple and list it in static_argnums"
        )
    return _types.saturated(np.asarray(given))


def _by_name(weights: Any, types: Mapping[str, jax.ShapeDtypeStruct]) -> dict[str, Any]:
    if not isinstance(weights, Mapping):
        raise InputError(f"the model's first argument is its weights, and not a {type(weights).__name__}")
    arrays = weights.get(WANTS_FLOATS, weights)
    for name, wanted in types.items():
        if name not in arrays:
            raise InputError(f"these weights are another model's: they lack {name!r}")
        if arrays[name].shape != wanted.shape:
            raise InputError(f"the weight {name!r} must be {list(wanted.shape)}, and is {list(arrays[name].shape)}")
    return {name: jnp.asarray(arrays[name], wanted.dtype) for name, wanted in types.items()}


def function_and_weights(graph: Graph) -> tuple[Callable[..., Any], Weights]:
    if graph.takes_raw_features:
        graph = unshared(graph)
    graph = _folding.fold_weights(_folding.fold_batch_norms(graph))
    if not graph.takes_raw_features:
        graph = lift_markers(graph)
    constants = _folding.constants_of(graph)
    needs = Needs.of(graph.steps, Needs(set(graph.outputs), set()), constants)
    weights = _folding.narrowed(graph.weights, needs)

    # The function holds these and not the graph, so that the weights can be freed once they are stored.
    inputs = graph.inputs
    outputs = graph.outputs
    steps = graph.steps
    types = {name: type_of(array) for name, array in constants.items()}
    weight_types = {name: types[name] for name in weights}
    literals = _folding.narrowed(graph.literals, needs)
    known = {name: array for name, array in constants.items() if name in needs.known}
    signature = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in parameter_names(inputs)]
    )

    def model(*args: Any, **kwargs: Any) -> Any:
        given_weights, *given_inputs = signature.bind(*args, **kwargs).args
        values = Values(_by_name(given_weights, weight_types), dict(known), types)
        values.traced.update({name: public_array(array) for name, array in literals.items()})
        for declared, given in zip(inputs, given_inputs, strict=True):
            if declared.name in needs.traced:
                values.traced[declared.name] = _checked(declared, given)
            if declared.name in needs.known:
                values.known[declared.name] = _known(declared, given)
        values.compute(steps, needs)
        results = tuple(values.traced[name] for name in outputs)
        return results[0] if len(results) == 1 else results

    model.__signature__ = signature  # type: ignore[attr-defined]
    return model, {WANTS_FLOATS: weights} if graph.takes_raw_features else weights
