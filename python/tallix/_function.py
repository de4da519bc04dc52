"""A JAX function that runs on shares."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import json
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax

from tallix import _arrays, _constants, _native, _ref
from tallix._errors import ConfigError, InputError, in_python_terms
from tallix._progress import progress_line
from tallix._ref import Ref, StoredLeaf

_CACHED_PROGRAMS = 64


@dataclasses.dataclass(frozen=True)
class Options:
    """The keyword arguments of `jit`, which describes them."""

    public_argnums: int | Sequence[int] = ()
    static_argnums: int | Sequence[int] = ()
    static_argnames: str | Sequence[str] = ()
    donate_argnums: int | Sequence[int] = ()
    donate_argnames: str | Sequence[str] = ()
    public_constants: bool | Sequence[Any] = False
    rules: str = "strict"
    ring: int = 64
    fraction_bits: int = 18
    keep: Any = None
    recipients: Sequence[str] = ()

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> Options:
        known = [field.name for field in dataclasses.fields(cls)]
        if unknown := sorted(keywords.keys() - {*known}):
            raise ConfigError(f"jit has no option {unknown[0]}; it has protocol, parties, {', '.join(known)}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        if self.rules not in ("strict", "extended"):
            raise ConfigError(f"rules is 'strict' or 'extended', not {self.rules!r}")

    @property
    def format(self) -> tuple[int, int]:
        return self.ring, self.fraction_bits


@dataclasses.dataclass(frozen=True)
class CheckResult:
    """What `Function.check` found. It is true if there is no problem."""

    #: Each result's error, and the value that comes closest to the range.
    summary: str
    #: The first op that overflows or loses precision, and the setting that would cure it.
    problem: str | None

    def __bool__(self) -> bool:
        return self.problem is None

    def __repr__(self) -> str:
        return self.summary + (self.problem or "no op overflows or loses precision on this data")


class Explanation(dict[str, Any]):
    """The JSON of `tallix explain`, with `bytes`, `rounds`, `seconds`, `lines` and `values`. It prints as tables."""

    _text = ""

    def __repr__(self) -> str:
        return self._text


@dataclasses.dataclass(frozen=True)
class Traced:
    program: _native.Program
    secret: list[bool]
    #: A `jax.ShapeDtypeStruct` for each result.
    results: Any


def names(given: Sequence[str]) -> list[str]:
    """One name is not a list of letters."""
    return [given] if isinstance(given, str) else list(given)


def _positional_names(function: Callable[..., Any]) -> tuple[list[str], bool]:
    """A function's positional parameters, and whether it may take more."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return [], True
    named = [parameter.name for parameter in parameters if parameter.kind < parameter.VAR_POSITIONAL]
    return named, any(parameter.kind == parameter.VAR_POSITIONAL for parameter in parameters)


def _positions(argnums: int | Sequence[int], count: int, most: float) -> set[int]:
    listed = [argnums] if isinstance(argnums, int) else list(argnums)
    if not all(isinstance(position, int) and -count <= position < most for position in listed):
        raise ConfigError(f"argnums are positions of the function's arguments, and {argnums!r} is not")
    return {position + count * (position < 0) for position in listed}


def _subtrees(keep: Any, results: Any) -> tuple[Any, list[tuple[str | None, Any]]]:
    """The structure of `keep`, and each of its names with the part of the results that it covers."""
    structure: Any
    kept, structure = jax.tree.flatten(keep, is_leaf=lambda name: name is None)
    try:
        return structure, list(zip(kept, structure.flatten_up_to(results), strict=True))
    except ValueError as error:
        raise ConfigError(f"keep must be a name, or have the structure of the results: {error}") from None


