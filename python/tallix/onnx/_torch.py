"""From a PyTorch module to a `Graph`, by way of `torch.onnx.export`."""

from __future__ import annotations

import importlib.util
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from tallix._errors import ConfigError, InputError, ProgramError
from tallix.onnx import _reading
from tallix.onnx._graph import Graph


def read(module: Any, args: Any, kwargs: Mapping[str, Any], dynamic_shapes: Any) -> Graph:
    if not all(map(importlib.util.find_spec, ("torch", "onnxscript"))):
        raise ConfigError("this needs torch and onnxscript: pip install 'tallix[torch]'")
    import torch

    if not isinstance(module, torch.nn.Module):
        raise InputError(f"from_torch takes a torch.nn.Module, and not a {type(module).__name__}")

    def as_tensor(leaf: Any) -> Any:
        # A tensor that is given twice would be traced as one input.
        if isinstance(leaf, torch.Tensor):
            return leaf.clone()
        return torch.tensor(np.asarray(leaf)) if isinstance(leaf, np.ndarray | np.generic | jax.Array) else leaf

    given = (tuple(args) if isinstance(args, tuple | list) else (args,), dict(kwargs))
    args, kwargs = torch.utils._pytree.tree_map(as_tensor, given)
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        # The optimiser merges equal weights and drops zero biases, so its program would say something of them.
        program: Any = torch.onnx.export(
            module, args, kwargs=kwargs, dynamic_shapes=dynamic_shapes, dynamo=True, optimize=False, verbose=False
        )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ProgramError(f"PyTorch cannot export the module: {cause}") from error
    finally:
        for part, was_training in modes.items():
            part.training = was_training
    # The weights go round protobuf, which would hold one more copy of them.
    initializers = program.model.graph.initializers
    try:
        weights = {name: np.array(value.const_value.numpy()) for name, value in initializers.items()}
    except RuntimeError as error:
        raise ProgramError("PyTorch has lost the value of a weight, as it does if the module reads `.data`") from error
    initializers.clear()
    return _reading.read(program.model_proto, None, weights)
