"""Gives each row the number of its group."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from tallix._errors import InputError
from tallix.tables import _ordering, _rows, _types
from tallix.tables._cells import Cells
from tallix.tables._rows import Rows
from tallix.tables._types import Kind


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Groups:
    rows: Rows
    #: For each row. One in no group has the number `count`.
    numbers: jax.Array
    #: How many there can be. Some may be empty.
    count: int
    #: With a cell for each group, in ascending order.
    keys: dict[str, Cells]

    def sums(self, values: jax.Array) -> jax.Array:
        """For each group, of its rows."""
        return jax.ops.segment_sum(values, self.numbers, self.count)

    def at_rows(self, values: jax.Array) -> jax.Array:
        """For each row, the value of its group. One in no group gets any."""
        return jnp.take(values, self.numbers, axis=0, mode="clip")

    def only_where(self, condition: jax.Array) -> Groups:
        """The other rows are in no group."""
        return dataclasses.replace(self, numbers=jnp.where(condition, self.numbers, self.count))


def _choices(cells: Cells) -> int | None:
    """How many values the column can have, if its type lists them."""
    return {Kind.CATEGORY: len(cells.type.categories), Kind.BOOLEAN: 2}.get(cells.type.kind)


def _with_keys(rows: Rows, names: Sequence[str]) -> Rows:
    """As in pandas, a row with a missing key is in no group."""
    for name in names:
        rows = rows.only_where(rows.cells(name).known)
    return rows


def listed(rows: Rows, names: Sequence[str]) -> Groups:
    """A group for every combination of categories, whether or not a row has it."""
    rows = _with_keys(rows, names)
    choices = {}
    for name in names:
        if (own := _choices(rows.cells(name))) is None:
            raise InputError(f"epsilon needs groups that are public, so {name!r} must be a category or a boolean")
        choices[name] = own
    count = math.prod(choices.values())
    _types.check_rows(count)

    numbers = jnp.zeros(rows.capacity, jnp.int32)
    keys = {}
    stride = count
    for name, own in choices.items():
        cells = rows.cells(name)
        stride //= own
        numbers += stride * cells.words[0].astype(jnp.int32)
        positions = jax.lax.iota(jnp.int32, count) // stride % own
        keys[name] = Cells(cells.type, (positions.astype(cells.words[0].dtype),), jnp.ones(count, bool))
    # This changes no number. It proves them short, so that each statistic compares fewer bits.
    numbers &= 2 ** count.bit_length() - 1
    return Groups(rows, numbers, count, keys).only_where(rows.present)


def _found(rows: Rows, names: Sequence[str]) -> Groups:
    """A group for each run of equal keys, once the rows are sorted."""
    rows = _with_keys(rows, names)
    words = [~rows.present, *(word for name in names for word in _ordering.key(rows.cells(name)))]
    words, cells = _ordering.sorted_with_keys(words, list(rows.columns.values()))
    rows = Rows(dict(zip(rows.columns, cells, strict=True)), ~words[0], rows.is_valid)

    is_first = _ordering.starts(words) & rows.present
    numbers = jnp.cumsum(is_first, dtype=jnp.int32) - 1
    keys = dict(zip(names, _rows.to_front(is_first, [rows.cells(name) for name in names]), strict=True))
    return Groups(rows, numbers, rows.capacity, keys).only_where(rows.present)


def of(rows: Rows, names: Sequence[str]) -> Groups:
    """In the cheaper of the two ways."""
    choices = [_choices(rows.cells(name)) or math.inf for name in names]
    return listed(rows, names) if math.prod(choices) <= rows.capacity else _found(rows, names)
