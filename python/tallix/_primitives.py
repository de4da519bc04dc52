"""Two ops of tallix's own: secret random words, and public arrays."""

from __future__ import annotations

import math
import secrets
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.extend.source_info_util import register_exclusion
from jax.interpreters import batching, mlir

from tallix._errors import ConfigError

_RANDOM = Primitive("tallix_random")
_PUBLIC = Primitive("tallix_public")

# Without these, `vmap` would give all lanes the same noise, and their differences would have none.
_BATCHES_DRAWS = hasattr(batching, "fancy_primitive_batchers")
# XLA's generator leaves out its upper bound, so a word is drawn in halves.
_HALF_BITS = 16


def random_words(shape: tuple[int, ...]) -> jax.Array:
    """Uniform `uint32`s, which no party knows."""
    if not _BATCHES_DRAWS:
        raise ConfigError(f"secret random numbers need JAX 0.4.36 or later, and this is {jax.__version__}")
    return _RANDOM.bind(shape=shape)


def public_array(array: np.ndarray) -> jax.Array:
    """An array that becomes part of the program, with no warning. It must follow from what is public alone."""
    return _PUBLIC.bind(data=array.tobytes(), shape=array.shape, dtype=array.dtype)


def public_integers(values: Iterable[int]) -> jax.Array:
    """A public `int32` vector."""
    return public_array(np.fromiter(values, np.int32))


def _draw_here(shape: tuple[int, ...]) -> jax.Array:
    words = np.frombuffer(secrets.token_bytes(4 * math.prod(shape)), np.uint32)
    return jnp.asarray(words.reshape(shape))


def _stand_in(shape: tuple[int, ...]) -> jax.Array:
    halves = jax.lax.rng_uniform(np.uint32(0), np.uint32(1 << _HALF_BITS), (2, *shape))
    # Release 0.1 would ignore the mark and draw these in public. It refuses complex numbers, so they go through one.
    pair = jax.lax.complex(*halves.astype(np.float32))
    return pair.real.astype(np.uint32) << _HALF_BITS | pair.imag.astype(np.uint32)


def _lower_random(context: Any, shape: tuple[int, ...]) -> Any:
    """XLA runs the stand-in. tallix sees the mark on the barrier, and draws words of its own."""
    stand_in = mlir.lower_fun(_stand_in, multiple_results=False)(context, shape=shape)
    barrier = stablehlo.OptimizationBarrierOp(list(stand_in))
    barrier.attributes["mhlo.frontend_attributes"] = ir.DictAttr.get({"tallix_random": ir.StringAttr.get("true")})
    return barrier.results


def _draw_for_each_lane(axis: Any, _operands: Any, _axes: Any, shape: tuple[int, ...]) -> tuple[jax.Array, int]:
    return _RANDOM.bind(shape=(axis.size, *shape)), 0


def _unpacked(data: bytes, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape)


# Messages and reviews then name the caller's line.
register_exclusion(__file__)
_RANDOM.def_impl(_draw_here)
_RANDOM.def_abstract_eval(lambda shape: jax.core.ShapedArray(shape, np.dtype("uint32")))
mlir.register_lowering(_RANDOM, _lower_random)
if _BATCHES_DRAWS:
    batching.fancy_primitive_batchers[_RANDOM] = _draw_for_each_lane

_PUBLIC.def_impl(lambda **packed: jnp.asarray(_unpacked(**packed)))
_PUBLIC.def_abstract_eval(lambda data, shape, dtype: jax.core.ShapedArray(shape, dtype))
mlir.register_lowering(_PUBLIC, lambda _, **packed: [mlir.ir_constant(_unpacked(**packed))])
