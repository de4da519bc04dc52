"""Two owners train a classifier of digits with DP-SGD, under a plan. Nobody knows the noise or the batches, so the
weights that the analyst gets are differentially private even against an analyst who runs one of the parties.

The data is the set of 8×8 digits that scikit-learn ships.
"""

from __future__ import annotations

import argparse
import functools
import math
import sys

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import tallix
from trial import print_costs, trial_cluster

CLASSES = 10
BRIGHTEST = 16
BATCH = 350
LEARNING_RATE = 12.0
# A row's gradient is cut to the length 1, and counted in so many whole steps.
STEPS_IN_A_GRADIENT = 256
SIGMA = 2.0 * STEPS_IN_A_GRADIENT
DELTA = 1e-5

Rows = tuple[jax.Array, jax.Array]


def epsilon(epochs: int) -> float:
    """For replacing one row, which moves one batch's sum in each epoch by at most two gradients.

    The discrete Gaussian is ρ-concentrated private (Canonne, Kamath and Steinke, 2020), and the epochs' ρ add up (Bun
    and Steinke, 2016). It takes no credit for the secret shuffle, so it is on the safe side.
    """
    rho = epochs * (2 * STEPS_IN_A_GRADIENT / SIGMA) ** 2 / 2
    return rho + 2 * math.sqrt(rho * math.log(1 / DELTA))


def scores(weights: jax.Array, images: jax.Array) -> jax.Array:
    # The scaling is fixed beforehand. One that came from the data would leak it.
    return (images / BRIGHTEST - 0.3) @ weights


def loss(weights: jax.Array, image: jax.Array, label: jax.Array) -> jax.Array:
    return -jnp.sum(jax.nn.one_hot(label, CLASSES) * jax.nn.log_softmax(scores(weights, image)))


def bounded(gradient: jax.Array) -> jax.Array:
    """In whole steps. Its length is checked on those, so neither rounding nor an overflow lets a row count for more."""
    shortened = gradient * jax.lax.rsqrt(jnp.maximum(jnp.sum(gradient**2), 1))
    steps = jnp.clip((shortened * STEPS_IN_A_GRADIENT).astype(jnp.int32), -STEPS_IN_A_GRADIENT, STEPS_IN_A_GRADIENT)
    return steps * (jnp.sum(steps * steps) <= STEPS_IN_A_GRADIENT**2)


def step(weights: jax.Array, batch: Rows) -> tuple[jax.Array, None]:
    gradients = jax.vmap(jax.grad(loss), (None, 0, 0))(weights, *batch)
    noisy = tallix.random.add_discrete_gaussian(jnp.sum(jax.vmap(bounded)(gradients), axis=0), SIGMA)
    return weights - noisy * (LEARNING_RATE / (STEPS_IN_A_GRADIENT * BATCH)), None


def train(north: Rows, south: Rows, epochs: int) -> jax.Array:
    images, labels = (jnp.concatenate(parts) for parts in zip(north, south, strict=True))
    batches = len(labels) // BATCH

    def epoch(_: int, weights: jax.Array) -> jax.Array:
        order = tallix.random.permutation(len(labels))
        shuffled = [rows[order][: batches * BATCH] for rows in (images, labels)]
        return jax.lax.scan(step, weights, (shuffled[0].reshape(batches, BATCH, -1), shuffled[1].reshape(batches, -1)))[
            0
        ]

    return jax.lax.fori_loop(0, epochs, epoch, jnp.zeros((images.shape[1], CLASSES)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    epochs = parser.parse_args().epochs
    images, labels = load_digits(return_X_y=True)
    seen, held_out, seen_labels, held_out_labels = train_test_split(
        images, labels, train_size=4 * BATCH, random_state=0
    )
    halves = [(seen[start::2].astype(np.float32), seen_labels[start::2]) for start in (0, 1)]
    training = functools.partial(train, epochs=epochs)

    with trial_cluster("--client=north", "--client=south") as folder:
        owners = {name: tallix.connect(folder / f"{name}.toml") for name in ("north", "south")}
        analyst = tallix.connect(folder / "user.toml")
        for (name, owner), half in zip(owners.items(), halves, strict=True):
            owner.put(f"{name}/digits", half, listed_to=["user"])
        like = [analyst.ref(f"{name}/digits", owner=name) for name in owners]
        plan = analyst.propose("train", training, like=like)
        for owner in owners.values():
            # Each run would spend epsilon again. Intervals cannot bound the weights, but `bounded` holds regardless.
            owner.approve(owner.review("train"), runs=1, accept_overflow=True)
        weights = plan()

    private, clear = (
        np.mean(np.argmax(scores(each, held_out), axis=1) == held_out_labels)
        for each in (weights, jax.jit(training)(*halves))
    )
    print(f"ε = {epsilon(epochs):.1f} for δ = {DELTA}")
    print(f"accuracy on {len(held_out)} held-out images: {private:.1%} on shares, {clear:.1%} in plain JAX")
    print_costs([plan.last_report])
    # The two have different noise.
    sys.exit(int(abs(private - clear) > 0.15))


if __name__ == "__main__":
    main()
