"""The cells of one column: their arrays, and how values of Python and JAX become them."""

from __future__ import annotations

import dataclasses
import datetime
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tallix._errors import InputError
from tallix._primitives import public_integers
from tallix.tables import _ids, _integers, _types
from tallix.tables._integers import Long
from tallix.tables._types import Kind, Type


@functools.partial(jax.tree_util.register_dataclass, data_fields=["words", "known"], meta_fields=["type"])
@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Cells:
    type: Type
    #: An array for each of the type's word names. A missing id holds zeros there, and any other missing cell anything.
    words: tuple[jax.Array, ...]
    #: False for a missing cell.
    known: jax.Array

    def only_where(self, condition: jax.Array) -> Cells:
        """The others are missing."""
        cells = Cells(self.type, self.words, self.known & condition)
        return cells.cleared() if self.type.kind == Kind.ID else cells

    def cleared(self) -> Cells:
        """With zeros in the missing cells."""
        words = tuple(jnp.where(self.known, word, jnp.zeros_like(word)) for word in self.words)
        return Cells(self.type, words, self.known)

    def stretched(self, rows: int) -> Cells:
        return jax.tree.map(lambda array: jnp.broadcast_to(array, (rows,)), self)

    def long(self) -> Long:
        """Of integers, booleans, or the days of dates."""
        return Long(*self.words) if self.type.kind == Kind.INTEGER else _integers.of(self.words[0])

    def floats(self) -> jax.Array:
        if self.type.kind not in _types.NUMBERS:
            raise InputError(f"a column of the type {self.type} holds no numbers")
        return _integers.to_float(self.long()) if self.type.kind == Kind.INTEGER else self.words[0].astype(float)

    def converted(self, to: Type) -> Cells:
        """To a type that `_types.common` has given."""
        if to == self.type:
            return self
        if to.kind == Kind.CATEGORY:
            return Cells(to, (self._positions_in(to),), self.known)
        return Cells(to, (self.floats(),) if to.kind == Kind.FLOAT else tuple(self.long()), self.known)

    def _positions_in(self, to: Type) -> jax.Array:
        positions = to.positions()
        new = [positions[str(category)] for category in self.type.categories]
        if new == list(range(len(new))):
            return self.words[0]
        return jnp.take(public_integers(new), self.words[0], mode="clip")


def of_long(x: Long, known: jax.Array) -> Cells:
    return Cells(_types.INTEGER, tuple(x), known)


def of_array(array: Any) -> Cells:
    """Booleans, integers or floats. A NaN is missing."""
    if jnp.issubdtype(array.dtype, jnp.floating):
        floats = jnp.asarray(array).astype(float)
        return Cells(_types.FLOAT, (floats,), ~jnp.isnan(floats))
    known = jnp.ones(array.shape, bool)
    if array.dtype == bool:
        return Cells(_types.BOOLEAN, (jnp.asarray(array),), known)
    if not jnp.issubdtype(array.dtype, jnp.integer):
        raise InputError(f"a column cannot hold {array.dtype}")
    return of_long(_integers.of(array), known)


def _of_date(value: datetime.date | np.datetime64 | str) -> Cells:
    try:
        moment = np.datetime64(datetime.date.fromisoformat(value) if isinstance(value, str) else value)
    except ValueError:
        raise InputError("a date is written as 2024-12-31") from None
    day = moment.astype("datetime64[D]")
    if day != moment:
        raise InputError("a date has no time of day")
    return Cells(_types.DATE, (jnp.int32(day.astype(np.int64)),), jnp.bool_(True))


def of_scalar(value: Any, beside: Type | None) -> Cells:
    """One value. Text is read as the type of the column that it stands `beside`."""
    kind = beside and beside.kind
    is_name = isinstance(value, str | int | np.integer)
    if is_name and kind == Kind.ID:
        return Cells(_types.ID, tuple(map(jnp.int32, _ids.hashes([str(value)])[0])), jnp.bool_(True))
    if isinstance(value, datetime.date | np.datetime64) or (isinstance(value, str) and kind == Kind.DATE):
        return _of_date(value)
    if isinstance(value, str) or (is_name and kind == Kind.CATEGORY):
        name = _ids.normal_form(value) if isinstance(value, str) else int(value)
        return Cells(_types.category([name]), (jnp.int32(0),), jnp.bool_(True))
    return of_array(value if isinstance(value, jax.Array) else np.asarray(value))


def where(condition: jax.Array, x: Cells, y: Cells) -> Cells:
    """Of one type."""
    return jax.tree.map(lambda of_x, of_y: jnp.where(condition, of_x, of_y), x, y)


def alike(subject: str, *columns: Cells) -> list[Cells]:
    """In their common type."""
    common = _types.common(subject, [cells.type for cells in columns])
    return [cells.converted(common) for cells in columns]
