"""Times the workloads of docs/performance.md: python benches/workloads.py [NAME...] [-- FLAGS OF tallix run]

It builds the command, and gives the best of three runs, each in a new process. Every argument is secret.
Without flags, it also gives the floor that this machine's rates imply.
"""

from __future__ import annotations

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn

import floors

ROOT = Path(__file__).parents[1]
TALLIX = ROOT / "target/release/tallix"
RANDOM = np.random.default_rng(0)

#: Gives a function an array of secret weights, by shape.
Draw = Callable[..., Any]


def affine(draw: Draw, x: Any, width: int) -> Any:
    return x @ draw(x.shape[-1], width) + draw(width)


def perceptron(draw: Draw, x: Any, *widths: int) -> Any:
    for index, width in enumerate(widths):
        x = affine(draw, nn.relu(x) if index else x, width)
    return x


def normalise(draw: Draw, x: Any) -> Any:
    x -= x.mean(-1, keepdims=True)
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * draw(x.shape[-1]) + draw(x.shape[-1])


def convolve(draw: Draw, x: Any, size: int, width: int, stride: int = 1, padding: str = "SAME") -> Any:
    kernel = draw(size, size, x.shape[-1], width)
    return lax.conv_general_dilated(x, kernel, [stride] * 2, padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))


def pool(x: Any, size: int, padding: str) -> Any:
    return lax.reduce_window(nn.relu(x), -jnp.inf, lax.max, (1, size, size, 1), (1, 2, 2, 1), padding)


def lenet(draw: Draw) -> Any:
    x = draw(32, 28, 28, 1)
    for width in (20, 50):
        x = pool(convolve(draw, x, 5, width, padding="VALID"), 2, "VALID")
    return perceptron(draw, x.reshape(32, -1), 500, 10)


def logistic_training(draw: Draw) -> Any:
    def descend(weights: Any, batch: Any) -> tuple[Any, None]:
        return weights - (nn.sigmoid(batch[0] @ weights) - batch[1]) @ batch[0] / 1000, None

    return lax.scan(descend, jnp.zeros(100), (draw(32, 512, 100), draw(32, 512)))[0]


def bert_layer(draw: Draw) -> Any:
    x = draw(128, 768)
    query, key, value = (affine(draw, x, 768).reshape(128, 12, 64).swapaxes(0, 1) for _ in range(3))
    heads = nn.softmax(query @ key.swapaxes(1, 2) / 8) @ value
    x = normalise(draw, x + affine(draw, heads.swapaxes(0, 1).reshape(128, 768), 768))
    return normalise(draw, x + affine(draw, nn.gelu(affine(draw, x, 3072)), 768))


def resnet18(draw: Draw) -> Any:
    x = pool(convolve(draw, draw(1, 224, 224, 3), 7, 64, 2) + draw(64), 3, "SAME")
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = width // x.shape[-1]
        y = convolve(draw, nn.relu(convolve(draw, x, 3, width, stride) + draw(width)), 3, width) + draw(width)
        x = nn.relu(y + (x if stride == 1 else convolve(draw, x, 1, width, stride) + draw(width)))
    return affine(draw, x.mean((1, 2)), 1000)


WORKLOADS: dict[str, Callable[[Draw], Any]] = {
    "multiply": lambda draw: draw(1 << 20) * draw(1 << 20),
    "relu": lambda draw: nn.relu(draw(1 << 20)),
    "matmul": lambda draw: draw(1024, 1024) @ draw(1024, 1024),
    "exp": lambda draw: jnp.exp(draw(1 << 18)),
    "divide": lambda draw: draw(1 << 18) / draw(1 << 18),
    "softmax": lambda draw: nn.softmax(draw(12, 128, 128)),
    "gelu": lambda draw: nn.gelu(draw(128, 3072)),
    "layer_norm": lambda draw: normalise(draw, draw(128, 768)),
    "sort": lambda draw: jnp.sort(draw(1 << 16)),
    "embedding": lambda draw: draw(8192, 256)[draw(16, dtype=np.int32)],
    "mlp": lambda draw: perceptron(draw, draw(128, 784), 128, 128, 10),
    "lenet": lenet,
    "logistic_training": logistic_training,
    "bert_layer": bert_layer,
    "resnet18": resnet18,
}


def prepare(name: str) -> tuple[Callable[..., Any], list[Any]]:
    """A workload as a function of arrays, and random arrays for it."""
    arrays = []

    def invent(*shape: int, dtype: Any = np.float32) -> Any:
        arrays.append((RANDOM.standard_normal(shape) / math.prod(shape[:-1]) ** 0.5).astype(dtype))
        return jnp.zeros(shape, dtype)

    def program(*arguments: Any) -> Any:
        unused = iter(arguments)
        return WORKLOADS[name](lambda *shape, dtype=None: next(unused))

    jax.eval_shape(lambda: WORKLOADS[name](invent))
    return program, arrays


def write(name: str, folder: Path) -> list[Any]:
    """Writes a workload's program and inputs, and returns the arguments of `tallix run` for them."""
    program, arrays = prepare(name)
    (folder / f"{name}.mlir").write_text(jax.jit(program).lower(*arrays).as_text())
    np.savez(folder / f"{name}.npz", allow_pickle=False, **{f"arg{index}": array for index, array in enumerate(arrays)})
    return [folder / f"{name}.mlir", "--input", folder / f"{name}.npz"]


def best_report(arguments: Sequence[Any], folder: Path, runs: int = 3) -> Any:
    def report() -> Any:
        files: list[Any] = ["--output", folder / "out.npz", "--report", folder / "report.json"]
        if (done := subprocess.run([TALLIX, "run", *arguments, *files], capture_output=True, text=True)).returncode:
            sys.exit(done.stderr)
        return json.loads((folder / "report.json").read_text())

    return min((report() for _ in range(runs)), key=lambda report: report["seconds"]["execute"])


def build() -> None:
    subprocess.run(["cargo", "build", "--release", "--quiet", "-p", "tallix"], cwd=ROOT, check=True)


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    names = sys.argv[1:split] or list(WORKLOADS)
    flags = sys.argv[split + 1 :]
    if set(names) - set(WORKLOADS):
        sys.exit(f"{__doc__}\nThe workloads: {', '.join(WORKLOADS)}")
    build()
    if rates := None if flags else floors.measure_rates():
        print(*(f"{name}: {rate:.3g}" for name, rate in rates.items()), sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            report = best_report([*write(name, Path(folder)), *flags], Path(folder))
            seconds = report["seconds"]["execute"]
            megabytes = report["bytes"] / 1e6
            row = f"{name:18}{seconds:7.3f} s{megabytes:7.1f} MB{report['rounds']:5} rounds"
            if rates:
                program, arrays = prepare(name)
                products = floors.multiply_adds(jax.make_jaxpr(program)(*arrays).jaxpr)
                row += f"{products / 1e6:7.0f} M multiply-adds, floor {floors.seconds(rates, products, report):.4f} s"
            print(row, flush=True)


if __name__ == "__main__":
    main()
