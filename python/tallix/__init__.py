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
    ProgramError,
    PublicConstantWarning,
    RefusedError,
    TallixError,
)

if TYPE_CHECKING:
    from tallix._client import Client, Grant, connect, embedded, jit
    from tallix._function import CheckResult, Explanation, Function
    from tallix._ref import Ref

__all__ = [
    "AccuracyWarning",
    "CheckResult",
    "Client",
    "ConfigError",
    "Explanation",
    "Function",
    "Grant",
    "InputError",
    "JobError",
    "ProgramError",
    "PublicConstantWarning",
    "Ref",
    "RefusedError",
    "TallixError",
    "connect",
    "embedded",
    "jit",
]


def __getattr__(name: str) -> Any:
    # JAX is imported on first use, so that the command and the daemons start without it.
    if name in __all__:
        for module in ("tallix._client", "tallix._function"):
            if name in (names := vars(importlib.import_module(module))):
                return names[name]
    raise AttributeError(f"module 'tallix' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
