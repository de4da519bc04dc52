"""A table's arrays with their labels.

The arrays are in the order of the columns' names, so the order of the columns makes no difference to a stored table or
a plan. A plan's review finds the columns by these labels.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

from tallix.tables._cells import Cells
from tallix.tables._rows import Rows
from tallix.tables._types import Type

Schema = tuple[tuple[str, Type], ...]


@dataclasses.dataclass(frozen=True)
class _Label:
    text: str

    def __str__(self) -> str:
        return self.text


def labels(schema: Schema) -> list[str]:
    of_columns = [f"[{name!r}].{word}" for name, own in sorted(schema) for word in (*own.word_names, "known")]
    return [*of_columns, ".present", ".is_valid"]


def schema_of(rows: Rows) -> Schema:
    return tuple((name, cells.type) for name, cells in rows.columns.items())


def flatten(rows: Rows) -> tuple[list[tuple[Any, Any]], Schema]:
    schema = schema_of(rows)
    in_order = [rows.columns[name] for name in sorted(rows.columns)]
    leaves = [*(array for cells in in_order for array in (*cells.words, cells.known)), rows.present, rows.is_valid]
    return list(zip(map(_Label, labels(schema)), leaves, strict=True)), schema


def unflatten(schema: Schema, leaves: Iterable[Any]) -> Rows:
    by_label = dict(zip(labels(schema), leaves, strict=True))

    def cells(name: str, own: Type) -> Cells:
        words = tuple(by_label[f"[{name!r}].{word}"] for word in own.word_names)
        return Cells(own, words, by_label[f"[{name!r}].known"])

    return Rows({name: cells(name, own) for name, own in schema}, by_label[".present"], by_label[".is_valid"])
