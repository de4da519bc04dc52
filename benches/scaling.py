"""How time and memory grow with ten times the input: python benches/scaling.py

It times the whole command, with its reading and compiling. Memory is the peak of all three parties and the client.
It needs GNU time.
"""

from __future__ import annotations

import functools
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn

from workloads import RANDOM, TALLIX, build


def recurrence(rows: Any) -> Any:
    """Each trip writes one row of the result, which must not copy the others."""
    return lax.scan(lambda state, row: (state * row,) * 2, rows[0], rows)[1]


def unrolled(rows: Any) -> Any:
    return functools.reduce(lambda state, _: jnp.negative(state) + rows[0], range(len(rows) // 2), rows[1])


#: A function, the shape of its argument, whose first axis grows, and the file that holds it.
CASES: dict[str, tuple[Callable[[Any], Any], tuple[int, ...], str]] = {
    "ReLU, elements": (nn.relu, (1_000_000,), "npy"),
    "softmax, rows of 128": (nn.softmax, (5_000, 128), "npy"),
    "sort, elements": (jnp.sort, (100_000,), "npy"),
    "Gram matrix, rows of 256": (lambda x: x.T @ x, (5_000, 256), "npy"),
    "loop, trips": (recurrence, (3_000, 64), "npy"),
    "program, ops": (unrolled, (10_000, 2), "npy"),
    "CSV file, rows of 10": (lambda x: x.sum(0), (100_000, 10), "csv"),
}


def measure(function: Callable[[Any], Any], shape: tuple[int, ...], kind: str, folder: Path) -> tuple[float, float]:
    """The least seconds of three runs, and that run's megabytes."""
    values = RANDOM.random(shape, np.float32)
    program = folder / "program.mlir"
    inputs = folder / f"input.{kind}"
    program.write_text(jax.jit(function).lower(values).as_text())
    if kind == "csv":
        np.savetxt(inputs, values, "%.6f", ",")
    else:
        np.save(inputs, values)
    command: list[Any] = [TALLIX, "run", program, "--input", f"arg0={inputs}", "--output", folder / "result.npy"]

    def run() -> tuple[float, float]:
        # A child's peak starts at the size of its parent, so a small one stands in between.
        timed = subprocess.run(["time", "--format", "%e %M", *command], capture_output=True, text=True, check=True)
        seconds, kilobytes = timed.stderr.split()[-2:]
        return float(seconds), int(kilobytes) / 1e3

    return min(run() for _ in range(3))


def main() -> None:
    build()
    with tempfile.TemporaryDirectory() as folder:
        for name, (function, (size, *rest), kind) in CASES.items():
            runs = [measure(function, (count, *rest), kind, Path(folder)) for count in (size, 10 * size)]
            print(
                f"{name:26}{size:10,}",
                *(f"{seconds:6.2f} s {megabytes:5.0f} MB" for seconds, megabytes in runs),
                flush=True,
            )


if __name__ == "__main__":
    main()