class Function:
    """What `jit` returns. Call it as you would the function itself; a `Ref` may stand for any pytree."""

    #: Time, bytes and rounds of the latest call, as `tallix run --report` writes them.
    last_report: dict[str, Any] | None = None

    def __init__(self, function: Callable[..., Any], client: _native.Client, is_trial: bool, options: Options) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._client, self._is_trial, self._options = function, client, is_trial, options
        self._name = getattr(function, "__name__", "function")
        self._programs: dict[Any, Traced] = {}
        self._positional = _positional_names(function)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Moves keyword arguments to their positions, so that argnums cover them."""
        try:
            bound = inspect.signature(self._function).bind(*args, **kwargs)
        except (TypeError, ValueError):
            return args, kwargs
        return bound.args, bound.kwargs

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Traced, list[Any]]:
        """The program for these shapes, and the leaf for each of its arguments."""
        args, kwargs = self._bind(args, kwargs)
        options, (positional, takes_more) = self._options, self._positional
        static, public = (
            _positions(argnums, len(args), math.inf if takes_more else len(positional))
            for argnums in (options.static_argnums, options.public_argnums)
        )
        static |= {position for position, name in enumerate(positional) if name in names(options.static_argnames)}
        fixed = {name: kwargs[name] for name in names(options.static_argnames) if name in kwargs}
        kwargs = {name: arg for name, arg in kwargs.items() if name not in fixed}
        dynamic = {position: _ref.expand(arg) for position, arg in enumerate(args) if position not in static}
        leaves, structure = jax.tree.flatten((dynamic, _ref.expand(kwargs)))
        types = [leaf.like if isinstance(leaf, StoredLeaf) else _arrays.abstract(leaf) for leaf in leaves]
        constants = tuple((position, type(arg), arg) for position, arg in enumerate(args) if position in static)
        key = (
            structure,
            tuple((like, like.weak_type) for like in types),
            constants,
            tuple((name, type(arg), arg) for name, arg in fixed.items()),
            jax.dtypes.canonicalize_dtype(float),
        )

        if (traced := self._programs.pop(key, None)) is None:
            abstract, abstract_kwargs = jax.tree.unflatten(structure, types)
            jitted = jax.jit(
                self._function,
                static_argnums=[position for position, *_ in constants],
                static_argnames=list(fixed),
                keep_unused=True,
            )
            staged = jitted.trace(
                *(abstract.get(position, arg) for position, arg in enumerate(args)), **abstract_kwargs, **fixed
            )
            _constants.check(self._function, staged.jaxpr, options.public_constants, self._is_trial)
            lowered = staged.lower(lowering_platforms=("cpu",))
            module: Any = lowered.compiler_ir("stablehlo")
            secret = [position not in public for position, tree in abstract.items() for _ in jax.tree.leaves(tree)]
            secret += [True] * (len(leaves) - len(secret))
            text = module.operation.get_asm(enable_debug_info=True)
            results = jax.tree.map(lambda result: jax.ShapeDtypeStruct(result.shape, result.dtype), lowered.out_info)
            traced = Traced(_native.Program(text, self._name, secret, options.rules == "extended"), secret, results)
        self._programs = dict([*self._programs.items(), (key, traced)][-_CACHED_PROGRAMS:])
        return traced, leaves

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        traced, leaves = self._trace(args, kwargs)
        compile_seconds = time.perf_counter() - start
        structure, parts = _subtrees(self._options.keep, traced.results)
        keep, first = [], 0
        for name, like in parts:
            labels = [label for label, _ in _ref.labelled(like)]
            if name is not None:
                keep.append((name, list(enumerate(labels, first)), names(self._options.recipients), _ref.note(like)))
            first += len(labels)

        operands = [
            (leaf.value, leaf.label) if isinstance(leaf, StoredLeaf) else _arrays.to_tensor(leaf) for leaf in leaves
        ]
        with progress_line(self._name) as show:
            tensors, report = self._client.run(
                traced.program, operands, keep, self._options.format, compile_seconds, show
            )
        self.last_report = json.loads(report)
        received = (tensor for tensor in tensors if tensor is not None)

        def result(name: str | None, like: Any) -> Any:
            if name is not None:
                return Ref(name, like)
            return jax.tree.map(lambda like: _arrays.from_tensor(next(received), like), like)

        return jax.tree.unflatten(structure, [result(name, like) for name, like in parts])

    def check(self, *args: Any, **kwargs: Any) -> CheckResult:
        """Runs sample data here in the clear, in floats and in fixed point, as `tallix check` does."""
        traced, leaves = self._trace(args, kwargs)
        if any(isinstance(leaf, StoredLeaf) for leaf in leaves):
            raise InputError("check runs in the clear, so it takes arrays and no stored value")
        summary, problem = traced.program.check([_arrays.to_tensor(leaf) for leaf in leaves], self._options.format)
        return CheckResult(summary, problem and in_python_terms(problem))

    def explain(
        self, *args: Any, latency_ms: float = 1.0, bandwidth_mbit: float = 1000.0, **kwargs: Any
    ) -> Explanation:
        """Predicts bytes, rounds and the time on links with this round trip and rate, as `tallix explain` does.

        Nothing is sent. A `jax.ShapeDtypeStruct` will do for a secret argument.
        """
        traced, leaves = self._trace(args, kwargs)
        public = [
            None if secret else _arrays.to_tensor(leaf) for leaf, secret in zip(leaves, traced.secret, strict=True)
        ]
        link = (latency_ms, bandwidth_mbit)
        record, text = traced.program.explain(public, self._client.protocol(), self._options.format, link)
        explanation = Explanation(json.loads(record))
        explanation._text = text
        return explanation
