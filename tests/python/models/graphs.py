"""Small ONNX models by hand, and what a test wants to know of a program."""

import jax
import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import tallix
from tallix import _lowering


def model_of(nodes, inputs, outputs=("y",), weights=None, opset=20):
    """`inputs` has an example of each, whose first axis stays open."""
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None, *x.shape[1:]][: x.ndim])
        for name, x in inputs.items()
    ]
    initializers = [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph(nodes, "graph", declared, results, initializers)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def by_onnxruntime(model, **inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def on_secrets(model, *inputs, **options):
    function, weights = tallix.onnx.load(model)
    return tallix.jit(function, **options)(weights, *inputs)


def program_texts(loaded, *inputs):
    """All that the parties get, with its locations, for each pair of a function and its weights."""
    return [_lowering.text(_lowering.lower(jax.jit(function).trace(weights, *inputs))) for function, weights in loaded]
