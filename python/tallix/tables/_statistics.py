"""The statistics of one column in each group. As in pandas, they skip missing cells.

A group's statistic depends on no other group's rows, not even in its rounding. So suppressing it afterwards leaves no
trace.
"""

from __future__ import annotations

import dataclasses
from functools import cached_property

import jax
import jax.numpy as jnp

from tallix._errors import InputError
from tallix.tables import _cells, _integers, _ordering, _types
from tallix.tables._cells import Cells
from tallix.tables._groups import Groups
from tallix.tables._types import Kind


@dataclasses.dataclass(repr=False, eq=False)
class Statistics:
    """Each is worked out once, however many results need it."""

    name: str
    groups: Groups
    #: Of the cells that are not missing, in each group.
    counts: jax.Array

    @property
    def _cells(self) -> Cells:
        return self.groups.rows.cells(self.name)

    @property
    def _numbers(self) -> Cells:
        if self._cells.type.kind not in _types.NUMBERS:
            raise InputError(f"{self.name!r} is of the type {self._cells.type}, and that statistic needs numbers")
        return self._cells

    @cached_property
    def _known(self) -> Groups:
        return self.groups.only_where(self._cells.known)

    def _floats(self, values: jax.Array, fewest_cells: int) -> Cells:
        return _cells.of_array(values).only_where(self.counts >= fewest_cells)

    @cached_property
    def count(self) -> Cells:
        return _cells.of_array(self.counts)

    @cached_property
    def sum(self) -> Cells:
        if self._numbers.type.kind == Kind.FLOAT:
            return _cells.of_array(self._known.sums(self._numbers.words[0]))
        sums = _integers.sums(self._numbers.long(), self._known.sums)
        return _cells.of_long(sums, jnp.ones(self.groups.count, bool))

    @cached_property
    def mean(self) -> Cells:
        return self._floats(self.sum.floats() / jnp.maximum(self.counts, 1), fewest_cells=1)

    @cached_property
    def var(self) -> Cells:
        # The mean is taken off first. A difference of two sums of squares would cancel.
        deviations = self._numbers.floats() - self.groups.at_rows(self.mean.words[0])
        squares = self._known.sums(deviations * deviations)
        return self._floats(squares / jnp.maximum(self.counts - 1, 1), fewest_cells=2)

    @cached_property
    def std(self) -> Cells:
        return Cells(_types.FLOAT, (jnp.sqrt(self.var.words[0]),), self.var.known)

    @cached_property
    def min(self) -> Cells:
        return self._extreme(is_largest=False)

    @cached_property
    def max(self) -> Cells:
        return self._extreme(is_largest=True)

    def _extreme(self, is_largest: bool) -> Cells:
        """Word by word, among the rows that are level with the best so far."""
        cells = self._cells
        if cells.type.kind in (Kind.ID, Kind.CATEGORY):
            raise InputError(f"{self.name!r} is of the type {cells.type}, which has no least and no largest")
        best_of = jax.ops.segment_max if is_largest else jax.ops.segment_min
        contenders = self._known
        words = []
        for word in cells.words:
            best = best_of(word, contenders.numbers, contenders.count)
            words.append(best)
            contenders = contenders.only_where(word == contenders.at_rows(best))
        return Cells(cells.type, tuple(words), self.counts > 0)

    @cached_property
    def _ascending(self) -> Cells:
        """The known cells of one group after another."""
        return _ordering.sorted_by([self._known.numbers, *self._numbers.words], self._numbers)

    def quantile(self, fraction: float) -> Cells:
        """It is linear between the two nearest cells."""
        last = jnp.maximum(self.counts - 1, 0)
        rank = fraction * last.astype(float)
        lower = jnp.clip(rank.astype(jnp.int32), 0, last)
        first = jnp.cumsum(self.counts) - self.counts
        places = first + jnp.stack([lower, jnp.minimum(lower + 1, last)])
        nearest = jax.tree.map(lambda array: jnp.take(array, places, mode="clip"), self._ascending)
        below, above = nearest.floats()
        weight = rank - lower
        return self._floats(jnp.where(weight == 0, below, below + weight * (above - below)), fewest_cells=1)
