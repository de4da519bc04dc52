"""Forests and boosted trees. Each row walks down each tree, one level at a time, by secret indices."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tallix.onnx._ops import forests
from tallix.onnx._ops.features import Floats, Integers, as_rows, floats
from tallix.onnx._ops.forests import Column, Nodes
from tallix.onnx._ops.scores import CHOICES, TEXT_LABELS, TRANSFORMS, best_label, class_labels
from tallix.onnx._registry import ML_DOMAIN, Context, Parted, op

_CHOICES = {**CHOICES, "nodes_modes": list(forests.TESTS), "aggregate_function": ["SUM", "AVERAGE"]}


@dataclasses.dataclass(frozen=True, repr=False)
class _Attributes:
    """Those that both ops have. A node is known by its tree's id and its own."""

    nodes_treeids: Integers
    nodes_nodeids: Integers
    nodes_modes: Sequence[str]
    nodes_featureids: Integers
    nodes_truenodeids: Integers
    nodes_falsenodeids: Integers
    nodes_values: Floats = ()
    nodes_values_as_tensor: np.ndarray | None = None
    nodes_missing_value_tracks_true: Integers = ()
    nodes_hitrates: Floats = ()
    nodes_hitrates_as_tensor: np.ndarray | None = None
    base_values: Floats = ()
    base_values_as_tensor: np.ndarray | None = None


_SHARED = [field.name for field in dataclasses.fields(_Attributes)]


@dataclasses.dataclass(frozen=True, repr=False)
class _Votes:
    """Each entry adds a weight to one output, at one leaf."""

    trees: Integers
    nodes: Integers
    outputs: Integers
    weights: np.ndarray


def _either(listed: Floats, tensor: np.ndarray | None) -> np.ndarray:
    return np.asarray(listed if tensor is None else tensor, np.float64)


def _nodes(given: _Attributes, votes: _Votes, output_count: int) -> Nodes:
    keys = zip(given.nodes_treeids, given.nodes_nodeids, strict=True)
    position_of = {key: position for position, key in enumerate(keys)}
    is_leaf = np.array([mode == "LEAF" for mode in given.nodes_modes])

    def children(ids: Integers) -> np.ndarray:
        keys = zip(given.nodes_treeids, ids, strict=True)
        return np.array([position if is_leaf[position] else position_of[key] for position, key in enumerate(keys)])

    tests = np.array([forests.TESTS[mode] for mode in given.nodes_modes])
    # Only "not equal" holds for a NaN.
    if_missing = np.asarray(given.nodes_missing_value_tracks_true or 0, bool) | (tests[:, 0] & tests[:, 2])
    holds = np.column_stack([tests, if_missing])
    successors = np.where(
        holds, children(given.nodes_truenodeids)[:, None], children(given.nodes_falsenodeids)[:, None]
    )

    scores = np.zeros((len(is_leaf), output_count))
    voters = [position_of[key] for key in zip(votes.trees, votes.nodes, strict=True)]
    np.add.at(scores, (voters, list(votes.outputs)), votes.weights)
    _, roots = np.unique(given.nodes_treeids, return_index=True)
    features = np.where(is_leaf, 0, given.nodes_featureids)
    thresholds = np.where(is_leaf, 0, _either(given.nodes_values, given.nodes_values_as_tensor))
    nodes = Nodes(roots, is_leaf, features, thresholds, successors, scores)
    is_double = given.nodes_values_as_tensor is not None and jax.config.jax_enable_x64
    return forests.in_dtype(nodes, np.dtype(np.float64 if is_double else np.float32))


def _parted(nodes: Nodes, base: np.ndarray, transform: str, context: Context) -> Parted:
    tables = forests.padded(nodes, context.most_leaves)
    weights = {
        "thresholds": tables.thresholds,
        "slots": tables.slots,
        "leaves": tables.leaves,
        # It is there even if the file has none, so that the program does not show that.
        "base": floats(np.zeros(nodes.scores.shape[1]) + (base if base.size else 0)),
    }
    return Parted(weights, {"widths": tables.widths, "transform": transform})


def _slot_of_each(table: Array, slots: Array) -> Array:
    """From [tree, slot, ...] and [tree, row] to [tree, row, ...]."""
    return jax.vmap(lambda own, chosen: own.at[chosen].get(mode="clip"))(table, slots)


