"""Finds the arrays that a function holds. They become part of the program, which every party reads."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from tallix._arrays import is_key
from tallix._errors import ProgramError, PublicConstantWarning

# JAX's own functions hold short lists of indices.
_INDEX_LIST_SIZE = 16


def _held(node: Any, is_nested: bool) -> Iterator[np.ndarray]:
    """The arrays in a jaxpr, and in the jaxprs of its ops."""
    equations = getattr(getattr(node, "jaxpr", node), "eqns", ())
    literals = [operand.val for equation in equations for operand in equation.invars if hasattr(operand, "val")]
    for constant in [*getattr(node, "consts", ()), *literals]:
        array = np.asarray(jax.random.key_data(constant) if is_key(constant) else constant)
        if array.size > (_INDEX_LIST_SIZE if is_nested and array.dtype.kind in "iub" else 1):
            yield array
    for parameter in (parameter for equation in equations for parameter in equation.params.values()):
        for child in parameter if isinstance(parameter, tuple | list) else [parameter]:
            yield from _held(child, is_nested=True)


def check(function: Callable[..., Any], jaxpr: Any, public: bool | Sequence[Any], is_trial: bool) -> None:
    """Warns of arrays that are not marked as public, or refuses them on a real cluster."""
    if public is True:
        return
    marked = [np.asarray(array) for array in public or ()]
    unmarked = [
        f"{array.dtype}{list(array.shape)}"
        for array in _held(jaxpr, is_nested=False)
        if not any(array.shape == other.shape and (array == other.astype(array.dtype)).all() for other in marked)
    ]
    if not unmarked:
        return
    code = getattr(function, "__code__", None)
    place = f"the function at {code.co_filename}:{code.co_firstlineno}" if code else "the function"
    message = (
        f"{place} closes over or builds arrays, which every party could read: {', '.join(unmarked[:5])}"
        f"{', …' if len(unmarked) > 5 else ''}. Pass them as arguments, as in f(params, x), to keep them secret. "
        "If all may see them, list them in public_constants=[...], or pass public_constants=True."
    )
    if not is_trial:
        raise ProgramError(message)
    warnings.warn(message, PublicConstantWarning, stacklevel=4)
