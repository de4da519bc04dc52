"""A vendor's MiniLM, straight from PyTorch, embeds a user's secret sentences."""

from __future__ import annotations

import argparse
import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from transformers import AutoModel, AutoTokenizer

import tallix
from trial import print_costs, two_organisations

SENTENCES = ["The patient has a high temperature.", "She is running a fever.", "The invoice is due on Friday."]
# Every sentence is padded to this many tokens, so that its length stays secret.
TOKENS = 32
TOLERANCE = 1e-2


def pooled(states: jax.Array, mask: jax.Array) -> jax.Array:
    """The mean over each sentence's tokens, at length 1."""
    sums = jnp.sum(states * mask[..., None], axis=1)
    return sums / jnp.linalg.norm(sums, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModel.from_pretrained(options.model)
    tokens = tokenizer(options.sentences, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt")
    ids = tokens["input_ids"]
    mask = tokens["attention_mask"]
    encode, weights = tallix.onnx.from_torch(model, (ids, mask))

    def embed(weights: Any, ids: jax.Array, mask: jax.Array) -> jax.Array:
        states, _ = encode(weights, ids, mask)
        return pooled(states, mask)

    with two_organisations() as (vendor, user):
        like = (vendor.put("minilm", weights), ids.numpy(), mask.numpy())
        plan = vendor.propose("embed", embed, like=like, runners=["user"])
        # Intervals cannot follow a deep network, and floats would cost too much.
        vendor.approve(plan.review(), runs=1, accept_overflow=True)
        approved = user.plan("embed")
        embeddings = approved(ids.numpy(), mask.numpy())

    for sentence, likeness in zip(options.sentences, embeddings @ embeddings[0], strict=True):
        print(f"{likeness:5.2f}  {sentence}")
    expected = pooled(model(ids, mask).last_hidden_state.detach().numpy(), mask.numpy())
    error = np.abs(embeddings - expected).max()
    print(f"the embeddings are within {error:.0e} of PyTorch's")
    print_costs([approved.last_report])
    sys.exit(int(error > TOLERANCE))


if __name__ == "__main__":
    main()
