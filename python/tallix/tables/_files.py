"""From a file to an Arrow table. Arrow splits the cells and converts them. What it could misread is refused here.

Arrow's own messages quote cells, so none is passed on.
"""

from __future__ import annotations

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

from tallix._errors import ConfigError, InputError
from tallix.tables import _arrow, _extra, _ids
from tallix.tables._reading import Declared

pa = _extra.library("pyarrow")
compute = _extra.library("pyarrow.compute")
csv = _extra.library("pyarrow.csv")
parquet = _extra.library("pyarrow.parquet")

_PARQUET_START = b"PAR1"
_DELIMITERS = ",;\t|"
_WHOLE_NUMBER = r"^[-+]?\d+$"
# Where semicolons separate cells, 1.234 is as often above a thousand as below two.
_THOUSANDS_OR_WHOLE = r"^[-+]?([1-9]\d{0,2}\.\d{3}|\d{1,3})$"


@dataclasses.dataclass(frozen=True)
class Dialect:
    """The options of `read` for a CSV file."""

    delimiter: str | None
    decimal: str | None
    encoding: str
    skip_rows: int

    def __post_init__(self) -> None:
        if self.delimiter is not None and not (isinstance(self.delimiter, str) and len(self.delimiter.encode()) == 1):
            raise ConfigError("delimiter is one character")
        if self.decimal not in (None, ".", ","):
            raise ConfigError('decimal is "." or ","')
        if not isinstance(self.skip_rows, int) or self.skip_rows < 0:
            raise ConfigError("skip_rows is a number of lines")


def read(path: Path, declared: Declared, dialect: Dialect) -> Any:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from None
    if not content.startswith(_PARQUET_START):
        return _read_csv(_in_utf8(content, dialect.encoding), declared, dialect)
    try:
        return parquet.read_table(pa.BufferReader(content))
    except (pa.ArrowException, OSError):
        raise InputError("it is a damaged Parquet file") from None


def _in_utf8(content: bytes, encoding: str) -> bytes:
    try:
        text = content.decode(encoding)
    except LookupError:
        raise ConfigError(f"Python knows no encoding {encoding!r}") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f'it is neither Parquet nor text in {encoding}; save it as CSV in UTF-8, or pass encoding="…"')
    return text.encode()


def _options(dialect: Dialect, delimiter: str, on_uneven_row: Any) -> dict[str, Any]:
    return {
        "read_options": csv.ReadOptions(autogenerate_column_names=True, skip_rows=dialect.skip_rows, use_threads=False),
        "parse_options": csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_uneven_row
        ),
    }


def _width(content: bytes, dialect: Dialect, delimiter: str) -> int:
    """The cells of the header."""
    with contextlib.suppress(pa.ArrowInvalid):
        return len(csv.open_csv(pa.BufferReader(content), **_options(dialect, delimiter, lambda _: "skip")).schema)
    return 0


def _delimiter(content: bytes, dialect: Dialect) -> str:
    widths = {delimiter: _width(content, dialect, delimiter) for delimiter in _DELIMITERS}
    widest = [delimiter for delimiter, width in widths.items() if width == max(widths.values())]
    if len(widest) > 1 and widths[widest[0]] > 1:
        raise InputError(f"its header has as many {widest[0]!r} as {widest[1]!r}; pass delimiter=")
    return widest[0]


