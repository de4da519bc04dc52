"""ONNX's element types as JAX's."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from onnx import TensorProto, helper

from tallix._errors import ProgramError

SUPPORTED = [
    TensorProto.BOOL,
    *(TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64),
    *(TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64),
    *(TensorProto.BFLOAT16, TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE),
]


def name_of(element: int) -> str:
    return TensorProto.DataType.Name(element) if element in TensorProto.DataType.values() else str(element)


def dtype_of(element: int) -> np.dtype:
    """As everywhere in JAX, 64 bits become 32 unless `jax_enable_x64` is on."""
    return jax.dtypes.canonicalize_dtype(helper.tensor_dtype_to_np_dtype(element))


def is_float(dtype: np.dtype) -> bool:
    return jnp.issubdtype(dtype, jnp.floating)


def widened(x: jax.Array) -> jax.Array:
    """Floats of 16 bits become `float32`, in which sums and squares have room."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32)) if is_float(x.dtype) else x


def saturated(array: np.ndarray) -> np.ndarray:
    """In JAX's dtype. Exporters write the largest integer for "to the end", so that stays the largest."""
    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    if dtype == array.dtype:
        return array
    if dtype.kind in "iu":
        array = np.clip(array, np.iinfo(dtype).min, np.iinfo(dtype).max)
    with np.errstate(over="ignore"):
        return np.asarray(array, dtype)


def narrowed(name: str, constant: np.ndarray) -> np.ndarray:
    """In JAX's dtype. An integer must keep its value, unless it stands for "no limit"."""
    narrow = saturated(constant)
    if narrow.dtype != constant.dtype and narrow.dtype.kind in "iu":
        is_limit = np.abs(constant.astype(np.float64)) == 2.0**63
        if ((narrow != constant) & ~is_limit).any():
            raise ProgramError(f"the constant {name!r} does not fit {narrow.dtype}; turn on jax_enable_x64")
    return narrow