def _sum_of_leaves(x: Array, thresholds: Array, slots: Array, leaves: Array, widths: list[int]) -> Array:
    """[row, output]."""
    rows = as_rows(x)
    here = jnp.zeros((len(leaves), len(rows)), slots.dtype)
    start = 0
    for width in widths:
        level = slice(start, start + width)
        slot = _slot_of_each(slots[:, level], here)
        threshold = _slot_of_each(thresholds[:, level], here)
        feature = _slot_of_each(rows, slot[..., Column.FEATURE].T).T
        here = jnp.where(feature < threshold, slot[..., Column.IF_BELOW], slot[..., Column.IF_ABOVE])
        here = jnp.where(feature == threshold, slot[..., Column.IF_EQUAL], here)
        here = jnp.where(jnp.isnan(feature), slot[..., Column.IF_MISSING], here)
        start += width
    return _slot_of_each(leaves, here).sum(axis=0)


def _part_regressor(
    *,
    n_targets: int,
    target_treeids: Integers,
    target_nodeids: Integers,
    target_ids: Integers,
    target_weights: Floats = (),
    target_weights_as_tensor: np.ndarray | None = None,
    aggregate_function: str = "SUM",
    post_transform: str = "NONE",
    context: Context,
    **shared: Any,
) -> Parted:
    given = _Attributes(**shared)
    weights = _either(target_weights, target_weights_as_tensor)
    if aggregate_function == "AVERAGE":
        weights = weights / len(set(given.nodes_treeids))
    nodes = _nodes(given, _Votes(target_treeids, target_nodeids, target_ids, weights), n_targets)
    return _parted(nodes, _either(given.base_values, given.base_values_as_tensor), post_transform, context)


@op("TreeEnsembleRegressor", domain=ML_DOMAIN, part=_part_regressor, further_attributes=_SHARED, choices=_CHOICES)
def regress(
    x: Array, *, thresholds: Array, slots: Array, leaves: Array, base: Array, widths: list[int], transform: str
) -> Array:
    return TRANSFORMS[transform](_sum_of_leaves(x, thresholds, slots, leaves, widths) + base)


def _part_classifier(
    *,
    class_treeids: Integers,
    class_nodeids: Integers,
    class_ids: Integers,
    class_weights: Floats = (),
    class_weights_as_tensor: np.ndarray | None = None,
    classlabels_int64s: Integers = (),
    classlabels_strings: Sequence[str] = (),
    post_transform: str = "NONE",
    context: Context,
    **shared: Any,
) -> Parted:
    given = _Attributes(**shared)
    labels = class_labels(classlabels_int64s, classlabels_strings)
    votes = _Votes(class_treeids, class_nodeids, class_ids, _either(class_weights, class_weights_as_tensor))
    base = _either(given.base_values, given.base_values_as_tensor)
    if len(labels) != 2 or len(set(class_ids)) != 1:
        parted = _parted(_nodes(given, votes, len(labels)), base, post_transform, context)
        return Parted({**parted.weights, "labels": labels}, parted.public)

    # With two classes, converters write only the second's score. It is a probability, or else a margin about zero.
    nodes = _nodes(given, dataclasses.replace(votes, outputs=[0] * len(class_ids)), 1)
    parted = _parted(nodes, base[-1:], post_transform, context)
    is_probability = post_transform == "NONE" and (votes.weights >= 0).all()
    return Parted({**parted.weights, "labels": labels, "total": floats(float(is_probability))}, parted.public)


@op(
    "TreeEnsembleClassifier",
    domain=ML_DOMAIN,
    part=_part_classifier,
    further_attributes=_SHARED,
    choices=_CHOICES,
    note=TEXT_LABELS,
)
def classify(
    x: Array, *, labels: Array, transform: str, total: Array | None = None, **forest: Any
) -> tuple[Array, Array]:
    """`total` is what the scores of two classes add up to, if the trees give only the second's."""
    scores = regress(x, transform="NONE", **forest)
    if total is not None:
        scores = jnp.concatenate([total - scores, scores], axis=1)
    return best_label(scores, labels), TRANSFORMS[transform](scores)
