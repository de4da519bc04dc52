"""Greedy text generation with a vendor's DistilGPT-2, under a plan.

The weights, the tokens and the KV cache are all secret. The user gets each next token, and never the cache.
"""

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
from trial import print_costs, two_organisations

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


def generate(read: Callable[[np.ndarray, int], jax.Array], prompt: list[int], count: int) -> list[int]:
    """`read` takes one token and its position. A plan is for one shape, so the prompt goes in token by token too."""
    tokens = list(prompt)
    for start in range(len(prompt) + count - 1):
        following = read(np.array([tokens[start]], np.int32), start)
        if start + 1 == len(tokens):
            tokens.append(int(following))
    return tokens


def generate_in_the_clear(weights: Weights, cache: np.ndarray, prompt: list[int], count: int) -> list[int]:
    def read(ids: np.ndarray, start: int) -> jax.Array:
        nonlocal cache
        token, cache = jax.jit(step)(weights, cache, ids, start)
        return token

    return generate(read, prompt, count)


def publish(vendor: tallix.Client, weights: Weights, cache: np.ndarray, runs: int) -> None:
    like = (vendor.put("gpt2", weights), tallix.State("cache", cache), np.zeros(1, np.int32), 0)
    keep = (None, tallix.Keep("cache", durable=False))
    # Only the position is public.
    plan = vendor.propose("next-token", step, like=like, public_argnums=3, keep=keep, runners=["user"])
    # Intervals cannot follow a deep network, and floats would cost too much.
    vendor.approve(plan.review(), runs=runs, accept_overflow=True)


def show_refusal(attempt: str, call: Callable[[], Any]) -> None:
    try:
        call()
    except tallix.TallixError as refusal:
        print(f"the user cannot {attempt}: {refusal}")
    else:
        sys.exit(f"the user could {attempt}")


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
    length = max(map(len, prompts)) + options.tokens
    cache = np.zeros((LAYERS, 2, length, WIDTH), np.float32)
    expected = [generate_in_the_clear(weights, cache, prompt, options.tokens) for prompt in prompts]

    same = 0
    reports = []
    with two_organisations() as (vendor, user):
        publish(vendor, weights, cache, runs=len(prompts) * length)
        del weights
        plan = user.plan("next-token")

        def read(ids: np.ndarray, start: int) -> jax.Array:
            token, _ = plan(ids, start)
            reports.append(plan.last_report)
            return token

        for prompt, wanted in zip(prompts, expected, strict=True):
            plan.reset()
            tokens = generate(read, prompt, options.tokens)
            same += tokens == wanted
            print(repr(tokenizer.decode(tokens)), flush=True)

        ids = np.zeros(1, np.int32)
        _, kept = plan(ids, 0)
        show_refusal("read the cache", lambda: user.get(kept))
        show_refusal("replace it", lambda: user.put(kept.name, cache))
        show_refusal("feed another in", lambda: plan(ids, 0, cache=cache))
    print(f"{same} of {len(prompts)} prompts give plain JAX's {options.tokens} tokens")
    print_costs(reports)
    sys.exit(int(same < len(prompts)))


if __name__ == "__main__":
    main()
