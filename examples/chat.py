"""A chat with a vendor's SmolLM2-135M-Instruct, straight from PyTorch, under a plan.

The weights, the words and the KV cache are all secret. The user gets each next token, and never the cache.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer

import tallix
from trial import print_costs, two_organisations

PROMPTS = ["What is a fever?", "Name three fruits.", "Write a short note to thank a nurse."]


class Cache:
    """What `transformers` asks of a KV cache, over one tensor of [layer, key or value, 1, head, token, feature]."""

    def __init__(self, past: torch.Tensor, position: torch.Tensor) -> None:
        self.layers = [list(layer) for layer in past]
        self.is_now = (torch.arange(past.shape[4]) == position)[:, None]

    def update(self, key: torch.Tensor, value: torch.Tensor, layer: int, *_: Any, **__: Any) -> list[torch.Tensor]:
        pairs = zip((key, value), self.layers[layer], strict=True)
        self.layers[layer] = [torch.where(self.is_now, new, old) for new, old in pairs]
        return self.layers[layer]


class Step(torch.nn.Module):
    """Has the unchanged model read one token at `position`. It gives the logits of the next, and the new cache."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, past: torch.Tensor, token: torch.Tensor, position: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = Cache(past, position)
        visible = torch.arange(past.shape[4]) <= position
        logits = self.model(
            token.view(1, 1),
            attention_mask=visible.view(1, 1, 1, -1),
            position_ids=position.view(1, 1),
            past_key_values=cache,
        ).logits
        return logits.argmax(), torch.stack([torch.stack(layer) for layer in cache.layers])


def empty_cache(config: Any, length: int) -> np.ndarray:
    return np.zeros((config.num_hidden_layers, 2, 1, config.num_key_value_heads, length, config.head_dim), np.float32)


def publish(vendor: tallix.Client, model: Any, length: int, runs: int) -> None:
    cache = empty_cache(model.config, length)
    scalar = np.zeros((), np.int32)
    step, weights = tallix.onnx.from_torch(Step(model), (cache, scalar, scalar))
    like = (vendor.put("smollm2", weights), tallix.State("cache", cache), scalar, scalar)
    keep = (None, tallix.Keep("cache", durable=False))
    # Only the position is public.
    plan = vendor.propose("next-token", step, like=like, public_argnums=3, keep=keep, runners=["user"])
    # Intervals cannot follow a deep network, and floats would cost too much.
    vendor.approve(plan.review(), runs=runs, accept_overflow=True)


def answer(plan: tallix.Plan, prompt: list[int], count: int, reports: list[Any]) -> Iterator[int]:
    """A plan is for one shape, so the prompt goes in token by token too."""
    plan.reset()
    tokens = list(prompt)
    for position in range(len(prompt) + count - 1):
        following, _ = plan(tokens[position], position)
        reports.append(plan.last_report)
        if position + 1 == len(tokens):
            tokens.append(int(following))
            yield tokens[-1]


def answer_in_the_clear(model: Any, prompt: list[int], count: int) -> list[int]:
    ids = torch.tensor([prompt])
    tokens = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, do_sample=False)
    return tokens[0, len(prompt) :].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", nargs="*", default=PROMPTS)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=32)
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    chats = [[{"role": "user", "content": prompt}] for prompt in options.prompts]
    prompts: Any = tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=False)
    expected = [answer_in_the_clear(model, prompt, options.tokens) for prompt in prompts]
    length = max(map(len, prompts)) + options.tokens

    same = 0
    reports: list[Any] = []
    with two_organisations() as (vendor, user):
        publish(vendor, model, length, runs=len(prompts) * length)
        del model
        plan = user.plan("next-token")
        for question, prompt, wanted in zip(options.prompts, prompts, expected, strict=True):
            print(f"> {question}", flush=True)
            screen = TextStreamer(tokenizer, skip_special_tokens=True)
            tokens = []
            for token in answer(plan, prompt, options.tokens, reports):
                tokens.append(token)
                screen.put(torch.tensor([token]))
                if token == tokenizer.eos_token_id:
                    break
            screen.end()
            same += tokens == wanted
    print(f"{same} of {len(prompts)} answers have PyTorch's tokens")
    print_costs(reports)
    sys.exit(int(same < len(prompts)))


if __name__ == "__main__":
    main()
