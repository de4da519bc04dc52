"""`read` and `from_frame`. Arrow is imported only once one of them is called."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from tallix._errors import ConfigError, InputError
from tallix.tables import _ids, _types
from tallix.tables._table import Names, Table, names_of
from tallix.tables._types import Category

Categories = Mapping[str, Iterable[Category] | Mapping[Category, Category]]
Dates = Names | Mapping[str, str]


@dataclasses.dataclass(frozen=True)
class Declared:
    """What an owner says of its columns. `read` describes each."""

    ids: list[str]
    #: For each column, the category of each text.
    categories: dict[str, dict[str, Category]]
    #: For each column its format, or None for ISO 8601.
    dates: dict[str, str | None]
    columns: list[str] | None
    unique: list[str]
    pad_to: int | None

    @classmethod
    def of(
        cls, ids: Names, categories: Categories | None, dates: Dates, columns: Names | None, unique: Names, pad_to: Any
    ) -> Declared:
        if not isinstance(categories, Mapping | None):
            raise ConfigError('categories lists each column\'s own, as in {"sex": ["f", "m"]}')
        if pad_to is not None and not (isinstance(pad_to, Integral) and int(pad_to) > 0):
            raise ConfigError("pad_to is a number of rows")
        capacity = None if pad_to is None else int(pad_to)
        _types.check_rows(capacity or 0)
        declared = cls(
            ids=names_of(ids),
            categories={name: _by_text(name, own) for name, own in (categories or {}).items()},
            dates=dict(dates) if isinstance(dates, Mapping) else dict.fromkeys(names_of(dates)),
            columns=None if columns is None else names_of(columns),
            unique=names_of(unique),
            pad_to=capacity,
        )
        names_of([*declared.ids, *declared.categories, *declared.dates])
        return declared


def _category(column: str, value: Any) -> Category:
    if not isinstance(value, str | Integral):
        raise ConfigError(f"the categories of {column!r} are text or integers, and not {type(value).__name__}")
    return _ids.normal_form(value) if isinstance(value, str) else int(value)


def _by_text(column: str, given: Any) -> dict[str, Category]:
    if isinstance(given, str | set | frozenset) or not isinstance(given, Iterable):
        raise ConfigError(f"the categories of {column!r} are a list, or a dict from the file's codes to their names")
    pairs = given.items() if isinstance(given, Mapping) else [(name, name) for name in given]
    if not pairs:
        raise ConfigError(f"{column!r} needs at least one category")
    return {str(_category(column, code)): _category(column, name) for code, name in pairs}


def read(
    path: str | os.PathLike[str],
    *,
    ids: Names = (),
    categories: Categories | None = None,
    dates: Dates = (),
    columns: Names | None = None,
    unique: Names = (),
    pad_to: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    skip_rows: int = 0,
) -> Table:
    """A table from a Parquet file, or from a CSV file with a header.

    Args:
        ids: The columns that identify somebody, as text or integers. They are hashed.
        categories: For each such column, all values that it may have, or a dict from the file's codes to their names.
            The list is public, so it is never taken from the data.
        dates: The columns of dates, or a dict of their formats, such as "%d/%m/%Y". Those like 2024-12-31 need no
            mention.
        columns: Those to read, in this order. By default it is all.
        unique: The columns of a key. Two rows with the same are refused, here and not in a later join.
        pad_to: The capacity. It hides the number of rows.
        delimiter: Of a CSV file. By default it is the comma, semicolon, tab or bar that the header has.
        decimal: Its decimal mark, "." or ",".
        encoding: Its encoding, as Python names it.
        skip_rows: The lines above its header.
    """
    from tallix.tables import _arrow, _files

    declared = Declared.of(ids, categories, dates, columns, unique, pad_to)
    dialect = _files.Dialect(delimiter, decimal, encoding, skip_rows)
    try:
        return Table._of_tidy(_arrow.rows_of(_files.read(Path(path), declared, dialect), declared))
    except InputError as error:
        raise InputError(f"{os.fspath(path)!r}: {error}") from None


def from_frame(
    frame: Any,
    *,
    ids: Names = (),
    categories: Categories | None = None,
    dates: Dates = (),
    columns: Names | None = None,
    unique: Names = (),
    pad_to: int | None = None,
) -> Table:
    """A table from what Arrow takes: a frame of pandas or Polars, or a dict of columns. See `read` for the options."""
    from tallix.tables import _arrow

    declared = Declared.of(ids, categories, dates, columns, unique, pad_to)
    return Table._of_tidy(_arrow.rows_of(_arrow.table_of(frame, declared), declared))
