"""How a plan tells its runners, who do not have the function, the structure of its arguments and results.

The outline is public JSON in the plan's note. Only the proposer vouches for it, so it names and arranges, and no more.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax

from tallix import _ref
from tallix._function import Destinations
from tallix._ref import Ref, StoredLeaf
from tallix.tables import Table, _schemas


def of_choices(arguments: Mapping[str, Any]) -> list[tuple[str, list[str]]]:
    """Each argument that holds arrays of the runner's, with their paths."""
    choices = []
    for name, tree in arguments.items():
        leaves = _ref.labelled(_ref.expand(tree))
        if paths := [path for path, leaf in leaves if not isinstance(leaf, StoredLeaf)]:
            choices.append((name, paths))
    return choices


def _outline(tree: Any) -> Any:
    """Of a tree whose leaves are the positions of results, or the positions in `keep` as text."""
    if isinstance(tree, Mapping) and all(type(key) in (str, int) for key in tree):
        return ["dict", [[key, _outline(child)] for key, child in tree.items()]]
    if isinstance(tree, list | tuple):
        return ["list" if isinstance(tree, list) else "tuple", [_outline(child) for child in tree]]
    if tree is None:
        return ["none", None]
    if isinstance(tree, int | str):
        return ["result" if isinstance(tree, int) else "kept", int(tree)]
    if isinstance(tree, Table):
        return ["table", [_schemas.to_json(tree), dict(_ref.labelled(tree))]]
    # The runner may not have this class.
    return _outline(dict(_ref.labelled(tree)))


def of_results(destinations: Destinations) -> Any:
    results = itertools.count()
    kept = itertools.count()

    def part(name: str | None, like: Any) -> Any:
        positions = jax.tree.map(lambda _: next(results), like)
        return positions if name is None else str(next(kept))

    return _outline(jax.tree.unflatten(destinations.structure, [part(*named) for named in destinations.parts]))


def columns_of_results(destinations: Destinations) -> list[list[str]]:
    """Of each table that the runner receives, for a review to show."""
    received = [like for name, like in destinations.parts if name is None]
    return [list(table.columns) for table in _schemas.tables_in(received)]


def _each(outlines: Any, results: Sequence[Any], kept: Sequence[Ref]) -> Iterator[Any]:
    return (build(outline, results, kept) for outline in outlines)


def build(outline: Any, results: Sequence[Any], kept: Sequence[Ref]) -> Any:
    """The results, in the structure that `of_results` described."""
    match outline:
        case ["dict", entries]:
            return {key: build(child, results, kept) for key, child in entries}
        case ["list", children]:
            return list(_each(children, results, kept))
        case ["tuple", children]:
            return tuple(_each(children, results, kept))
        case ["none", _]:
            return None
        case ["result", position]:
            return results[position]
        case ["table", [columns, positions]]:
            return _schemas.from_json(columns, lambda label: results[positions[label]])
        case ["kept", position]:
            return kept[position]
    raise ValueError("it is no outline")
