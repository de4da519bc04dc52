"""Models from ONNX and PyTorch, as JAX functions whose weights stay secret."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

from tallix._errors import ConfigError

if importlib.util.find_spec("onnx") is None:
    raise ConfigError("this needs onnx: pip install 'tallix[onnx]'")

from tallix.onnx import _function, _reading, _torch

__all__ = ["from_torch", "load"]


def load(file: _reading.File, *, most_leaves: int | None = None) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Gives `function(weights, *inputs)` and its weights, for `jit`, `put` and `propose`.

    The function returns an array, or a tuple if the model has several outputs.

    Args:
        file: A path, an open file, its bytes, or a `ModelProto`.
        most_leaves: Pads each tree to this many leaves, which the program then shows. By default the padding follows
            from the number of trees and their greatest depth alone.
    """
    if most_leaves is not None and not (isinstance(most_leaves, Integral) and most_leaves > 0):
        raise ConfigError(f"most_leaves is a positive count, and not {most_leaves!r}")
    return _function.function_and_weights(_reading.read(_reading.open_model(file), most_leaves))


def from_torch(
    module: Any, args: Sequence[Any] | Any = (), kwargs: Mapping[str, Any] | None = None, *, dynamic_shapes: Any = None
) -> tuple[Callable[..., Any], dict[str, Any]]:
    """As `load`, for a `torch.nn.Module` in evaluation mode. The arguments are those of `torch.onnx.export`.

    Args:
        args, kwargs: Example inputs. Only their shapes and dtypes matter. Each tensor becomes an input of the function.
        dynamic_shapes: The axes that may have other lengths than the example's.
    """
    return _function.function_and_weights(_torch.read(module, args, kwargs or {}, dynamic_shapes))
