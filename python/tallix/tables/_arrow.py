"""From an Arrow table to padded arrays. No message quotes a cell."""

from __future__ import annotations

import datetime
import difflib
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from tallix._errors import InputError
from tallix.tables import _extra, _ids, _integers, _types
from tallix.tables._cells import Cells
from tallix.tables._reading import Declared
from tallix.tables._rows import Rows
from tallix.tables._types import Category, Type

pa = _extra.library("pyarrow")
compute = _extra.library("pyarrow.compute")

#: The texts that pandas takes for a missing cell, but for the spellings of old C libraries.
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan"]
ADVICE_ON_TEXT = "List the column in ids=, categories= or dates=, or leave it out with columns="

# What a spreadsheet makes of a long number, such as 1.23457E+11.
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d+")
# What pandas makes of a number in a column with a missing cell.
_WHOLE_FLOAT = re.compile(r"\d+\.0")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


class _Read(NamedTuple):
    """`Cells` in NumPy, before they are padded."""

    type: Type
    words: tuple[Any, ...]
    known: np.ndarray


class _Texts(NamedTuple):
    distinct: list[str]
    #: For each row, the position of its text.
    positions: np.ndarray

    def of_rows(self, for_each_text: Any) -> np.ndarray:
        return np.asarray(for_each_text)[self.positions]


def refuse_any(is_faulty: Any, name: str, fault: str) -> None:
    """Names the first faulty row. Rows count from 1, without the header."""
    row = compute.index(is_faulty, True).as_py()
    if row >= 0:
        raise InputError(f"row {row + 1} of the column {name!r} has {fault}")


def table_of(frame: Any, declared: Declared) -> Any:
    if declared.columns is not None and hasattr(frame, "reindex") and set(declared.columns) <= set(frame.columns):
        # Arrow need not be able to convert the columns of pandas that are left out.
        frame = frame[declared.columns]
    try:
        return pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        raise InputError(
            f"Arrow cannot make a table of this {type(frame).__name__}. It needs columns of one length, each with a "
            "name of its own and cells of one type"
        ) from None


def chosen(table: Any, declared: Declared) -> Any:
    """With the columns to read, and not pandas' row numbers. A declared name also matches one in another case."""
    mentioned = [*(declared.columns or ()), *declared.ids, *declared.categories, *declared.dates, *declared.unique]
    respelt = {name.casefold(): name for name in mentioned if name not in table.column_names}
    table = table.rename_columns([respelt.get(name.casefold(), name) for name in table.column_names])
    found = [name for name in table.column_names if not name.startswith("__index_level_")]
    names = found if declared.columns is None else declared.columns
    for name in [*names, *mentioned]:
        if name not in found:
            # Without a header the names are cells, so only one that is close to the wanted name is shown.
            near = [own for own in found if difflib.get_close_matches(name.lower(), [own.lower()], cutoff=0.8)]
            raise InputError(f"there is no column {name!r}" + (f", but there is {near[0]!r}" if near else ""))
        if found.count(name) > 1:
            raise InputError(f"two columns have the name {name!r}")
    if not names:
        raise InputError("there are no columns")
    if left_out := [name for name in declared.unique if name not in names]:
        raise InputError(f"the key {left_out[0]!r} must be among columns=")
    return table.select(names)


def _is_text(array: Any) -> bool:
    return array.type in (pa.string(), pa.large_string(), pa.string_view())


def _plain(array: Any) -> Any:
    """Without a dictionary, and with NaN as missing."""
    if pa.types.is_dictionary(array.type):
        # Arrow has no way to look up views.
        values = pa.large_string() if array.type.value_type == pa.string_view() else array.type.value_type
        array = array.cast(pa.dictionary(array.type.index_type, values)).cast(values)
    if pa.types.is_decimal(array.type) and array.type.scale <= 0:
        return array.cast(pa.int64())
    if pa.types.is_floating(array.type) or pa.types.is_decimal(array.type):
        floats = array.cast(pa.float64())
        return compute.if_else(compute.is_nan(floats), None, floats)
    return array.cast(pa.int64()) if pa.types.is_null(array.type) else array


def _texts(name: str, array: Any) -> _Texts:
    """Of text, or of whole numbers."""
    if pa.types.is_floating(array.type):
        is_inexact = compute.greater(compute.abs(array), 2.0**53)
        refuse_any(compute.or_(compute.not_equal(compute.floor(array), array), is_inexact), name, "no exact integer")
        array = array.cast(pa.int64())
    if not (_is_text(array) or pa.types.is_integer(array.type)):
        raise InputError(f"the column {name!r} is of the type {array.type}, where text or integers are needed")
    encoded = array.cast(pa.large_string()).fill_null("").combine_chunks().dictionary_encode()
    distinct = [_ids.normal_form(text) for text in encoded.dictionary.to_pylist()]
    return _Texts(distinct, encoded.indices.to_numpy(zero_copy_only=False))


def _as_written(text: str) -> str:
    return text.removesuffix(".0") if _WHOLE_FLOAT.fullmatch(text) else text


def _read_ids(name: str, array: Any) -> _Read:
    texts = _texts(name, array)
    for pattern, fault in [(_ROUNDED_ID, "an id that a spreadsheet has rounded"), (_TOTAL, "a total, and no id")]:
        is_faulty = np.array([bool(pattern.fullmatch(text)) for text in texts.distinct], bool)
        refuse_any(pa.array(texts.of_rows(is_faulty)), name, fault)
    known = texts.of_rows(np.array([text not in MISSING for text in texts.distinct], bool))
    return _Read(_types.ID, tuple(texts.of_rows(_ids.hashes(map(_as_written, texts.distinct))).T), known)


