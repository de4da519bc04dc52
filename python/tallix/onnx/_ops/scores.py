"""From a classical model's raw scores to its outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tallix.onnx._ops.indexing import gather

TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "NONE": lambda scores: scores,
    "LOGISTIC": jax.nn.sigmoid,
    "SOFTMAX": jax.nn.softmax,
}
CHOICES = {"post_transform": list(TRANSFORMS)}
TEXT_LABELS = "a label that is text comes out as its position"


def class_labels(numbers: Sequence[int], texts: Sequence[str]) -> np.ndarray:
    return np.asarray(numbers or range(len(texts)), np.int64)


def best_label(scores: Array, labels: Array) -> Array:
    """Of equal scores, the first wins."""
    return gather(labels, jnp.argmax(scores, axis=1))
