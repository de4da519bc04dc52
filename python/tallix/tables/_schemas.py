"""What stored values and plans need of tables: to describe one in public JSON, and to build it again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from tallix.tables import _pytree
from tallix.tables._table import Table
from tallix.tables._types import Kind, Type


def tables_in(tree: Any) -> list[Table]:
    nodes = jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, Table))
    return [node for node in nodes if isinstance(node, Table)]


def to_json(table: Table) -> list[Any]:
    return [[name, own.kind.value, list(own.categories)] for name, own in _pytree.schema_of(table._shown)]


def from_json(columns: Any, leaf_of: Callable[[str], Any]) -> Table:
    """`leaf_of` gives the array of each label. Unfit JSON raises a `TypeError` or a `ValueError`."""
    schema = tuple((name, Type(Kind(kind), tuple(categories))) for name, kind, categories in columns)
    names = {name for name, _ in schema if isinstance(name, str)}
    if len(names) < len(schema) or not all(isinstance(each, str | int) for _, own in schema for each in own.categories):
        raise ValueError("it is no schema")
    return Table._of_tidy(_pytree.unflatten(schema, map(leaf_of, _pytree.labels(schema))))
