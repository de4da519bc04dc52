"""The table, as users and JAX see it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from tallix._errors import ConfigError, InputError
from tallix.tables import _aggregates, _column, _join, _operators, _ordering, _pytree, _rows, _types
from tallix.tables._aggregates import Protection
from tallix.tables._column import Column
from tallix.tables._rows import Rows
from tallix.tables._types import Kind

if TYPE_CHECKING:
    import pandas

Names = str | Sequence[str]


def names_of(given: Names | Iterable[str]) -> list[str]:
    """One name is not a list of letters."""
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ConfigError("columns are named by text, and each once")
    return names


def _keys(given: Names) -> list[str]:
    if not (names := names_of(given)):
        raise ConfigError("name at least one column")
    return names


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Matrix:
    """Columns as floats, for a model. Its rows are those of the table, and then padding."""

    #: A row is zeros unless it is complete.
    values: jax.Array
    #: Whether each row is one of the table's, and has no missing cell.
    is_complete: jax.Array
    #: Of its columns. That of a category reads `diagnosis=I21`.
    names: tuple[str, ...]


class Table:
    """Named columns, from `read` or `from_frame`. It is a pytree, so a function can take one and return one.

    Its columns' names and types are public, and so is its capacity. Its cells are secret, and so is its number of rows.
    """

    def __init__(self, rows: Rows, shown: Rows, layout: object) -> None:
        # Methods work on `rows`, which still hold what was dropped. JAX, and so whoever gets a result, sees only
        # `shown`. If nothing reads that, the compiler drops it.
        self._rows = rows
        self._shown = shown
        # Tables with the same one have their rows in the same places, so their columns go together.
        self._layout = layout

    @classmethod
    def _of(cls, rows: Rows, layout: object = None) -> Table:
        return cls(rows, _rows.tidy(rows), layout or object())

    @classmethod
    def _of_tidy(cls, rows: Rows) -> Table:
        return cls(rows, rows, object())

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._rows.columns)

    @property
    def capacity(self) -> int:
        """The most rows that it can have."""
        return self._rows.capacity

    @property
    def present(self) -> jax.Array:
        """True for each row, and then false up to the capacity."""
        return self._shown.present

    @property
    def is_valid(self) -> jax.Array:
        """False if a join has met a key that is not unique. The table then has no rows, and `to_pandas` raises."""
        return self._shown.is_valid

    def __repr__(self) -> str:
        columns = ", ".join(f"{name!r}: {cells.type}" for name, cells in self._rows.columns.items())
        return f"Table({{{columns}}}, capacity={getattr(self._rows.present, 'shape', '?')[0]})"

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __getitem__(self, name: str) -> Column:
        if not isinstance(name, str):
            raise ConfigError("brackets take one column's name; use filter for some rows, or select for some columns")
        return Column(self._rows.cells(name), self._rows.present, self._layout)

    def _aligned(self, value: Any) -> Any:
        return _column.aligned(value, self._rows.present, self._layout)

    def select(self, names: Names) -> Table:
        """With only these columns, in this order."""
        columns = {name: self._rows.cells(name) for name in _keys(names)}
        return Table._of(self._rows.with_columns(columns), self._layout)

    def rename(self, names: Mapping[str, str]) -> Table:
        """With new names for some columns, by their old ones."""
        for name in names:
            self._rows.cells(name)
        renamed = names_of(names.get(name, name) for name in self.columns)
        columns = dict(zip(renamed, self._rows.columns.values(), strict=True))
        return Table._of(self._rows.with_columns(columns), self._layout)

    def assign(self, /, **columns: Any) -> Table:
        """With new or replaced columns. Each is a `Column`, a scalar, or an array whose rows are those of `matrix`."""
        new = {name: self._aligned(column) for name, column in columns.items()}
        return Table._of(self._rows.with_columns(self._rows.columns | new), self._layout)

    def filter(self, condition: Any) -> Table:
        """The rows in which a column of booleans is true."""
        return Table._of(self._rows.only_where(_operators.is_true(self._aligned(condition))), self._layout)

    def drop_duplicates(self, subset: Names | None = None) -> Table:
        """The first of the rows that are equal in these columns, or in all."""
        names = self.columns if subset is None else _keys(subset)
        return Table._of(_rows.first_of_each(self._rows, names), self._layout)

    def sort(self, by: Names, ascending: bool | Sequence[bool] = True) -> Table:
        """Ties keep their order, and missing cells come last. Categories are in the order of their list."""
        names = _keys(by)
        directions = [ascending] * len(names) if isinstance(ascending, bool) else list(ascending)
        if len(directions) != len(names):
            raise ConfigError("ascending is one boolean, or one for each column")
        keys = []
        for name, is_ascending in zip(names, directions, strict=True):
            if self._rows.cells(name).type.kind == Kind.ID:
                raise InputError(f"{name!r} holds ids, whose hashes have no order")
            keys += _ordering.key(self._rows.cells(name), is_descending=not is_ascending)
        return Table._of(self._rows.sorted_by(keys))

    def head(self, count: int) -> Table:
        """The first rows. Its capacity is no more than `count`."""
        if not isinstance(count, int) or count < 1:
            raise ConfigError("head takes a Python integer from 1 on")
        return Table._of_tidy(_rows.head(self._rows, count))

    def join(self, right: Table, on: Names, how: str = "inner") -> Table:
        """Its rows, each with the cells of the row of `right` that has the same key. See `is_valid` for a key with two.

        Args:
            how: "inner" drops a row that has no match, and "left" gives it missing cells.
        """
        if how not in ("inner", "left"):
            raise ConfigError(f"how is 'inner' or 'left', not {how!r}")
        joined = _join.join(self._rows, _checked(right)._rows, _keys(on), keeps_unmatched=how == "left")
        return Table._of(joined, self._layout)

    def group_by(self, by: Names) -> Grouping:
        """Its rows in groups with equal cells in these columns. A row in which one is missing is in no group."""
        return Grouping(self._rows, _keys(by))

    def agg(self, /, **results: Any) -> Table:
        """`Grouping.agg` with all rows in one group."""
        return Grouping(self._rows, []).agg(**results)

    def matrix(self, names: Names) -> Matrix:
        """These columns as floats. A category gets a column of 0 and 1 for each of its values but the first."""
        columns: dict[str, jax.Array] = {}
        is_complete = self._shown.present
        for name in _keys(names):
            cells = self._shown.cells(name)
            is_complete &= cells.known
            if cells.type.kind in _types.NUMBERS:
                columns[name] = cells.floats()
            elif cells.type.kind != Kind.CATEGORY:
                raise InputError(f"{name!r} is of the type {cells.type}, and a matrix takes numbers and categories")
            for position, category in list(enumerate(cells.type.categories))[1:]:
                columns[f"{name}={category}"] = (cells.words[0] == position).astype(float)
        values = jnp.stack(list(columns.values()), axis=1) if columns else jnp.zeros((self.capacity, 0))
        return Matrix(jnp.where(is_complete[:, None], values, 0), is_complete, tuple(columns))

    def to_pandas(self, ids: Iterable[Any] = ()) -> pandas.DataFrame:
        """Its rows, without the padding. An id shows as its hash, unless it is among `ids`."""
        from tallix.tables import _pandas

        return _pandas.to_frame(self._shown, ids)


class Grouping:
    """What `Table.group_by` gives."""

    def __init__(self, rows: Rows, keys: list[str]) -> None:
        self._rows = rows
        self._keys = keys

    def agg(
        self,
        /,
        *,
        at_least: int | None = None,
        epsilon: float | None = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        **results: Any,
    ) -> Table:
        """A row for each group, in the order of the keys.

        Args:
            results: Each is "count" for the group's rows, `(column, "quantile", fraction)`, or `(column, statistic)`
                with "count", "sum", "mean", "std", "var", "min", "max" or "median".
            at_least: Drops a group of fewer rows, and blanks a result that rests on fewer cells.
            epsilon: Makes all results together differentially private, with noise that nobody knows. They must be
                counts and sums. Every combination of categories gets a row, and `at_least` applies to the noisy count.
            bounds: For each column that is summed with `epsilon`, the least and the most that a row adds.
        """
        protection = Protection(at_least, epsilon, bounds or {})
        return Table._of(_aggregates.aggregate(self._rows, self._keys, results, protection))


def _checked(table: Any) -> Table:
    if not isinstance(table, Table):
        raise InputError(f"a {type(table).__name__} is no Table; see tables.from_frame")
    return table


def concat(tables: Iterable[Table]) -> Table:
    """The rows of one table after another. Columns and categories are matched by name."""
    parts = [_checked(table)._rows for table in tables]
    if not parts:
        raise InputError("concat needs a table")
    return Table._of(_rows.concat(parts))


jax.tree_util.register_pytree_with_keys(
    Table,
    lambda table: _pytree.flatten(table._shown),
    lambda schema, leaves: Table._of_tidy(_pytree.unflatten(schema, leaves)),
)