def _texts(content: bytes, dialect: Dialect, delimiter: str) -> list[Any]:
    """Each column as text, with its header. Rows in which all cells are empty are left out."""
    uneven = []

    def on_uneven_row(row: Any) -> str:
        if row.text.strip(delimiter + " \t"):
            uneven.append(row)
        return "error" if uneven else "skip"

    as_text = csv.ConvertOptions(
        column_types={f"f{place}": pa.string() for place in range(_width(content, dialect, delimiter))}
    )
    options = _options(dialect, delimiter, on_uneven_row)
    try:
        table = csv.read_csv(pa.BufferReader(content), convert_options=as_text, **options)
    except pa.ArrowInvalid:
        if not uneven:
            raise InputError("it is empty, or has a quotation mark that is never closed") from None
        row = uneven[0]
        raise InputError(
            f"line {row.number} has {row.actual_columns} cells, and the header {row.expected_columns}. "
            "If the header is not the first line, pass skip_rows="
        ) from None
    columns = [compute.utf8_trim_whitespace(column) for column in table.columns]
    is_filled = compute.not_equal(compute.binary_join_element_wise(*columns, ""), "")
    if not compute.any(is_filled).as_py():
        raise InputError("it is empty")
    return [column.filter(is_filled) for column in columns]


def _read_csv(content: bytes, declared: Declared, dialect: Dialect) -> Any:
    # Arrow finds no columns in a lone line that does not end.
    content += b"\n"
    delimiter = dialect.delimiter or _delimiter(content, dialect)
    names = []
    columns = []
    for place, column in enumerate(_texts(content, dialect, delimiter)):
        name = _ids.normal_form(column[0].as_py())
        # pandas and R write their rows' numbers in a first column without a name.
        is_lost = not name and place > 0 and compute.any(compute.not_equal(column, "")).as_py()
        if is_lost and declared.columns is None:
            raise InputError(f"column {place + 1} has no name. If the header is not the first line, pass skip_rows=")
        if name:
            names.append(name)
            columns.append(column[1:])

    table = _arrow.chosen(pa.table(columns, names=names), declared)
    is_declared = {*declared.ids, *declared.categories, *declared.dates}.__contains__
    typed = {}
    for name, texts in zip(table.column_names, table.columns, strict=True):
        _refuse_line_breaks(name, texts)
        typed[name] = texts if is_declared(name) else _typed(name, texts, dialect.decimal, delimiter)
    return pa.table(typed)


def _refuse_line_breaks(name: str, texts: Any) -> None:
    has_break = compute.match_substring_regex(texts, "[\r\n]")
    _arrow.refuse_any(has_break, name, "a line break, as if a quotation mark were not closed")


def _all_match(texts: Any, pattern: str) -> bool:
    return compute.all(compute.match_substring_regex(texts, pattern), min_count=0).as_py()


def _typed(name: str, texts: Any, decimal: str | None, delimiter: str) -> Any:
    """As integers, floats, booleans or dates."""
    texts = compute.if_else(compute.is_in(texts, pa.array(_arrow.MISSING)), None, texts)
    if _all_match(texts, _WHOLE_NUMBER):
        with contextlib.suppress(pa.ArrowInvalid):
            return compute.utf8_ltrim(texts, "+").cast(pa.int64())
        raise InputError(
            f"the column {name!r} has an integer beyond 64 bits; if it identifies somebody, list it in ids="
        )
    if decimal is None and delimiter != "," and _all_match(texts, _THOUSANDS_OR_WHOLE):
        raise InputError(f'in the column {name!r}, a point may mark decimals or thousands; pass decimal="." or ","')

    numbers = texts
    if decimal == ",":
        _arrow.refuse_any(
            compute.match_substring(texts, "."), name, "a point; save numbers without marks for thousands"
        )
        numbers = compute.replace_substring(texts, ",", ".")
    for cells, wanted in [
        (numbers, pa.float64()),
        (texts, pa.bool_()),
        (texts, pa.date32()),
        (texts, pa.timestamp("us")),
    ]:
        with contextlib.suppress(pa.ArrowInvalid):
            return cells.cast(wanted)
    is_no_number = compute.invert(compute.match_substring_regex(numbers, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"))
    _arrow.refuse_any(is_no_number, name, f'text. {_arrow.ADVICE_ON_TEXT}. Numbers like 1,5 need decimal=","')
    raise InputError(f"the column {name!r} holds no numbers that can be read")
