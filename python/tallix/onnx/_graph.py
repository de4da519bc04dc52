"""A model as a list of steps, with no protobuf left in it."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable
from typing import Any

import numpy as np


class Use(enum.Enum):
    """What a step needs of an operand."""

    #: Its elements, which may be secret.
    VALUE = enum.auto()
    #: Its elements as Python numbers, while the function is traced: a shape, an axis or the like.
    STATIC = enum.auto()
    #: Only its shape and its dtype.
    TYPE = enum.auto()


@dataclasses.dataclass(frozen=True)
class Operand:
    #: It is empty for an optional input that the node leaves out.
    name: str
    use: Use = Use.VALUE
    #: The parameter that takes it, unless it goes by position.
    keyword: str | None = None


@dataclasses.dataclass(frozen=True)
class Step:
    op: str
    #: What messages and costs call it.
    layer: str
    #: The op's function, and the public attributes that it is called with.
    function: Callable[..., Any]
    operands: tuple[Operand, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)
    #: Whether it only moves elements, which costs nothing on secrets.
    is_view: bool = False

    def names(self, *uses: Use) -> list[str]:
        return [operand.name for operand in self.operands if operand.name and operand.use in uses]


@dataclasses.dataclass(frozen=True)
class Input:
    name: str
    dtype: np.dtype
    #: None for an axis of any length, or for any shape.
    shape: tuple[int | None, ...] | None


@dataclasses.dataclass(frozen=True)
class Graph:
    inputs: list[Input]
    outputs: list[str]
    #: Each comes after those that it reads.
    steps: list[Step]
    #: The constants that may have been learned. They stay secret.
    weights: dict[str, np.ndarray] = dataclasses.field(repr=False)
    #: The constants that the model's code spells out. Those that a step computes with become part of the program.
    literals: dict[str, np.ndarray] = dataclasses.field(repr=False)
    #: Whether it is a classical model, whose features are in their own units and may be missing.
    takes_raw_features: bool
