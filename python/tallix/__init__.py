"""Runs JAX programs on secret-shared data.

`jit` runs a function between parties in this process, as a trial. `connect` gives a client of a real cluster.
"""

import importlib
from typing import TYPE_CHECKING, Any

from tallix._errors import (
    AccuracyWarning,
    ConfigError,
    InputError,
    JobError,
    OpenGrantWarning,
    ProgramError,
    PublicConstantWarning,
    RefusedError,
    TallixError,
)

if TYPE_CHECKING:
    from tallix import onnx as onnx
    from tallix import random, tables
    from tallix._client import Client, Grant, connect, embedded, jit
    from tallix._function import CheckResult, Explanation, Function
    from tallix._plans import Audit, Plan, Review
    from tallix._ref import Keep, Ref, State
    from tallix._reveal import reveal

__all__ = [
    "AccuracyWarning",
    "Audit",
    "CheckResult",
    "Client",
    "ConfigError",
    "Explanation",
    "Function",
    "Grant",
    "InputError",
    "JobError",
    "Keep",
    "OpenGrantWarning",
    "Plan",
    "ProgramError",
    "PublicConstantWarning",
    "Ref",
    "RefusedError",
    "Review",
    "State",
    "TallixError",
    "connect",
    "embedded",
    "jit",
    "random",
    "reveal",
    "tables",
]


def __getattr__(name: str) -> Any:
    # JAX is imported on first use, so that the command and the daemons start without it.
    if name in ("onnx", "random", "tables"):
        return importlib.import_module(f"tallix.{name}")
    if name in __all__:
        for module in ("tallix._client", "tallix._function", "tallix._ref", "tallix._reveal"):
            if name in (names := vars(importlib.import_module(module))):
                return names[name]
    raise AttributeError(f"module 'tallix' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
