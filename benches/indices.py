"""Secret indices, on 100,000 rows and on a million: python benches/indices.py [NAME...] [-- FLAGS OF tallix run]

The time is `execute` of the best of three runs. Memory is the peak of all parties and the client. It needs GNU time.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workloads import RANDOM, TALLIX, build

ROWS = 100_000
GROUP_SIZE = 20


def join(ids: Any, other_ids: Any, values: Any) -> Any:
    order = jnp.argsort(other_ids)
    at = order[jnp.searchsorted(other_ids[order], ids).clip(max=len(order) - 1)]
    return jnp.where(other_ids[at] == ids, values[at], 0)


def numbers(rows: int) -> Any:
    return RANDOM.standard_normal(rows, np.float32)


def indices(rows: int) -> Any:
    return np.int32(RANDOM.integers(0, rows, rows))


def groups(rows: int) -> Any:
    return indices(rows) // GROUP_SIZE


def ids(rows: int) -> Any:
    return np.int32(RANDOM.permutation(3 * rows)[:rows])


#: A function, and what makes each of its arguments.
CASES: dict[str, tuple[Callable[..., Any], list[Callable[[int], Any]]]] = {
    "gather": (lambda table, at: table[at], [numbers, indices]),
    "segment_sum": (lambda x, at: jax.ops.segment_sum(x, at, len(x) // GROUP_SIZE), [numbers, groups]),
    "segment_max": (lambda x, at: jax.ops.segment_max(x, at, len(x) // GROUP_SIZE), [numbers, groups]),
    "set": (lambda x, at, new: x.at[at].set(new), [numbers, indices, numbers]),
    "by_argsort": (lambda key, x: x[jnp.argsort(key)], [numbers, numbers]),
    "searchsorted": (jnp.searchsorted, [lambda rows: np.sort(numbers(rows)), numbers]),
    "top_10": (lambda x: lax.top_k(x, 10), [numbers]),
    "join": (join, [ids, ids, indices]),
}


def measure(name: str, rows: int, flags: Sequence[str], folder: Path) -> str:
    function, makers = CASES[name]
    arrays = {f"arg{position}": make(rows) for position, make in enumerate(makers)}
    (folder / "program").write_text(jax.jit(function).lower(*arrays.values()).as_text())
    np.savez(folder / "in.npz", allow_pickle=False, **arrays)
    files = ["program", "--input=in.npz", "--output=out.npz", "--report=report.json"]
    command: list[Any] = ["time", "--format", "%M", TALLIX, "run", *files, "--no-compare", *flags]

    def run() -> dict[str, Any]:
        timed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if timed.returncode:
            sys.exit(timed.stderr)
        return json.loads((folder / "report.json").read_text()) | {"kilobytes": int(timed.stderr.split()[-1])}

    best = min((run() for _ in range(3)), key=lambda report: report["seconds"]["execute"])
    traffic = f"{best['bytes'] / 1e6:6.0f} MB sent {best['rounds']:5} rounds"
    return f"{best['seconds']['execute']:6.2f} s {traffic} {best['kilobytes'] / 1e3:5.0f} MB held"


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    names = sys.argv[1:split] or list(CASES)
    if set(names) - set(CASES):
        sys.exit(f"{__doc__}\nThe cases: {', '.join(CASES)}")
    build()
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            runs = [measure(name, rows, sys.argv[split + 1 :], Path(folder)) for rows in (ROWS, 10 * ROWS)]
            print(f"{name:14}", *runs, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
