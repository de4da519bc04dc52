"""Arrays to and from the extension's tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tallix import _native
from tallix._errors import InputError

_DTYPES = {
    "i1": np.dtype(bool),
    "bf16": np.dtype(jnp.bfloat16),
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"{sign}i{bits}": np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
_ELEMENTS = {dtype: element for element, dtype in _DTYPES.items()}

# A complex array travels as a real one, whose last axis has the two parts.
_PARTS = {np.dtype("complex64"): np.dtype("float32"), np.dtype("complex128"): np.dtype("float64")}


def is_complex(leaf: Any) -> bool:
    return isinstance(leaf.dtype, np.dtype) and leaf.dtype.newbyteorder("=") in _PARTS


def _in_pairs(array: np.ndarray) -> np.ndarray:
    return np.stack([array.real, array.imag], axis=-1) if is_complex(array) else array


def as_complex(pairs: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(pairs.shape[:-1], np.result_type(pairs.dtype, np.complex64))


def is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def refuse_masked(leaf: Any) -> None:
    """NumPy's conversions drop a mask, which would bring back the values that it hides."""
    if isinstance(leaf, np.ma.MaskedArray) and np.ma.is_masked(leaf):
        raise InputError("a masked array cannot be an argument; pass array.filled(0), and its mask as another array")


def abstract(leaf: Any) -> jax.ShapeDtypeStruct:
    """The type that `jax.jit` would trace a leaf with."""
    if isinstance(leaf, jax.core.Tracer):
        raise InputError(
            "a tallix function cannot run inside jit, grad or vmap; apply those first, and tallix.jit last"
        )
    refuse_masked(leaf)
    if type(leaf).__module__.partition(".")[0] == "torch":
        raise InputError("a tensor of PyTorch's cannot be an argument; pass its .numpy()")
    if is_key(leaf):
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype)
    array = leaf if hasattr(leaf, "dtype") else np.asarray(leaf)
    if not isinstance(array.dtype, np.dtype) or array.dtype.newbyteorder("=") not in _ELEMENTS | _PARTS:
        advice = "see static_argnums, or Client.ref for a stored value"
        raise InputError(f"a {type(leaf).__name__} of {array.dtype} cannot be an argument; {advice}")
    is_weak = type(leaf) in (int, float, complex) or getattr(leaf, "weak_type", False)
    dtype = jax.dtypes.canonicalize_dtype(array.dtype.newbyteorder("="))
    return jax.ShapeDtypeStruct(array.shape, dtype, weak_type=is_weak)


def describe(element: str, shape: Sequence[int]) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(tuple(shape), _DTYPES[element])


def to_tensor(leaf: Any) -> _native.Tensor:
    if isinstance(leaf, jax.ShapeDtypeStruct):
        raise InputError("an argument is only a shape, where its value is needed")
    given = _in_pairs(np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf))
    array = given.astype(abstract(given).dtype, copy=False)
    if array.dtype != given.dtype and array.dtype.kind in "iu" and (array != given).any():
        raise InputError(f"an integer does not fit {array.dtype}; turn on jax_enable_x64")
    return _native.Tensor(_ELEMENTS[array.dtype], array.shape, array.tobytes())


def to_parameter(leaf: Any, name: str, element: str, shape: Sequence[int]) -> _native.Tensor:
    """A leaf for a parameter whose type is fixed. Any number fits a float, and an integer fits if its value does."""
    refuse_masked(leaf)
    given = _in_pairs(np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf))
    wanted = _DTYPES[element]
    is_float = jnp.issubdtype(wanted, jnp.floating)
    is_number = given.dtype.newbyteorder("=") in _ELEMENTS
    if given.shape != tuple(shape) or not is_number or (jnp.issubdtype(given.dtype, jnp.floating) and not is_float):
        raise InputError(f"{name} must be a {wanted}{list(shape)}, and not a {given.dtype}{list(given.shape)}")
    array = given.astype(wanted)
    if not is_float and (array != given).any():
        raise InputError(f"{name} does not fit {wanted}")
    return _native.Tensor(element, array.shape, array.tobytes())


def to_array(tensor: _native.Tensor, is_in_pairs: bool) -> jax.Array:
    like = describe(tensor.element, tensor.shape)
    if is_in_pairs:
        like = as_complex(like)
    return jnp.asarray(np.frombuffer(tensor.to_bytes(), like.dtype).reshape(like.shape))


def from_tensor(tensor: _native.Tensor, like: jax.ShapeDtypeStruct) -> jax.Array:
    array = to_array(tensor, is_complex(like))
    if is_key(like):
        # JAX has no public way from a key's dtype to its generator.
        return jax.random.wrap_key_data(array, impl=like.dtype._impl)
    return array


def strong(like: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
    """A stored scalar is an array, as another client will see it."""
    return jax.ShapeDtypeStruct(like.shape, like.dtype)
