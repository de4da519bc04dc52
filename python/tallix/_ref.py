"""Pytrees that the parties keep. The structure is stored beside the shares, as public JSON."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from tallix import _arrays
from tallix._errors import InputError
from tallix.tables import Table, _schemas


@dataclasses.dataclass(frozen=True)
class Ref:
    """A stored pytree of secrets. Pass it to a function where the pytree would go."""

    name: str
    #: The pytree, with a `jax.ShapeDtypeStruct` for each array.
    like: Any = dataclasses.field(repr=False)
    #: What stands before each path in the labels. The command stores arguments' whole names, such as `params['w']`.
    _prefix: str = dataclasses.field(default="", repr=False)
    #: As `Client.ref` was given them, and the version that it found.
    _owner: str | None = dataclasses.field(default=None, repr=False, compare=False)
    _follow: bool = dataclasses.field(default=False, repr=False, compare=False)
    _version: str | None = dataclasses.field(default=None, repr=False, compare=False)


@dataclasses.dataclass(frozen=True)
class State:
    """An argument of a plan that starts as zeros like `like`. The result that the plan keeps as `name` replaces it."""

    name: str
    like: Any = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class Keep:
    """In `keep`, stands for a name, and says who may get that value.

    Unless it is `durable`, the parties may keep it in memory alone. Once one of them restarts, using it is an error.
    """

    name: str
    recipients: Sequence[str] = ()
    durable: bool = dataclasses.field(default=True, kw_only=True)


@dataclasses.dataclass(frozen=True)
class StoredLeaf:
    value: str
    label: str
    like: jax.ShapeDtypeStruct
    owner: str | None = None
    follow: bool = False
    is_state: bool = False


def shapes(tree: Any) -> Any:
    """The types of a pytree's arrays, once they are stored."""
    return jax.tree.map(lambda leaf: _arrays.strong(_arrays.abstract(leaf)), tree)


def labelled(tree: Any, prefix: str = "") -> list[tuple[str, Any]]:
    """Each leaf with its path, such as `['layer']['w']`."""
    return [(prefix + jax.tree_util.keystr(path), leaf) for path, leaf in jax.tree_util.tree_leaves_with_path(tree)]


def prefix_of(record: dict[str, Any], like: Any) -> str:
    """The argument's name, if the stored labels are the paths of `like` with one before them."""
    labels = {label for label, *_ in record["tensors"]}
    name = re.split(r"\W", min(labels))[0]
    return name if labels == {label for label, _ in labelled(like, name)} else ""


def _nested(types: dict[str, Any]) -> dict[str, Any]:
    """The dicts that labels such as `params['layer']['w']` describe, as far as they do."""
    tree: dict[str, Any] = {}
    for label, like in types.items():
        node = tree
        (*path, last) = re.findall(r"\['([^']*)'\]", label) or [label]
        for key in path:
            if not isinstance(node := node.setdefault(key, {}), dict):
                return {}
        node[last] = like
    return tree


def expand(tree: Any) -> Any:
    """Puts a pytree of stored leaves in the place of each `Ref` and each `State`."""

    def stored(node: Any) -> Any:
        if isinstance(node, Ref):
            types = labelled(node.like, node._prefix)
            leaves = [StoredLeaf(node.name, label, like, node._owner, node._follow) for label, like in types]
        elif isinstance(node, State):
            leaves = [StoredLeaf(node.name, label, like, is_state=True) for label, like in labelled(shapes(node.like))]
        else:
            return node
        return jax.tree.unflatten(jax.tree.structure(node.like), leaves)

    return jax.tree.map(stored, tree)


def _outline(tree: Any) -> Any:
    if isinstance(tree, Mapping) and all(type(key) in (str, int) for key in tree):
        return ["dict", [[key, _outline(child)] for key, child in tree.items()]]
    if type(tree) in (list, tuple):
        return [type(tree).__name__, [_outline(child) for child in tree]]
    if tree is None:
        return ["none", []]
    if isinstance(tree, Table):
        return ["table", _schemas.to_json(tree)]
    if not isinstance(tree, jax.ShapeDtypeStruct) or _arrays.is_key(tree):
        return ["other", []]
    return ["complex" if _arrays.is_complex(tree) else "leaf", []]


def note(like: Any) -> str:
    return json.dumps({"pytree": _outline(like)})


def from_record(record: dict[str, Any]) -> Ref:
    """A value that the command stored becomes nested dicts if its labels spell them, and else a dict by label."""
    name = record["name"]
    types = {label: _arrays.describe(*declared) for label, *declared in record["tensors"]}

    def build(outline: Any, path: str) -> Any:
        kind, children = outline
        if kind == "dict":
            return {key: build(child, f"{path}[{key!r}]") for key, child in children}
        if kind in ("list", "tuple"):
            built = [build(child, f"{path}[{index}]") for index, child in enumerate(children)]
            return built if kind == "list" else tuple(built)
        if kind == "table":
            return _schemas.from_json(children, lambda label: types[path + label])
        if kind == "complex":
            return _arrays.as_complex(types[path])
        return {"none": None, "leaf": types.get(path)}[kind]

    try:
        # The command's note has only the names of a CSV file's columns.
        note = json.loads(record["note"] or "{}")
        if not note.keys() - {"columns"}:
            prefix = prefix_of(record, nested := _nested(types))
            return Ref(name, nested, prefix) if prefix and nested else Ref(name, Flat(types))
        return Ref(name, build(note["pytree"], ""))
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise InputError(
            f"{name!r} holds more than dicts, lists, tuples and tables; pass its structure as `like`"
        ) from None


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
