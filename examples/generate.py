"""Greedy text generation with DistilGPT-2. The weights, the tokens and the KV cache are all secret."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from tokenizers import Tokenizer

import tallix
from models import Weights, attend, layer_norm, load_weights, model_file
from trial import print_costs

LAYERS = 6
HEADS = 12
WIDTH = 768
EPSILON = 1e-5
PROMPTS = ["The doctor told me that", "In the middle of the night,", "Secure computation lets two companies"]


def dense(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def step(weights: Weights, cache: jax.Array, ids: jax.Array, start: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Reads the tokens at `start`, and gives the next one. The cache is [layer, key or value, token, feature]."""
    words = weights["transformer.wte.weight"]
    positions = start + jnp.arange(len(ids))
    x = words[ids] + weights["transformer.wpe.weight"][positions]
    visible = jnp.arange(cache.shape[2]) <= positions[:, None]
    for index in range(LAYERS):
        layer = f"transformer.h.{index}"
        projected = dense(weights, f"{layer}.attn.c_attn", layer_norm(weights, f"{layer}.ln_1", x, EPSILON))
        query, key, value = jnp.split(projected, 3, axis=-1)
        cache = jax.lax.dynamic_update_slice(cache, jnp.stack([key, value])[None], (index, 0, start, 0))
        x += dense(weights, f"{layer}.attn.c_proj", attend(query, cache[index, 0], cache[index, 1], visible, HEADS))
        hidden = dense(weights, f"{layer}.mlp.c_fc", layer_norm(weights, f"{layer}.ln_2", x, EPSILON))
        x += dense(weights, f"{layer}.mlp.c_proj", jax.nn.gelu(hidden))
    return jnp.argmax(words @ layer_norm(weights, "transformer.ln_f", x[-1], EPSILON)), cache


def generate(run_step: Callable[..., Any], weights: Any, prompt: list[int], count: int) -> list[int]:
    tokens = list(prompt)
    start = 0
    cache = np.zeros((LAYERS, 2, len(prompt) + count, WIDTH), np.float32)
    for _ in range(count):
        token, cache = run_step(weights, cache, np.array(tokens[start:], np.int32), start)
        start = len(tokens)
        tokens.append(int(token))
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", nargs="*", default=PROMPTS)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=16)
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(model_file(options.model, "tokenizer.json")).compile()
    prompts = [tokenizer.encode(prompt).ids for prompt in options.prompts]
    # The file also holds each layer's causal mask.
    weights = {name: array for name, array in load_weights(options.model).items() if not name.endswith(".attn.bias")}
    expected = [generate(jax.jit(step), weights, prompt, options.tokens) for prompt in prompts]

    stored = tallix.embedded().put("gpt2", weights)
    del weights
    # Only the position is public. The cache stays with the parties, and each call returns a Ref to it.
    private_step = tallix.jit(step, public_argnums=3, keep=(None, "cache"))
    reports = []

    def reported_step(*args: Any) -> Any:
        result = private_step(*args)
        reports.append(private_step.last_report)
        return result

    same = 0
    for prompt, wanted in zip(prompts, expected, strict=True):
        tokens = generate(reported_step, stored, prompt, options.tokens)
        same += tokens == wanted
        print(repr(tokenizer.decode(tokens)), flush=True)
    print(f"{same} of {len(prompts)} prompts give plain JAX's {options.tokens} tokens")
    print_costs(reports)
    sys.exit(int(same < len(prompts)))


if __name__ == "__main__":
    main()
