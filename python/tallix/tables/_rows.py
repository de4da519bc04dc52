"""A table while it is worked on, and `tidy`, **through which everything passes that leaves it**."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from tallix._errors import InputError
from tallix.tables import _cells, _ordering, _types
from tallix.tables._cells import Cells


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Rows:
    """A row that is dropped keeps its place and its values, and only ceases to be `present`."""

    columns: dict[str, Cells]
    present: jax.Array
    #: False once a join has met a key that is not unique. There are then no rows.
    is_valid: jax.Array

    @property
    def capacity(self) -> int:
        return self.present.shape[0]

    def cells(self, name: str) -> Cells:
        if not isinstance(name, str) or name not in self.columns:
            raise InputError(f"the table has no column {name!r}; it has {listed(self.columns)}")
        return self.columns[name]

    def only_where(self, condition: jax.Array) -> Rows:
        return Rows(self.columns, self.present & condition, self.is_valid)

    def with_columns(self, columns: dict[str, Cells]) -> Rows:
        return Rows(columns, self.present, self.is_valid)

    def sorted_by(self, keys: Sequence[jax.Array]) -> Rows:
        cells, present = _ordering.sorted_by(keys, (list(self.columns.values()), self.present))
        return Rows(dict(zip(self.columns, cells, strict=True)), present, self.is_valid)


def listed(names: Iterable[Any]) -> str:
    return ", ".join(map(repr, names)) or "none"


def to_front(present: jax.Array, columns: Iterable[Cells]) -> list[Cells]:
    """The cells of the rows that are present, in their order, and then missing ones. Missing cells hold zeros."""
    cleared = [Cells(cells.type, cells.words, cells.known & present).cleared() for cells in columns]
    return _ordering.sorted_by([~present], cleared)


def count_to_front(present: jax.Array) -> jax.Array:
    """True for as many of the first rows as are present."""
    return jax.lax.iota(jnp.int32, len(present)) < jnp.sum(present, dtype=jnp.int32)


def back_in_place(present: jax.Array, cells: Cells) -> Cells:
    """Undoes the move of `to_front`."""
    places = _ordering.sorted_by([~present], jax.lax.iota(jnp.int32, len(present)))
    return _ordering.sorted_by([places], cells)


def tidy(rows: Rows) -> Rows:
    """What comes out depends only on the rows that are present, on their order, and on the capacity."""
    cells = to_front(rows.present, rows.columns.values())
    return Rows(dict(zip(rows.columns, cells, strict=True)), count_to_front(rows.present), rows.is_valid)


def head(rows: Rows, count: int) -> Rows:
    first = tidy(rows)
    columns = {name: jax.tree.map(lambda array: array[:count], cells) for name, cells in first.columns.items()}
    return Rows(columns, first.present[:count], rows.is_valid)


def concat(parts: Sequence[Rows]) -> Rows:
    names = parts[0].columns.keys()
    for part in parts:
        if differing := sorted(names ^ part.columns.keys()):
            raise InputError(f"concat needs tables with the same columns, and only some have {listed(differing)}")
    _types.check_rows(sum(part.capacity for part in parts))
    columns = {}
    for name in names:
        pieces = _cells.alike(f"concat of {name!r}", *(part.columns[name] for part in parts))
        columns[name] = jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *pieces)
    is_valid = jnp.stack([part.is_valid for part in parts]).all()
    return Rows(columns, jnp.concatenate([part.present for part in parts]) & is_valid, is_valid)


def first_of_each(rows: Rows, names: Sequence[str]) -> Rows:
    """Without the rows that equal an earlier one in these columns."""
    keys = [~rows.present, *(word for name in names for word in _ordering.key(rows.cells(name)))]
    keys, places = _ordering.sorted_with_keys(keys, jax.lax.iota(jnp.int32, rows.capacity))
    return rows.only_where(_ordering.sorted_by([places], _ordering.starts(keys)))
