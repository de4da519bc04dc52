"""Pytrees that the parties keep. The structure is stored beside the shares, as public JSON."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import jax

from tallix import _arrays
from tallix._errors import InputError


@dataclasses.dataclass(frozen=True)
class Ref:
    """A stored pytree of secrets. Pass it to a function where the pytree would go."""

    name: str
    #: The pytree, with a `jax.ShapeDtypeStruct` for each array.
    like: Any = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class StoredLeaf:
    value: str
    label: str
    like: jax.ShapeDtypeStruct


def labelled(tree: Any) -> list[tuple[str, Any]]:
    """Each leaf with its path, such as `['layer']['w']`."""
    return [(jax.tree_util.keystr(path), leaf) for path, leaf in jax.tree_util.tree_leaves_with_path(tree)]


def expand(tree: Any) -> Any:
    """Puts a pytree of stored leaves in the place of each `Ref`."""

    def stored(ref: Ref) -> Any:
        leaves = [StoredLeaf(ref.name, label, like) for label, like in labelled(ref.like)]
        return jax.tree.unflatten(jax.tree.structure(ref.like), leaves)

    return jax.tree.map(lambda leaf: stored(leaf) if isinstance(leaf, Ref) else leaf, tree)


def _outline(tree: Any) -> Any:
    if isinstance(tree, Mapping) and all(type(key) in (str, int) for key in tree):
        return ["dict", [[key, _outline(child)] for key, child in tree.items()]]
    if type(tree) in (list, tuple):
        return [type(tree).__name__, [_outline(child) for child in tree]]
    if tree is None:
        return ["none", []]
    return ["leaf" if isinstance(tree, jax.ShapeDtypeStruct) and not _arrays.is_key(tree) else "other", []]


def note(like: Any) -> str:
    return json.dumps({"pytree": _outline(like)})


def from_record(record: dict[str, Any]) -> Ref:
    """A value that the command stored has no structure, and becomes a dict by label."""
    name, types = record["name"], {label: _arrays.describe(*declared) for label, *declared in record["tensors"]}

    def build(outline: Any, path: str) -> Any:
        kind, children = outline
        if kind == "dict":
            return {key: build(child, f"{path}[{key!r}]") for key, child in children}
        if kind in ("list", "tuple"):
            built = [build(child, f"{path}[{index}]") for index, child in enumerate(children)]
            return built if kind == "list" else tuple(built)
        return {"none": None, "leaf": types.get(path)}[kind]

    if not record["note"]:
        return Ref(name, Flat(types))
    try:
        return Ref(name, build(json.loads(record["note"])["pytree"], ""))
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError(f"{name!r} holds more than dicts, lists and tuples; pass its structure as `like`") from None


class Flat(dict[str, Any]):
    """A dict whose keys are the labels of a value's tensors."""


@dataclasses.dataclass(frozen=True)
class _Label:
    text: str

    def __str__(self) -> str:
        return self.text


jax.tree_util.register_pytree_with_keys(
    Flat,
    lambda flat: ([(_Label(label), flat[label]) for label in sorted(flat)], tuple(sorted(flat))),
    lambda labels, leaves: Flat(zip(labels, leaves, strict=True)),
)
