"""The one op that opens a secret."""

from __future__ import annotations

from typing import Any

import jax
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.extend.source_info_util import register_exclusion
from jax.interpreters import ad, batching, mlir

_REVEAL = Primitive("tallix_reveal")


def reveal(x: Any) -> Any:
    """Makes an array, or a pytree of them, public to all parties, so that it can end a loop or choose a branch.

    It needs `allow_reveal=True`. Under `jax.jit` it is the identity.
    """
    return jax.tree.map(lambda leaf: _REVEAL.bind(jax.numpy.asarray(leaf)), x)


def _lower(_: Any, x: Any) -> Any:
    """XLA runs a barrier as the identity, and keeps its mark in HLO text too."""
    barrier = stablehlo.OptimizationBarrierOp([x])
    barrier.attributes["mhlo.frontend_attributes"] = ir.DictAttr.get({"tallix_reveal": ir.StringAttr.get("true")})
    return barrier.results


# Messages and reviews then name the caller's line.
register_exclusion(__file__)
_REVEAL.def_impl(lambda x: x)
_REVEAL.def_abstract_eval(lambda x: x)
mlir.register_lowering(_REVEAL, _lower)
batching.primitive_batchers[_REVEAL] = lambda operands, axes: (_REVEAL.bind(*operands), axes[0])
# A derivative says more than the value, so it stays secret.
ad.defjvp(_REVEAL, lambda tangent, _: tangent)
