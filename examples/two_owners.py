"""Two owners train one network on their joined columns. Each gets the weights for its own columns, and the
clinic the rest of the network. They approve the plan with the command alone.

The data is the Breast Cancer Wisconsin (Diagnostic) set that scikit-learn ships.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import tallix
from trial import print_costs, trial_cluster

STEPS = 60
LAB_COLUMNS = 15


class Network(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return nn.Dense(1)(nn.relu(nn.Dense(16)(x)))[:, 0]


def fit(lab: jax.Array, clinic: tuple[jax.Array, jax.Array]) -> Any:
    """The rows of both owners are the same patients, in one order."""
    features = jnp.concatenate([lab, clinic[0]], axis=1)
    labels = clinic[1]
    # The start is part of the approved program, so nobody can choose it later.
    params = Network().init(jax.random.key(0), features)
    optimiser = optax.sgd(0.1, momentum=0.9)

    def loss(params: Any) -> jax.Array:
        return optax.sigmoid_binary_cross_entropy(Network().apply(params, features), labels).mean()

    def step(_: int, carried: tuple[Any, Any]) -> tuple[Any, Any]:
        params, state = carried
        updates, state = optimiser.update(jax.grad(loss)(params), state)
        return optax.apply_updates(params, updates), state

    return jax.lax.fori_loop(0, STEPS, step, (params, optimiser.init(params)))[0]


def train(lab: jax.Array, clinic: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, Any]:
    """The lab's rows of the first layer, and all other weights."""
    params = fit(lab, clinic)
    first = params["params"]["Dense_1"]
    of_lab, first["kernel"] = jnp.split(first["kernel"], [LAB_COLUMNS])
    return of_lab, params


def joined(of_lab: jax.Array, params: Any) -> Any:
    first = params["params"]["Dense_1"]
    first["kernel"] = jnp.concatenate([of_lab, first["kernel"]])
    return params


def command(client_file: Path, *words: str) -> subprocess.CompletedProcess[str]:
    line = [sys.executable, "-m", "tallix", *words, "--cluster", str(client_file)]
    return subprocess.run(line, capture_output=True, text=True)


def approve(client_file: Path) -> None:
    """What an owner types. It needs neither this file nor JAX."""
    review = json.loads(command(client_file, "review", "train", "--json").stdout)
    # Intervals cannot bound what training makes of the weights.
    command(
        client_file, "approve", "train", "--digest", review["digest"], "--runs", "1", "--accept-overflow"
    ).check_returncode()


def main() -> None:
    features, labels = load_breast_cancer(return_X_y=True)
    seen, held_out, seen_labels, held_out_labels = train_test_split(features, labels, random_state=0, stratify=labels)
    # Each owner can standardise its own columns.
    seen, held_out = ((rows - seen.mean(0)) / seen.std(0) for rows in (seen, held_out))
    lab_columns = seen[:, :LAB_COLUMNS]
    clinic_columns = (seen[:, LAB_COLUMNS:], seen_labels.astype(np.float32))

    with trial_cluster("--client", "lab", "--client", "clinic") as folder:
        files = {name: folder / f"{name}.toml" for name in ("lab", "clinic", "user")}
        lab, clinic, analyst = map(tallix.connect, files.values())
        lab.put("lab/columns", lab_columns, listed_to=["user"])
        clinic.put("clinic/columns", clinic_columns, listed_to=["user"])

        like = (analyst.ref("lab/columns", owner="lab"), analyst.ref("clinic/columns", owner="clinic"))
        keep = (tallix.Keep("lab/weights", recipients=["lab"]), tallix.Keep("clinic/weights", recipients=["clinic"]))
        plan = analyst.propose("train", train, like=like, keep=keep)
        print(command(files["lab"], "review", "train").stdout)
        approve(files["lab"])
        approve(files["clinic"])
        plan()

        for client, value in [("lab", "clinic/weights"), ("clinic", "lab/weights")]:
            attempt = command(files[client], "get", value)
            if attempt.returncode == 0:
                sys.exit(f"the {client} could get {value}")
            print(f"the {client} cannot get {value}: {attempt.stderr.strip()}")
        # This script plays both owners, so it can put the network together to test it.
        trained = joined(lab.get("lab/weights"), clinic.get("clinic/weights"))

    private, clear = (
        np.mean((np.asarray(Network().apply(params, held_out)) > 0) == held_out_labels)
        for params in (trained, jax.jit(fit)(lab_columns, clinic_columns))
    )
    print(f"accuracy on {len(held_out)} held-out rows: {private:.1%} trained privately, {clear:.1%} in plain JAX")
    print_costs([plan.last_report])
    sys.exit(int(abs(private - clear) > 0.01))


if __name__ == "__main__":
    main()
