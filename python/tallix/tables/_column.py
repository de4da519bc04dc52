"""A column of a table, with the operators of a pandas Series."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tallix._errors import ConfigError, InputError
from tallix.tables import _cells, _ids, _operators, _rows, _types
from tallix.tables._cells import Cells
from tallix.tables._types import Kind, Type


def aligned(value: Any, present: jax.Array, layout: object, beside: Type | None = None) -> Cells:
    """A column, a scalar or an array, as a cell for each of these rows."""
    if isinstance(value, Column):
        if value._layout is not layout:
            raise InputError("that column is of a table whose rows are in other places; take it from this table")
        return value._cells
    if np.ndim(value) == 0:
        return _cells.of_scalar(value, beside).stretched(len(present))
    if not isinstance(value, jax.Array | np.ndarray) or value.shape != present.shape:
        raise InputError(f"a column is a Column, a scalar, or an array of the table's capacity, {len(present):,}")
    return _rows.back_in_place(present, _cells.of_array(value))


def _binary(apply: Callable[[Cells, Cells], Cells], is_swapped: bool = False) -> Callable[[Column, Any], Column]:
    def method(self: Column, other: Any) -> Column:
        operands = [self._cells, self._beside(other)]
        return self._with(apply(*(reversed(operands) if is_swapped else operands)))

    return method


class Column:
    """What `table[name]` gives. Its operators take columns of the same table, scalars and arrays."""

    # NumPy's and JAX's operators then leave the work to those here.
    __array_ufunc__ = None
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, cells: Cells, present: jax.Array, layout: object) -> None:
        self._cells = cells.only_where(present)
        self._present = present
        self._layout = layout

    def __repr__(self) -> str:
        return f"Column({self._cells.type}, capacity={len(self._present)})"

    def __bool__(self) -> bool:
        raise InputError("a column is neither true nor false; use &, | and ~, with brackets around each comparison")

    def _with(self, cells: Cells) -> Column:
        return Column(cells, self._present, self._layout)

    def _beside(self, other: Any) -> Cells:
        return aligned(other, self._present, self._layout, self._cells.type)

    __add__ = _binary(_operators.add)
    __radd__ = _binary(_operators.add, is_swapped=True)
    __sub__ = _binary(_operators.subtract)
    __rsub__ = _binary(_operators.subtract, is_swapped=True)
    __mul__ = _binary(_operators.multiply)
    __rmul__ = _binary(_operators.multiply, is_swapped=True)
    __truediv__ = _binary(_operators.divide)
    __rtruediv__ = _binary(_operators.divide, is_swapped=True)
    __rpow__ = _binary(_operators.power, is_swapped=True)
    __lt__ = _binary(_operators.less)
    __gt__ = _binary(_operators.less, is_swapped=True)
    __le__ = _binary(_operators.at_most)
    __ge__ = _binary(_operators.at_most, is_swapped=True)
    __and__ = __rand__ = _binary(_operators.both)
    __or__ = __ror__ = _binary(_operators.either)

    def __eq__(self, other: Any) -> Column:  # type: ignore[override]
        """A category that the column does not list is refused, since it is most often a slip."""
        own = self._cells.type
        is_name = own.kind == Kind.CATEGORY and isinstance(other, str | int)
        if is_name and _ids.normal_form(str(other)) not in own.positions():
            raise InputError(f"the column has no category {other!r}")
        return self._with(_operators.equal(self._cells, self._beside(other)))

    def __ne__(self, other: Any) -> Column:  # type: ignore[override]
        return ~(self == other)

    def __pow__(self, exponent: Any) -> Column:
        if isinstance(exponent, int):
            return self.map(lambda floats: floats**exponent)
        return self._with(_operators.power(self._cells, self._beside(exponent)))

    def __floordiv__(self, divisor: float) -> Column:
        return self._with(_operators.floor_divide(self._cells, divisor))

    def __mod__(self, divisor: float) -> Column:
        if self._cells.type.kind == Kind.FLOAT:
            return self.map(lambda floats: floats % divisor)
        return self - self // divisor * divisor

    def __neg__(self) -> Column:
        return self.map(operator.neg) if self._cells.type.kind == Kind.FLOAT else 0 - self

    def __abs__(self) -> Column:
        return self.where(self >= 0, -self)

    def __invert__(self) -> Column:
        return self._with(_operators.invert(self._cells))

    def notna(self) -> Column:
        """Whether each cell has a value."""
        return self._with(_cells.of_array(self._cells.known))

    def isna(self) -> Column:
        """Whether each cell is missing."""
        return ~self.notna()

    def isin(self, values: Iterable[Any]) -> Column:
        """Whether each cell is one of these. They become part of the program, which every party reads."""
        if isinstance(values, str):
            raise ConfigError("isin takes a list")
        nowhere = self._with(aligned(False, self._present, self._layout))
        return functools.reduce(operator.or_, (self == value for value in values), nowhere)

    def where(self, condition: Any, other: Any = None) -> Column:
        """Its cells where `condition` holds, and elsewhere those of `other`, or missing ones."""
        holds = _operators.is_true(aligned(condition, self._present, self._layout))
        if other is None:
            return self._with(self._cells.only_where(holds))
        return self._with(_operators.choose(holds, self._cells, self._beside(other)))

    def fillna(self, value: Any) -> Column:
        """With `value` in the missing cells."""
        return self.where(self.notna(), value)

    def clip(self, lower: Any = None, upper: Any = None) -> Column:
        """With the cells beyond a bound moved to it."""
        raised = self if lower is None else self.where(~(self < lower), lower)
        return raised if upper is None else raised.where(~(raised > upper), upper)

    def map(self, function: Callable[[jax.Array], jax.Array]) -> Column:
        """Applies a JAX function of one float, such as `jnp.log`, to each cell. A NaN becomes a missing cell."""
        return self._with(_operators.in_floats(jax.vmap(function), self._cells))

    def astype(self, kind: type) -> Column:
        """As `float`, or as `int` from booleans."""
        if kind is not float and (kind is not int or self._cells.type.kind not in (Kind.BOOLEAN, Kind.INTEGER)):
            raise ConfigError("astype makes floats of numbers, and integers of booleans")
        return self._with(self._cells.converted(_types.FLOAT if kind is float else _types.INTEGER))

    def to_array(self, missing: float = math.nan) -> jax.Array:
        """Floats: one for each row, and then `missing` up to the capacity. A missing cell gives `missing` too."""
        [cells] = _rows.to_front(self._present, [self._cells])
        return jnp.where(cells.known, cells.floats(), missing)
