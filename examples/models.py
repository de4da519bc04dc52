"""What the examples on pretrained models share: finding weights, and the layers of a transformer."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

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
