"""The table of ONNX ops.

An op is a function. Its positional parameters are the node's inputs, and its keyword parameters are the attributes,
under ONNX's names. Where a later opset made an attribute an input, the one parameter serves both.
"""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from tallix.onnx._graph import Use

Function = TypeVar("Function", bound=Callable[..., Any])

ML_DOMAIN = "ai.onnx.ml"


@dataclasses.dataclass(frozen=True)
class Context:
    """What an op can learn of its node, through a parameter called `context`."""

    opset: int
    output_count: int
    is_from_pytorch: bool
    #: The option of `load`.
    most_leaves: int | None


@dataclasses.dataclass(frozen=True)
class Parted:
    """A node's attributes as the keywords of its op: those that stay secret, and those that all parties may see."""

    weights: dict[str, np.ndarray] = dataclasses.field(repr=False)
    public: dict[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Op:
    name: str
    function: Callable[..., Any]
    domain: str = ""
    #: The inputs that must be known while tracing, and those of which it reads only the type.
    static: Sequence[str] = ()
    typed: Sequence[str] = ()
    #: The values that it takes, for each attribute of which it does not take all.
    choices: Mapping[str, Sequence[Any]] = dataclasses.field(default_factory=dict)
    #: For an op whose attributes were learned: a function of the attributes, whose result `function` gets.
    part: Callable[..., Parted] | None = None
    #: The attributes that `part` takes as `**keywords`.
    further_attributes: Sequence[str] = ()
    is_view: bool = False
    #: For the table in the manual.
    note: str = ""

    def attribute_names(self) -> set[str]:
        """The names of its inputs count too, since older opsets have some of those as attributes."""
        return {*inspect.signature(self.part or self.function).parameters, *self.further_attributes}

    def use_of(self, position: int) -> Use:
        parameters = list(inspect.signature(self.function).parameters)
        name = parameters[position] if position < len(parameters) else None
        if name in self.static:
            return Use.STATIC
        return Use.TYPE if name in self.typed else Use.VALUE


OPS: dict[tuple[str, str], Op] = {}


def op(name: str, **settings: Any) -> Callable[[Function], Function]:
    """Enters a function in the table. The settings are the fields of `Op`."""

    def enter(function: Function) -> Function:
        entry = Op(name, function, **settings)
        OPS[entry.domain, name] = entry
        return function

    return enter
