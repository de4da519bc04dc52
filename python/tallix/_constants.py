"""Finds the arrays that a function holds. They become part of the program, which every party reads."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.scipy import linalg, special

from tallix._arrays import is_key
from tallix._errors import ConfigError, ProgramError, PublicConstantWarning

# JAX's own functions hold short lists of indices.
_INDEX_LIST_SIZE = 16
_WITH_COEFFICIENTS = ["dawsn", "fresnel", "sici", "spence"]


def marked(public_constants: Any) -> bool | list[Any]:
    """The option's value, checked. Only True itself allows every array."""
    if public_constants is None or isinstance(public_constants, bool):
        return bool(public_constants)
    is_list = isinstance(public_constants, Iterable) and not isinstance(public_constants, str | Mapping)
    if not is_list or hasattr(public_constants, "shape"):
        raise ConfigError("public_constants takes a list of arrays, or True")
    return list(public_constants)


def _array(constant: Any) -> np.ndarray:
    return np.asarray(jax.random.key_data(constant) if is_key(constant) else constant)


def _held(node: Any, is_nested: bool) -> Iterator[np.ndarray]:
    """The arrays in a jaxpr, and in the jaxprs of its ops. JAX holds each as a constant or as a literal."""
    jaxpr = getattr(node, "jaxpr", node)
    equations = getattr(jaxpr, "eqns", ())
    operands = [operand for equation in equations for operand in equation.invars]
    literals = [value.val for value in [*operands, *getattr(jaxpr, "outvars", ())] if hasattr(value, "val")]
    for array in map(_array, [*getattr(node, "consts", ()), *literals]):
        if array.size > (_INDEX_LIST_SIZE if is_nested and array.dtype.kind in "iub" else 1):
            yield array
    for parameter in (parameter for equation in equations for parameter in equation.params.values()):
        for child in parameter if isinstance(parameter, tuple | list) else [parameter]:
            yield from _held(child, is_nested=True)


def _is_same(held: np.ndarray, public: np.ndarray) -> bool:
    """By their bytes, so that a NaN equals itself. JAX may have narrowed the type."""
    return held.shape == public.shape and held.tobytes() == public.astype(held.dtype).tobytes()


@functools.cache
def _jaxs_own(dtype: np.dtype) -> list[np.ndarray]:
    """The coefficients of some of JAX's functions. They are traced alone, so no user's array is among them."""
    square = jax.ShapeDtypeStruct((2, 2), dtype)
    functions = [linalg.expm, *(getattr(special, name) for name in _WITH_COEFFICIENTS if hasattr(special, name))]
    return [array for function in functions for array in _held(jax.make_jaxpr(function)(square), is_nested=False)]


def _is_jaxs_own(array: np.ndarray) -> bool:
    return array.dtype in (np.float32, np.float64) and any(_is_same(array, own) for own in _jaxs_own(array.dtype))


def check(function: Callable[..., Any], jaxpr: Any, public: bool | Sequence[Any], is_trial: bool) -> None:
    """Warns of arrays that are not marked as public, or refuses them on a real cluster."""
    if public is True:
        return
    allowed = [_array(array) for array in public or ()]
    unmarked = [
        f"{array.dtype}{list(array.shape)}"
        for array in _held(jaxpr, is_nested=False)
        if not any(_is_same(array, other) for other in allowed) and not _is_jaxs_own(array)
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
    warnings.warn(message, PublicConstantWarning, stacklevel=5)
