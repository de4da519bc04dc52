"""Two owners train one network on their joined columns. Only the trained weights come out.

The data is the Breast Cancer Wisconsin (Diagnostic) set that scikit-learn ships.
"""

from __future__ import annotations

import sys
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from trial import print_costs, two_organisations

STEPS = 60
LAB_COLUMNS = 15


class Network(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return nn.Dense(1)(nn.relu(nn.Dense(16)(x)))[:, 0]


def train(lab: jax.Array, clinic: tuple[jax.Array, jax.Array]) -> Any:
    """The rows of both owners are the same patients, in one order."""
    features = jnp.concatenate([lab, clinic[0]], axis=1)
    labels = clinic[1]
    # The start is part of the approved program, so the clinic cannot choose it.
    params = Network().init(jax.random.key(0), features)
    optimiser = optax.sgd(0.1, momentum=0.9)

    def loss(params: Any) -> jax.Array:
        return optax.sigmoid_binary_cross_entropy(Network().apply(params, features), labels).mean()

    def step(_: int, carried: tuple[Any, Any]) -> tuple[Any, Any]:
        params, state = carried
        updates, state = optimiser.update(jax.grad(loss)(params), state)
        return optax.apply_updates(params, updates), state

    return jax.lax.fori_loop(0, STEPS, step, (params, optimiser.init(params)))[0]


def main() -> None:
    features, labels = load_breast_cancer(return_X_y=True)
    seen, held_out, seen_labels, held_out_labels = train_test_split(features, labels, random_state=0, stratify=labels)
    # Each owner can standardise its own columns.
    seen, held_out = ((rows - seen.mean(0)) / seen.std(0) for rows in (seen, held_out))
    lab_columns = seen[:, :LAB_COLUMNS]
    clinic_columns = (seen[:, LAB_COLUMNS:], seen_labels.astype(np.float32))

    with two_organisations() as (lab, clinic):
        stored = lab.put("lab/columns", lab_columns)
        lab.allow(stored, train, like=(stored, clinic_columns), client="user", runs=1)
        private_train = clinic.jit(train)
        trained = private_train(clinic.ref("lab/columns"), clinic_columns)

    private, clear = (
        np.mean((np.asarray(Network().apply(params, held_out)) > 0) == held_out_labels)
        for params in (trained, jax.jit(train)(lab_columns, clinic_columns))
    )
    print(f"accuracy on {len(held_out)} held-out rows: {private:.1%} trained privately, {clear:.1%} in plain JAX")
    print_costs([private_train.last_report])
    sys.exit(int(abs(private - clear) > 0.01))


if __name__ == "__main__":
    main()
