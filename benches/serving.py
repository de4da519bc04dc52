"""A language model and small jobs on daemons: python benches/serving.py [tokens | jobs] [options]

The model has GPT-2's shapes and random weights, since no cost depends on their values. A time is that of a whole call.
Without --in-memory it uses only what release 0.1 offers, so that its package can be measured in turn.
"""

from __future__ import annotations

import argparse
import contextlib
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import tallix

WIDTH = 768
HEADS = 12
WORDS = 50_257
POSITIONS = 1024
TOKENS = 24
CLIENTS = 16
LOAD_SECONDS = 5


@dataclass
class Daemons:
    folder: Path
    processes: list[subprocess.Popen[bytes]]

    def peak_gigabytes(self) -> float:
        statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in self.processes)
        return sum(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses) * 1024 / 1e9

    def stored_gigabytes(self) -> float:
        return sum(path.stat().st_size for path in self.folder.rglob("*.value")) / 1e9


@contextlib.contextmanager
def daemons(**limits: int) -> Iterator[Daemons]:
    command = [os.environ["TALLIX"]] if "TALLIX" in os.environ else [sys.executable, "-m", "tallix"]
    settings = "[limits]\n" + "".join(f"{name} = {value}\n" for name, value in limits.items())
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        subprocess.run([*command, "cluster", "init", folder], check=True, capture_output=True)
        processes = []
        for config in sorted(Path(folder).glob("party*.toml")):
            config.write_text(config.read_text() + settings)
            process = subprocess.Popen([*command, "party", "--config", config], stderr=subprocess.DEVNULL)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        status = [*command, "cluster", "status", f"{folder}/owner.toml"]
        while subprocess.run(status, capture_output=True).returncode:
            if any(process.poll() is not None for process in processes):
                sys.exit("a daemon did not start")
        yield Daemons(Path(folder), processes)


def random_weights(layers: int) -> dict[str, Any]:
    random = np.random.default_rng(0)

    def matrix(*shape: int) -> np.ndarray:
        return 0.02 * random.standard_normal(shape, np.float32)

    def norm() -> tuple[np.ndarray, np.ndarray]:
        return 1 + matrix(WIDTH), matrix(WIDTH)

    def layer() -> dict[str, Any]:
        shapes = {"qkv": (1, 3), "mix": (1, 1), "up": (1, 4), "down": (4, 1)}
        dense = {name: (matrix(a * WIDTH, b * WIDTH), matrix(b * WIDTH)) for name, (a, b) in shapes.items()}
        return {**dense, "norms": (norm(), norm())}

    tables = {"words": matrix(WORDS, WIDTH), "positions": matrix(POSITIONS, WIDTH)}
    return {**tables, "layers": [layer() for _ in range(layers)], "norm": norm()}


def dense(weights: Any, x: jax.Array) -> jax.Array:
    return x @ weights[0] + weights[1]


def layer_norm(weights: Any, x: jax.Array) -> jax.Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * weights[0] + weights[1]


def step(weights: Any, cache: jax.Array, ids: jax.Array, start: jax.Array) -> tuple[jax.Array, jax.Array]:
    x = weights["words"][ids] + weights["positions"][start]
    visible = jnp.arange(TOKENS) <= start
    for index, layer in enumerate(weights["layers"]):
        query, key, value = jnp.split(dense(layer["qkv"], layer_norm(layer["norms"][0], x)), 3, axis=-1)
        cache = jax.lax.dynamic_update_slice(cache, jnp.stack([key, value])[None], (index, 0, start, 0))
        query, keys, values = (part.reshape(len(part), HEADS, -1) for part in (query, *cache[index]))
        scores = jnp.einsum("qhd,khd->hqk", query, keys) / (WIDTH // HEADS) ** 0.5
        mixed = jnp.einsum("hqk,khd->qhd", jax.nn.softmax(jnp.where(visible, scores, -jnp.inf)), values)
        x += dense(layer["mix"], mixed.reshape(x.shape))
        x += dense(layer["down"], jax.nn.gelu(dense(layer["up"], layer_norm(layer["norms"][1], x))))
    return jnp.argmax(weights["words"] @ layer_norm(weights["norm"], x[-1])), cache


def tokens(layers: int, cache_megabytes: int, in_memory: bool) -> None:
    weights = random_weights(layers)
    cache = expected_cache = np.zeros((layers, 2, TOKENS, WIDTH), np.float32)
    with daemons(cache_megabytes=cache_megabytes) as cluster:
        client = tallix.connect(cluster.folder / "owner.toml")
        began = time.perf_counter()
        stored = client.put("model", weights)
        print(f"put: {time.perf_counter() - began:.1f} s, {cluster.stored_gigabytes():.2f} GB in all stores")

        kept = tallix.Keep("cache", durable=False) if in_memory else "cache"
        private = client.jit(step, public_argnums=3, keep=(None, kept))
        seconds, chosen = [], []
        for start in range(TOKENS):
            began = time.perf_counter()
            token, cache = private(stored, cache, np.array([start], np.int32), start)
            seconds.append(time.perf_counter() - began)
            chosen.append(int(token))
        report: Any = private.last_report
        print(f"a token: {statistics.median(seconds):.3f} s, of which {report['seconds']['execute']:.3f} s executing")
        print(f"{report['rounds']} rounds, {report['bytes'] / 1e6:.0f} MB sent")
        print(f"the daemons' peaks: {cluster.peak_gigabytes():.2f} GB together")

    same = 0
    on_device = jax.device_put(weights)
    for start, token in enumerate(chosen):
        expected, expected_cache = jax.jit(step)(on_device, expected_cache, np.array([start], np.int32), start)
        same += token == int(expected)
    print(f"{same} of {TOKENS} tokens are plain JAX's")


def small_jobs(config: Path, together: Any = None) -> list[float]:
    """The time of each."""
    private = tallix.connect(config).jit(lambda x: x @ x > 0)
    x = np.ones(16, np.float32)
    private(x)
    if together:
        together.wait()
    times = [time.perf_counter()]
    while times[-1] < times[0] + LOAD_SECONDS:
        private(x)
        times.append(time.perf_counter())
    return list(np.diff(times))


def jobs() -> None:
    with daemons(jobs_per_client=CLIENTS, requests_per_second=100_000) as cluster:
        config = cluster.folder / "owner.toml"
        print(f"a lone small job: {1e3 * statistics.median(small_jobs(config)):.2f} ms")
        context = multiprocessing.get_context("spawn")
        with context.Manager() as manager, context.Pool(CLIENTS) as pool:
            done = pool.starmap(small_jobs, [(config, manager.Barrier(CLIENTS))] * CLIENTS, chunksize=1)
        print(f"{CLIENTS} clients: {sum(map(len, done)) / LOAD_SECONDS:.0f} jobs a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["tokens", "jobs"])
    parser.add_argument("--layers", type=int, default=6, help="6 for DistilGPT-2, and 12 for GPT-2")
    parser.add_argument("--cache-megabytes", type=int, default=2048)
    parser.add_argument("--in-memory", action="store_true", help="keep the cache with durable=False")
    options = parser.parse_args()
    if options.part != "jobs":
        tokens(options.layers, options.cache_megabytes, options.in_memory)
    if options.part != "tokens":
        jobs()


if __name__ == "__main__":
    main()
