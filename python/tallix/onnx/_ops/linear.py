"""Linear models and support vector machines."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from tallix._primitives import public_array
from tallix.onnx._ops.features import Floats, Integers, as_rows, floats
from tallix.onnx._ops.scores import CHOICES, TEXT_LABELS, TRANSFORMS, best_label, class_labels
from tallix.onnx._registry import ML_DOMAIN, Parted, op

_KERNEL_CHOICES = {**CHOICES, "kernel_type": ["LINEAR", "POLY", "RBF", "SIGMOID"]}


def _part_regressor(
    *, coefficients: Floats, intercepts: Floats = (), targets: int = 1, post_transform: str = "NONE"
) -> Parted:
    weights = {
        "coefficients": floats(coefficients).reshape(targets, -1),
        "intercepts": floats(intercepts or [0.0] * targets),
    }
    return Parted(weights, {"transform": post_transform})


@op("LinearRegressor", domain=ML_DOMAIN, part=_part_regressor, choices=CHOICES)
def regress(x: Array, *, coefficients: Array, intercepts: Array, transform: str = "NONE") -> Array:
    return TRANSFORMS[transform](as_rows(x) @ coefficients.T + intercepts)


def _part_classifier(
    *,
    coefficients: Floats,
    intercepts: Floats = (),
    classlabels_ints: Integers = (),
    classlabels_strings: Sequence[str] = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> Parted:
    labels = class_labels(classlabels_ints, classlabels_strings)
    rows = len(intercepts) or len(labels)
    linear = _part_regressor(coefficients=coefficients, intercepts=intercepts, targets=rows).weights
    if rows == 1:
        # That row is the second class's.
        linear = {name: np.concatenate([-weight, weight]) for name, weight in linear.items()}
    return Parted({**linear, "labels": labels}, {"transform": post_transform})


@op("LinearClassifier", domain=ML_DOMAIN, part=_part_classifier, choices=CHOICES, note=TEXT_LABELS)
def classify(x: Array, *, coefficients: Array, intercepts: Array, labels: Array, transform: str) -> tuple[Array, Array]:
    scores = regress(x, coefficients=coefficients, intercepts=intercepts)
    return best_label(scores, labels), TRANSFORMS[transform](scores)


def _part_machine(
    vectors: np.ndarray, coefficients: np.ndarray, rho: Floats, kernel_type: str, kernel_params: Floats
) -> Parted:
    """scikit-learn takes gamma from the data's variance, so it is a weight too."""
    gamma, offset, degree = kernel_params
    weights = {
        "vectors": vectors,
        "coefficients": coefficients,
        "intercepts": floats(rho),
        "gamma": floats(gamma),
        "offset": floats(offset),
    }
    return Parted(weights, {"kernel": kernel_type, "degree": int(degree)})


def _decide(
    x: Array,
    *,
    vectors: Array,
    coefficients: Array,
    intercepts: Array,
    gamma: Array,
    offset: Array,
    kernel: str,
    degree: int,
) -> Array:
    rows = as_rows(x)
    if kernel == "RBF":
        # Shifted to one of the vectors, the squares are of the data's spread and not of its size.
        rows = rows - vectors[0]
        vectors = vectors - vectors[0]
        squares = jnp.sum(rows * rows, axis=1, keepdims=True) + jnp.sum(vectors * vectors, axis=1)
        likeness = jnp.exp(gamma * (2 * (rows @ vectors.T) - squares))
    else:
        likeness = rows @ vectors.T
    if kernel == "POLY":
        likeness = (gamma * likeness + offset) ** degree
    if kernel == "SIGMOID":
        likeness = jnp.tanh(gamma * likeness + offset)
    return regress(likeness, coefficients=coefficients, intercepts=intercepts)


def _part_support_regressor(
    *,
    coefficients: Floats,
    rho: Floats,
    support_vectors: Floats = (),
    n_supports: int = 0,
    kernel_type: str = "LINEAR",
    kernel_params: Floats = (0.0, 0.0, 0.0),
    one_class: int = 0,
    post_transform: str = "NONE",
) -> Parted:
    if n_supports == 0:
        # The coefficients are those of a linear model.
        return _part_machine(floats([coefficients]), floats([[1.0]]), rho, "LINEAR", kernel_params)
    vectors = floats(support_vectors).reshape(n_supports, -1)
    return _part_machine(vectors, floats([coefficients]), rho, kernel_type, kernel_params)


op(
    "SVMRegressor",
    domain=ML_DOMAIN,
    part=_part_support_regressor,
    choices={**_KERNEL_CHOICES, "one_class": [0], "post_transform": ["NONE"]},
)(_decide)


def _pairs(classes: int) -> list[tuple[int, int]]:
    return list(itertools.combinations(range(classes), 2))


def _part_support_classifier(
    *,
    coefficients: Floats,
    rho: Floats,
    support_vectors: Floats,
    vectors_per_class: Integers,
    classlabels_ints: Integers = (),
    classlabels_strings: Sequence[str] = (),
    kernel_type: str = "LINEAR",
    kernel_params: Floats = (0.0, 0.0, 0.0),
    post_transform: str = "NONE",
) -> Parted:
    """Each pair of classes gets a coefficient for every vector, which hides how many vectors a class has."""
    owners = np.repeat(np.arange(len(vectors_per_class)), vectors_per_class)
    # As in LIBSVM, a vector has one for each class but its own.
    against = floats(coefficients).reshape(-1, len(owners))
    by_pair = [
        np.select([owners == first, owners == second], [against[second - 1], against[first]])
        for first, second in _pairs(len(vectors_per_class))
    ]
    vectors = floats(support_vectors).reshape(len(owners), -1)
    machine = _part_machine(vectors, floats(np.stack(by_pair)), rho, kernel_type, kernel_params)
    return Parted({**machine.weights, "labels": class_labels(classlabels_ints, classlabels_strings)}, machine.public)


@op(
    "SVMClassifier",
    domain=ML_DOMAIN,
    part=_part_support_classifier,
    choices={**_KERNEL_CHOICES, "post_transform": ["NONE"]},
    note=f"no probabilities; {TEXT_LABELS}",
)
def vote(x: Array, *, labels: Array, **machine: Any) -> tuple[Array, Array]:
    """A positive score is a vote for the first class of its pair."""
    scores = _decide(x, **machine)
    first, second = (public_array(np.asarray(side, np.int32)) for side in zip(*_pairs(len(labels)), strict=True))
    winners = jnp.where(scores > 0, first, second)
    votes = jnp.sum(winners[..., None] == jnp.arange(len(labels)), axis=1)
    return best_label(votes, labels), jnp.concatenate([-scores, scores], axis=1) if len(labels) == 2 else scores