def _read_categories(name: str, array: Any, categories: Mapping[str, Category]) -> _Read:
    own = _types.category(categories.values())
    positions = own.positions()
    missing, unlisted = -1, -2

    def position(text: str) -> int:
        category = categories.get(text, categories.get(_as_written(text)))
        if category is None:
            return missing if text in MISSING else unlisted
        return positions[str(category)]

    texts = _texts(name, array)
    codes = texts.of_rows(np.array([position(text) for text in texts.distinct], np.int32))
    refuse_any(pa.array(codes == unlisted), name, "a value that is not among its categories")
    return _Read(own, (codes,), codes != missing)


def _parsed_dates(name: str, array: Any, form: str | None) -> Any:
    """Python's parser refuses the 31st of February, which Arrow's takes for a day in March."""

    def parsed(text: str) -> datetime.datetime | None:
        try:
            moment = datetime.datetime.fromisoformat(text) if form is None else datetime.datetime.strptime(text, form)
        except ValueError:
            return None
        return moment.replace(tzinfo=None)

    texts = _texts(name, array)
    moments = [parsed(text) for text in texts.distinct]
    is_unread = [moment is None and text not in MISSING for text, moment in zip(texts.distinct, moments, strict=True)]
    fault = f"no date like {form or '2024-12-31'}; give its format, as in dates={{{name!r}: '%d/%m/%Y'}}"
    refuse_any(pa.array(texts.of_rows(np.array(is_unread, bool))), name, fault)
    return pa.array(moments, pa.timestamp("us")).take(texts.positions)


def _has_dates(array: Any) -> bool:
    return pa.types.is_date(array.type) or pa.types.is_timestamp(array.type)


def _in_numpy(array: Any, zero: Any) -> np.ndarray:
    return array.fill_null(zero).to_numpy(zero_copy_only=False)


def _are_integers(floats: np.ndarray, known: np.ndarray) -> bool:
    """pandas keeps integers as floats if one is missing. And a large one is exact only as an integer."""
    is_whole = np.all((np.floor(floats) == floats) & (np.abs(floats) <= 2.0**53))
    return bool(is_whole and not (known.all() and np.all(floats.astype(np.float32) == floats)))


def _read_numbers(name: str, array: Any, known: np.ndarray) -> _Read:
    if pa.types.is_unsigned_integer(array.type):
        refuse_any(compute.greater(array, pa.scalar(2**63 - 1, pa.uint64())), name, "an integer beyond 64 bits")
    values = _in_numpy(array, 0)
    if pa.types.is_integer(array.type) or _are_integers(values, known):
        return _Read(_types.INTEGER, tuple(_integers.of(values.astype(np.int64))), known)
    dtype = jnp.result_type(float)
    is_too_large = np.isfinite(values) & (np.abs(values) > np.finfo(dtype).max)
    refuse_any(pa.array(is_too_large), name, f"a number too large for {dtype}; turn on jax_enable_x64")
    return _Read(_types.FLOAT, (values.astype(dtype),), known)


def _read(name: str, array: Any, declared: Declared) -> _Read:
    array = _plain(array)
    if name in declared.ids:
        return _read_ids(name, array)
    if name in declared.categories:
        return _read_categories(name, array, declared.categories[name])
    if name in declared.dates and not _has_dates(array):
        array = _parsed_dates(name, array, declared.dates[name])

    known = array.is_valid().to_numpy(zero_copy_only=False)
    if _has_dates(array):
        if pa.types.is_timestamp(array.type) and name not in declared.dates:
            has_time = compute.not_equal(compute.floor_temporal(array, unit="day"), array)
            refuse_any(has_time, name, "a time of day. List the column in dates= to keep only the day")
        return _Read(_types.DATE, (_in_numpy(array.cast(pa.date32()).cast(pa.int32()), 0),), known)
    if pa.types.is_boolean(array.type):
        return _Read(_types.BOOLEAN, (_in_numpy(array, False),), known)
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        return _read_numbers(name, array, known)
    raise InputError(f"the column {name!r} is of the type {array.type}. {ADVICE_ON_TEXT}")


def _refuse_repeats(key: list[Cells], rows: int) -> None:
    arrays = [np.asarray(array)[:rows] for cells in key for array in (*cells.words, cells.known)]
    order = np.lexsort(arrays)
    repeats = np.flatnonzero(np.all([array[order[1:]] == array[order[:-1]] for array in arrays], axis=0))
    if len(repeats):
        first, second = order[repeats[0] : repeats[0] + 2] + 1
        raise InputError(f"rows {first} and {second} have the same key, which should be unique")


def rows_of(table: Any, declared: Declared) -> Rows:
    """They are tidy: the rows come first, and all missing cells hold zeros."""
    table = chosen(table, declared)
    rows = table.num_rows
    capacity = declared.pad_to or max(rows, 1)
    _types.check_rows(capacity)
    if rows > capacity:
        raise InputError(f"there are more rows than pad_to, which is {capacity:,}")

    def padded(array: Any, known: np.ndarray) -> Any:
        return jnp.asarray(np.pad(np.where(known, array, np.zeros((), array.dtype)), (0, capacity - rows)))

    columns = {}
    for name, array in zip(table.column_names, table.columns, strict=True):
        own, words, known = _read(name, array, declared)
        columns[name] = Cells(own, tuple(padded(word, known) for word in words), padded(known, known))
    if declared.unique:
        _refuse_repeats([columns[name] for name in declared.unique], rows)
    return Rows(columns, jnp.asarray(np.arange(capacity) < rows), jnp.asarray(True))
