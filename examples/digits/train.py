"""Trains a small MLP on handwritten digits, and writes the files that `tallix run` takes."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

HERE = Path(__file__).parent
LAYER_SIZES = (64, 64, 32, 10)
STEPS = 600
LEARNING_RATE = 0.3

Weights = dict[str, jax.Array]


def logits(weights: Weights, images: jax.Array) -> jax.Array:
    hidden = jax.nn.relu(images / 16 @ weights["w0"] + weights["b0"])
    hidden = jax.nn.relu(hidden @ weights["w1"] + weights["b1"])
    return hidden @ weights["w2"] + weights["b2"]


def classify(weights: Weights, images: jax.Array) -> jax.Array:
    """The private program. Only the digit leaves it, since logits would tell more about the weights."""
    return jnp.argmax(logits(weights, images), axis=-1)


def train(images: jax.Array, labels: jax.Array) -> Weights:
    weights = {}
    for layer, key in enumerate(jax.random.split(jax.random.key(0), len(LAYER_SIZES) - 1)):
        inputs, outputs = LAYER_SIZES[layer : layer + 2]
        weights[f"w{layer}"] = jax.random.normal(key, (inputs, outputs)) * (2 / inputs) ** 0.5
        weights[f"b{layer}"] = jnp.zeros(outputs)

    def loss(weights: Weights) -> jax.Array:
        return -(jax.nn.log_softmax(logits(weights, images)) * jax.nn.one_hot(labels, 10)).sum(-1).mean()

    def step(_: int, weights: Weights) -> Weights:
        return jax.tree.map(lambda weight, slope: weight - LEARNING_RATE * slope, weights, jax.grad(loss)(weights))

    return jax.lax.fori_loop(0, STEPS, step, weights)


def main() -> None:
    # Importing the model alone needs no scikit-learn.
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    images, labels = load_digits(return_X_y=True)
    seen, held_out, seen_labels, held_out_labels = train_test_split(
        images.astype(np.float32), labels, test_size=0.2, random_state=0, stratify=labels
    )
    weights = train(seen, seen_labels)
    predictions = classify(weights, held_out)
    print(f"accuracy on {len(held_out)} held-out images: {np.mean(predictions == held_out_labels):.1%}")

    # Debug info gives the arguments their names, and each op its Python line.
    program = jax.jit(classify).lower(weights, held_out).as_text(debug_info=True)
    (HERE / "classify.mlir").write_text(program.replace(f"{HERE.resolve()}/", "") + "\n")
    named = {f"weights['{name}']": np.asarray(weight) for name, weight in weights.items()}
    np.savez(HERE / "weights.npz", allow_pickle=False, **named)
    np.savetxt(HERE / "images.csv", held_out, fmt="%d", delimiter=",")
    np.savetxt(HERE / "jax-predictions.csv", predictions, fmt="%d")


if __name__ == "__main__":
    main()
