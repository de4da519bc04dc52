"""From a traced function to StableHLO text. All that tallix uses of JAX's internals for that is here."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from jax._src.config import trace_context
from jax._src.interpreters.mlir import LoweringParameters


def configuration() -> Hashable:
    """The settings that shape a trace, which `jax.jit` keys its own cache on."""
    return trace_context()


def lower(staged: Any) -> Any:
    """Lowers for the CPU, with every constant in the program, where a grant covers it.

    Newer versions of JAX would turn large constants into leading arguments, which the caller of a job could choose.
    """
    settings: dict[str, Any] = {}
    if hasattr(LoweringParameters, "hoist_constants_as_args"):
        settings["hoist_constants_as_args"] = False
    return staged.lower(lowering_platforms=("cpu",), _private_parameters=LoweringParameters(**settings))


def text(lowered: Any) -> str:
    """With the arguments' names and the Python lines."""
    return lowered.compiler_ir("stablehlo").operation.get_asm(enable_debug_info=True)
