"""The least time that this machine's rates allow a job under aby3."""

from __future__ import annotations

import json
import math
import os
import subprocess
from pathlib import Path
from typing import Any

import jax.extend


def measure_rates() -> dict[str, float]:
    command = ["cargo", "bench", "--quiet", "-p", "tallix", "--bench", "rates"]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))


def multiply_adds(jaxpr: Any) -> int:
    """Of the matrix products. A gather at secret indices is one, with a one-hot matrix."""
    total = 0
    for step in jaxpr.eqns:
        operands = [value.aval for value in step.invars]
        result = step.outvars[0].aval
        if step.primitive.name == "dot_general":
            total += result.size * math.prod(operands[0].shape[axis] for axis in step.params["dimension_numbers"][0][0])
        elif step.primitive.name == "conv_general_dilated":
            total += result.size * operands[1].size // operands[1].shape[step.params["dimension_numbers"].rhs_spec[0]]
        elif step.primitive.name == "gather":
            total += operands[0].size * operands[1].size
        total += step.params.get("length", 1) * sum(map(multiply_adds, jax.extend.core.jaxprs_in_params(step.params)))
    return total


def seconds(rates: dict[str, float], products: int, report: Any) -> float:
    """Each party does each product once, and two parties draw the pad of each byte that is sent."""
    computing = 3 * products / rates["multiply_adds_per_core"] + 2 * report["bytes"] / rates["mask_bytes_per_core"]
    sending = report["bytes"] / rates["link_bytes"] + report["rounds"] * rates["round_trip_seconds"] / 2
    return computing / len(os.sched_getaffinity(0)) + sending
