"""Runs JAX programs on secret-shared data.

`jit` runs a function between parties in this process, as a trial. `connect` gives a client of a real cluster.
"""

from tallix._client import Client, Grant, connect, embedded, jit
from tallix._errors import (
    ConfigError,
    InputError,
    JobError,
    ProgramError,
    PublicConstantWarning,
    RefusedError,
    TallixError,
)
from tallix._function import CheckResult, Explanation, Function
from tallix._ref import Ref

__all__ = [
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
