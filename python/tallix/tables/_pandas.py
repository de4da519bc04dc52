"""From a table to a pandas frame."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from tallix._errors import InputError
from tallix.tables import _extra, _ids, _integers
from tallix.tables._cells import Cells
from tallix.tables._rows import Rows
from tallix.tables._types import Kind

pandas = _extra.library("pandas")

# A `float64` holds every integer up to this.
_LARGEST_EXACT = 2**53


def _hexadecimal(words: np.ndarray) -> list[str]:
    return [row.tobytes().hex() for row in words.astype(">i4")]


def _ids_of(cells: Cells, texts: list[str]) -> np.ndarray:
    by_hash = dict(zip(_hexadecimal(_ids.hashes(texts)), texts, strict=True))
    shown = [by_hash.get(digest, digest) for digest in _hexadecimal(np.stack(cells.words, axis=1))]
    return np.where(cells.known, np.array(shown, object), np.array(None))


def _integers_of(cells: Cells) -> Any:
    """With missing cells they are floats, as pandas has them, unless that would round one."""
    values = _integers.to_numpy(cells.long())
    if cells.known.all():
        return values
    if np.all((values >= -_LARGEST_EXACT) & (values <= _LARGEST_EXACT)):
        return np.where(cells.known, values, np.nan)
    return pandas.arrays.IntegerArray(values, ~cells.known)


def _values(cells: Cells, ids: list[str]) -> Any:
    word = np.asarray(cells.words[0])
    match cells.type.kind:
        case Kind.ID:
            return _ids_of(cells, ids)
        case Kind.INTEGER:
            return _integers_of(cells)
        case Kind.CATEGORY:
            return pandas.Categorical.from_codes(np.where(cells.known, word, -1), cells.type.categories)
        case Kind.DATE:
            return np.where(cells.known, word.astype("datetime64[D]"), np.datetime64("NaT", "s"))
        case Kind.BOOLEAN:
            return word if cells.known.all() else pandas.arrays.BooleanArray(word, ~cells.known)
    return np.where(cells.known, word, np.nan)


def to_frame(rows: Rows, ids: Iterable[Any]) -> Any:
    if not isinstance(rows.present, jax.Array | np.ndarray) or isinstance(rows.present, jax.core.Tracer):
        raise InputError("to_pandas needs the cells, so call it on what the function returns, and not inside it")
    if not rows.is_valid:
        raise InputError(
            "a join met a key that is not unique on the right, so this table has no rows. Missing keys count as equal. "
            "Use drop_duplicates, group_by or filter on the right table first"
        )
    present = np.asarray(rows.present)
    texts = [str(each) for each in ids]
    columns = {}
    for name, cells in rows.columns.items():
        columns[name] = _values(jax.tree.map(lambda array: np.asarray(array)[present], cells), texts)
    return pandas.DataFrame(columns)
