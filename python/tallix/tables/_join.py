"""A join on a key that is unique on the right.

Both tables' keys are sorted together, the right one's first. Each right row is then carried down over the left rows
with its key, and the sort is undone. The left table's other columns never move.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from tallix._errors import InputError
from tallix.tables import _cells, _ordering
from tallix.tables._cells import Cells
from tallix.tables._rows import Rows
from tallix.tables._types import Kind

# Those of pandas, for a name that both tables have.
_LEFT_SUFFIX = "_x"
_RIGHT_SUFFIX = "_y"


class _Found(NamedTuple):
    """The right rows in a stretch of sorted rows, since the last change of key."""

    has_change: jax.Array
    has_one: jax.Array
    has_two: jax.Array
    #: Of the last one.
    cells: list[Cells]


def _then(earlier: _Found, later: _Found) -> _Found:
    goes_on = ~later.has_change
    return _Found(
        has_change=earlier.has_change | later.has_change,
        has_one=later.has_one | (goes_on & earlier.has_one),
        has_two=later.has_two | (goes_on & (earlier.has_two | (earlier.has_one & later.has_one))),
        cells=[_cells.where(later.has_one, new, old) for new, old in zip(later.cells, earlier.cells, strict=True)],
    )


@jax.jit
def _look_up(keys: list[Cells], right_present: jax.Array, right_cells: list[Cells]) -> _Found:
    """For each left row. `keys` are those of the right rows, and then those of the left."""
    right_rows = len(right_present)
    all_rows = len(keys[0].known)
    carried = jax.tree.map(lambda array: jnp.pad(array, (0, all_rows - right_rows)), (right_present, right_cells))
    words = [word for cells in keys for word in _ordering.key(cells)]
    words, (places, (is_right, cells)) = _ordering.sorted_with_keys(words, (jax.lax.iota(jnp.int32, all_rows), carried))

    each = _Found(_ordering.starts(words), has_one=is_right, has_two=jnp.zeros(all_rows, bool), cells=cells)
    found = _ordering.sorted_by([places], _ordering.running(_then, each))
    return jax.tree.map(lambda array: array[right_rows:], found)


def _both_keys(name: str, left: Cells, right: Cells) -> Cells:
    if (left.type.kind == Kind.FLOAT) != (right.type.kind == Kind.FLOAT):
        raise InputError(f"the key {name!r} is of the type {left.type} on the left, and {right.type} on the right")
    left, right = _cells.alike(f"the key {name!r}", left, right)
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays), right, left)


def join(left: Rows, right: Rows, on: Sequence[str], keeps_unmatched: bool) -> Rows:
    keys = [_both_keys(name, left.cells(name), right.cells(name)) for name in on]
    brought = [name for name in right.columns if name not in on]
    found = _look_up(keys, right.present, [right.columns[name] for name in brought])

    shared = left.columns.keys() & brought
    columns = {name + _LEFT_SUFFIX * (name in shared): cells for name, cells in left.columns.items()}
    for name, cells in zip(brought, found.cells, strict=True):
        columns[name + _RIGHT_SUFFIX * (name in shared)] = cells.only_where(found.has_one)
    if len(columns) < len(left.columns) + len(brought):
        raise InputError("a join would have two columns of one name, even with the suffixes _x and _y; rename one")

    is_valid = left.is_valid & right.is_valid & ~jnp.any(left.present & found.has_two)
    present = left.present if keeps_unmatched else left.present & found.has_one
    return Rows(columns, present & is_valid, is_valid)
