"""What the examples share: finding weights, the layers of a transformer, a trial cluster, and printing costs."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import tallix

Weights = dict[str, Any]


def model_file(model: str, name: str) -> str:
    """`model` is a folder, or a name on Hugging Face."""
    return str(Path(model, name)) if Path(model).is_dir() else hf_hub_download(model, name)


def load_weights(model: str) -> Weights:
    return {
        name: array.astype(np.float32, copy=False)
        for name, array in load_file(model_file(model, "model.safetensors")).items()
    }


def layer_norm(weights: Weights, name: str, x: jax.Array, epsilon: float) -> jax.Array:
    centred = x - x.mean(-1, keepdims=True)
    unit = centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + epsilon)
    return unit * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attend(query: jax.Array, keys: jax.Array, values: jax.Array, visible: jax.Array, heads: int) -> jax.Array:
    """The last two axes are tokens and features. `visible` broadcasts to [..., heads, queries, keys]."""
    query, keys, values = (x.reshape(*x.shape[:-1], heads, -1) for x in (query, keys, values))
    scores = jnp.einsum("...qhd,...khd->...hqk", query, keys) / query.shape[-1] ** 0.5
    mixed = jnp.einsum("...hqk,...khd->...qhd", jax.nn.softmax(jnp.where(visible, scores, -jnp.inf)), values)
    return mixed.reshape(*mixed.shape[:-2], -1)


@contextlib.contextmanager
def two_organisations() -> Iterator[tuple[tallix.Client, tallix.Client]]:
    """The clients `owner` and `user` of three daemons, each a process on this machine."""
    command = [sys.executable, "-m", "tallix", "cluster"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, "init", folder], check=True, capture_output=True)
        log = Path(folder, "daemons.log")
        with log.open("w") as output, subprocess.Popen([*command, "up", folder], stderr=output) as daemons:
            try:
                while "the cluster is up" not in log.read_text():
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        daemons.wait(0.1)
                        sys.exit(log.read_text())
                yield tallix.connect(Path(folder, "owner.toml")), tallix.connect(Path(folder, "user.toml"))
            finally:
                daemons.terminate()


def print_costs(reports: Sequence[Any]) -> None:
    seconds = sum(report["seconds"]["execute"] for report in reports)
    megabytes, rounds = sum(report["bytes"] for report in reports) / 1e6, sum(report["rounds"] for report in reports)
    print(f"jobs: {len(reports)}, {seconds:.1f} s, {megabytes:,.0f} MB between the parties, {rounds:,} rounds")
