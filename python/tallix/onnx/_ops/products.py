"""Matrix products."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from tallix.onnx._registry import op


@op("MatMul")
def matrix_product(x: Array, y: Array) -> Array:
    return jnp.matmul(x, y)


@op("Einsum")
def einsum(*operands: Array, equation: str) -> Array:
    return jnp.einsum(equation, *operands)


@op("Gemm")
def gemm(
    x: Array,
    y: Array,
    bias: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Array:
    result = jnp.matmul(x.mT if transA and x.ndim > 1 else x, y.T if transB else y)
    if alpha != 1:
        result = alpha * result
    if bias is not None and beta != 0:
        result += bias if beta == 1 else beta * bias
    return result.astype(x.dtype)
