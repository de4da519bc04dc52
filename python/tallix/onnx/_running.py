"""Runs a graph's steps as JAX ops.

A value can be needed in two ways: as an array that is traced, or as numbers that are known while tracing, such as a
shape. The two never mix, so a weight that some shape depends on does not enter the program by that way.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np

from tallix._errors import ProgramError
from tallix.onnx._graph import Operand, Step, Use

# Layers are written as `tallix.layer[NAME]` in the program's locations, where the parser finds them.
_NO_BRACKETS = str.maketrans("[]", "()")


@dataclasses.dataclass(frozen=True)
class Needs:
    """The names of the values that some outputs depend on, in each way."""

    traced: set[str]
    known: set[str]

    @classmethod
    def of(cls, steps: list[Step], needs: Needs, constants: Iterable[str]) -> Needs:
        """What `needs` depend on. The types of `constants` are at hand."""
        typed = set(constants)
        traced = set(needs.traced)
        known = set(needs.known)
        for step in reversed(steps):
            is_traced = not traced.isdisjoint(step.outputs)
            is_known = not known.isdisjoint(step.outputs)
            if is_traced:
                traced.update(step.names(Use.VALUE))
            if is_known:
                known.update(step.names(Use.VALUE))
            if is_traced or is_known:
                known.update(step.names(Use.STATIC))
                traced.update(name for name in step.names(Use.TYPE) if name not in typed)
        return cls(traced, known)


def _as_python(array: np.ndarray) -> Any:
    """A list, or a scalar that keeps its dtype."""
    return array.tolist() if array.ndim else array[()]


def type_of(array: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(array.shape, array.dtype)


@dataclasses.dataclass(frozen=True)
class Values:
    """By name, what has been computed so far."""

    traced: dict[str, Any] = dataclasses.field(repr=False)
    known: dict[str, Any] = dataclasses.field(repr=False)
    #: Those of the constants.
    types: Mapping[str, jax.ShapeDtypeStruct]

    def _argument(self, operand: Operand, arrays: dict[str, Any]) -> Any:
        name = operand.name
        if not name:
            return None
        match operand.use:
            case Use.VALUE:
                return arrays[name]
            case Use.STATIC:
                return _as_python(np.asarray(self.known[name]))
            case Use.TYPE:
                return self.types[name] if name in self.types else type_of(self.traced[name])

    def _apply(self, step: Step, arrays: dict[str, Any]) -> None:
        """Reads the step's values from `arrays`, and puts its results there."""
        arguments = [self._argument(operand, arrays) for operand in step.operands if operand.keyword is None]
        learned = {operand.keyword: arrays[operand.name] for operand in step.operands if operand.keyword}
        try:
            results = step.function(*arguments, **step.attributes, **learned)
            results = results if isinstance(results, tuple | list) else [results]
            if any(step.outputs[len(results) :]):
                raise ProgramError(f"only {len(results)} of its outputs are supported")
        except (ProgramError, TypeError, ValueError, LookupError, ZeroDivisionError) as error:
            raise ProgramError(f"{step.op} at {step.layer!r}: {error}") from None
        arrays.update(zip(step.outputs, results, strict=False))

    def compute(self, steps: list[Step], needs: Needs) -> None:
        for step in steps:
            if not needs.known.isdisjoint(step.outputs):
                with jax.ensure_compile_time_eval():
                    self._apply(step, self.known)
            if not needs.traced.isdisjoint(step.outputs):
                with jax.named_scope(f"tallix.layer[{step.layer.translate(_NO_BRACKETS)}]"):
                    self._apply(step, self.traced)
