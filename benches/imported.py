"""Published PyTorch models through `tallix.onnx`, beside the same models written in JAX.

Run it with `examples` on the path.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import timm
import torch
from transformers import AutoModel

import tallix
from models import Weights, attend, layer_norm
from resnet import fold_batch_norms, resnet18

MINILM_LAYERS = 6
MINILM_HEADS = 12
MINILM_EPSILON = 1e-12


def minilm(weights: Weights, ids: jax.Array, mask: jax.Array) -> jax.Array:
    def dense(name: str, x: jax.Array) -> jax.Array:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    x = weights["embeddings.word_embeddings.weight"][ids]
    x += weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
    x += weights["embeddings.token_type_embeddings.weight"][0]
    x = layer_norm(weights, "embeddings.LayerNorm", x, MINILM_EPSILON)
    for layer in (f"encoder.layer.{index}" for index in range(MINILM_LAYERS)):
        query, keys, values = (dense(f"{layer}.attention.self.{name}", x) for name in ("query", "key", "value"))
        x += dense(
            f"{layer}.attention.output.dense", attend(query, keys, values, mask[:, None, None] > 0, MINILM_HEADS)
        )
        x = layer_norm(weights, f"{layer}.attention.output.LayerNorm", x, MINILM_EPSILON)
        x += dense(f"{layer}.output.dense", jax.nn.gelu(dense(f"{layer}.intermediate.dense", x), approximate=False))
        x = layer_norm(weights, f"{layer}.output.LayerNorm", x, MINILM_EPSILON)
    return x


def lstm(weights: Weights, x: jax.Array) -> jax.Array:
    joined = jnp.concatenate([weights["weight_ih_l0"], weights["weight_hh_l0"]], axis=1)
    bias = weights["bias_ih_l0"] + weights["bias_hh_l0"]

    def step(state: tuple[jax.Array, jax.Array], inputs: jax.Array) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
        hidden, memory = state
        write, keep, new, show = jnp.split(jnp.concatenate([inputs, hidden], axis=1) @ joined.T + bias, 4, axis=1)
        memory = jax.nn.sigmoid(keep) * memory + jax.nn.sigmoid(write) * jnp.tanh(new)
        hidden = jax.nn.sigmoid(show) * jnp.tanh(memory)
        return (hidden, memory), hidden

    zeros = jnp.zeros((x.shape[1], len(bias) // 4))
    return jax.lax.scan(step, (zeros, zeros), x)[1]


def arrays(module: Any) -> Weights:
    return {name: tensor.numpy() for name, tensor in module.state_dict().items()}


def measure(
    name: str, module: Any, in_jax: Callable[..., jax.Array], own_weights: Weights, *inputs: np.ndarray
) -> None:
    output = module.eval()(*map(torch.tensor, inputs))
    expected = (output if torch.is_tensor(output) else output[0]).detach().numpy()
    function, weights = tallix.onnx.from_torch(module, inputs)

    def imported(weights: Weights, *inputs: jax.Array) -> jax.Array:
        return jax.tree.leaves(function(weights, *inputs))[0]

    for route, model, given in [("imported", imported, weights), ("in JAX", in_jax, own_weights)]:
        private = tallix.jit(model, compare=False)
        error = np.abs(private(given, *inputs) - expected).max()
        report: Any = private.last_report
        costs = f"{report['seconds']['execute']:5.2f} s {report['bytes'] / 1e6:6.1f} MB {report['rounds']:4} rounds"
        print(f"{name:10} {route:9} {costs}, within {error:.0e} of PyTorch", flush=True)


def main() -> None:
    random = np.random.default_rng(0)
    torch.manual_seed(0)

    def channels_first(weights: Weights, images: jax.Array) -> jax.Array:
        return resnet18(weights, images.transpose(0, 2, 3, 1))

    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True)
    image = random.standard_normal((1, 3, 224, 224), np.float32)
    measure("ResNet-18", resnet, channels_first, fold_batch_norms(arrays(resnet)), image)

    bert = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    mask = (np.arange(32)[None] < 28).astype(int)
    measure("MiniLM", bert, minilm, arrays(bert), random.integers(1000, 30_000, mask.shape), mask)

    recurrent = torch.nn.LSTM(64, 128)
    measure("LSTM", recurrent, lstm, arrays(recurrent), random.standard_normal((32, 8, 64), np.float32))


if __name__ == "__main__":
    main()
