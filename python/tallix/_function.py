"""A JAX function that runs on shares."""

from __future__ import annotations

import dataclasses
import functools
import json
import logging
import os
import time
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax

from tallix import _arrays, _call, _constants, _lowering, _native, _numbers, _ref
from tallix._errors import AccuracyWarning, ConfigError, InputError
from tallix._progress import progress_line
from tallix._ref import Keep, Ref, StoredLeaf

_CACHED_PROGRAMS = 64


def named_ranges(ranges: Any) -> list[tuple[str, tuple[float, float]]]:
    """The option `ranges`, checked."""
    try:
        return [
            (str(name), (float(low), float(high))) for name, (low, high) in ({} if ranges is None else ranges).items()
        ]
    except (AttributeError, TypeError, ValueError):
        raise ConfigError('ranges maps each name to two numbers, as in {"images": (0, 16)}') from None


@dataclasses.dataclass(frozen=True)
class Options:
    """The keyword arguments of `jit`, which describes them."""

    public_argnums: Sequence[int] = ()
    static_argnums: Sequence[int] = ()
    static_argnames: Sequence[str] = ()
    donate_argnums: int | Sequence[int] = ()
    donate_argnames: str | Sequence[str] = ()
    public_constants: bool | Sequence[Any] = False
    rules: str = "strict"
    allow_reveal: bool = False
    numbers: str | None = None
    ring: int = 64
    fraction_bits: int = 18
    keep: Any = None
    recipients: Sequence[str] = ()
    compare: bool = True
    ranges: Mapping[str, tuple[float, float]] | None = None

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> Options:
        known = [field.name for field in dataclasses.fields(cls)]
        if unknown := sorted(keywords.keys() - {*known}):
            raise ConfigError(f"jit has no option {unknown[0]}; it has protocol, parties, {', '.join(known)}")
        checked: dict[str, Any] = {
            "public_argnums": _call.positions("public_argnums", keywords.get("public_argnums", ())),
            "static_argnums": _call.positions("static_argnums", keywords.get("static_argnums", ())),
            "static_argnames": names(keywords.get("static_argnames", ())),
            "public_constants": _constants.marked(keywords.get("public_constants", False)),
        }
        return cls(**keywords | checked)

    def __post_init__(self) -> None:
        if self.rules not in ("strict", "extended"):
            raise ConfigError(f"rules is 'strict' or 'extended', not {self.rules!r}")
        if not isinstance(self.allow_reveal, bool):
            raise ConfigError(f"allow_reveal is True or False, not {self.allow_reveal!r}")
        if self.numbers not in ("fixed", "float", None):
            raise ConfigError(f"numbers is 'fixed' or 'float', not {self.numbers!r}")
        if self.numbers == "float" and self._describes_fixed_point:
            raise ConfigError('ring and fraction_bits describe fixed point; leave them out with numbers="float"')
        named_ranges(self.ranges)

    @property
    def _describes_fixed_point(self) -> bool:
        return (self.ring, self.fraction_bits) != (Options.ring, Options.fraction_bits)

    def format_for(self, tree: Any) -> tuple[int, int] | None:
        """Those of fixed point, or None for floats."""
        has_floats_by_default = self.numbers is None and not self._describes_fixed_point and _numbers.wants_floats(tree)
        return None if self.numbers == "float" or has_floats_by_default else (self.ring, self.fraction_bits)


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


@dataclasses.dataclass
class Traced:
    program: _native.Program
    secret: list[bool]
    #: A `jax.ShapeDtypeStruct` for each result.
    results: Any
    format: tuple[int, int] | None
    has_run: bool = False


@dataclasses.dataclass(frozen=True)
class _Settings:
    """How to run one job."""

    format: tuple[int, int] | None
    compile_seconds: float
    #: Whether a trial holds its results against the plain ones.
    compares: bool


@dataclasses.dataclass(frozen=True)
class _Keep:
    """Results to store as one value."""

    name: str
    #: The position of each, and its label.
    results: list[tuple[int, str]]
    recipients: list[str]
    note: str
    durable: bool


def text(name: Any) -> str:
    """The name of a client, a value or a plan, checked."""
    if not isinstance(name, str) or any(unicodedata.category(character) == "Cs" for character in name):
        raise ConfigError(f"a name is text, and not {name!a}")
    return name


def names(given: Sequence[str] | None) -> list[str]:
    """One name is not a list of letters."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [text(name) for name in given]
    return [] if given is None else [text(given)]


def _hashable(place: int | str, static: Any) -> Any:
    try:
        hash(static)
    except TypeError:
        raise InputError(f"the static argument {place!r} is a {type(static).__name__}, which has no hash") from None
    return static


@dataclasses.dataclass(frozen=True)
class Destinations:
    """What the option `keep` says of a function's results."""

    #: That of `keep`.
    structure: Any
    #: For each of its leaves, the name if it is one, and the part of the results that it covers.
    parts: list[tuple[str | None, Any]]
    keep: list[_Keep]

    @classmethod
    def of(cls, options: Options, results: Any) -> Destinations:
        structure: Any
        leaves, structure = jax.tree.flatten(options.keep, is_leaf=lambda name: name is None)
        try:
            subtrees = structure.flatten_up_to(results)
        except ValueError as error:
            raise ConfigError(f"keep must be a name, or have the structure of the results: {error}") from None
        parts: list[tuple[str | None, Any]] = []
        keep = []
        first = 0
        for leaf, like in zip(leaves, subtrees, strict=True):
            kept = Keep(leaf, options.recipients) if isinstance(leaf, str) else leaf
            if not isinstance(kept, Keep | None):
                raise ConfigError(f"keep holds names, tallix.Keep and None, and not a {type(leaf).__name__}")
            labels = [label for label, _ in _ref.labelled(like)]
            if kept is not None:
                if not isinstance(kept.durable, bool):
                    raise ConfigError(f"durable is True or False, and not a {type(kept.durable).__name__}")
                positions = list(enumerate(labels, first))
                keep.append(_Keep(text(kept.name), positions, names(kept.recipients), _ref.note(like), kept.durable))
            parts.append((None if kept is None else kept.name, like))
            first += len(labels)
        return cls(structure, parts, keep)


class Function:
    """What `jit` returns. Call it as you would the function itself; a `Ref` may stand for any pytree."""

    #: Time, bytes and rounds of the latest call, as `tallix run --report` writes them.
    last_report: dict[str, Any] | None = None

    def __init__(self, function: Callable[..., Any], client: _native.Client, is_trial: bool, options: Options) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._client = client
        self._is_trial = is_trial
        self._options = options
        self._name = getattr(function, "__name__", "function")
        self._programs: dict[Any, Traced] = {}
        self._parameters = _call.Parameters(
            function, options.static_argnums, options.static_argnames, options.public_argnums
        )

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Traced, list[Any]]:
        """The program for these shapes, and the leaf for each of its arguments."""
        call = self._parameters.bind(args, kwargs)
        # In the order in which JAX flattens them.
        given = [*enumerate(call.args), *sorted(call.kwargs.items())]
        static = {place: arg for place, arg in given if place in call.static}
        dynamic = {place: _ref.expand(arg) for place, arg in given if place not in call.static}
        leaves, structure = jax.tree.flatten(list(dynamic.values()))
        types = [leaf.like if isinstance(leaf, StoredLeaf) else _arrays.abstract(leaf) for leaf in leaves]
        key = (
            (*dynamic, call.moved, structure),
            tuple((like, like.weak_type) for like in types),
            tuple((place, type(arg), _hashable(place, arg)) for place, arg in static.items()),
            _lowering.configuration(),
        )
        traced = self._programs.pop(key, None)
        if traced is None:
            abstract = dict(zip(dynamic, jax.tree.unflatten(structure, types), strict=True))
            traced = self._compile(call, static, abstract)
        self._programs = dict([*self._programs.items(), (key, traced)][-_CACHED_PROGRAMS:])
        return traced, leaves

    def _compile(self, call: _call.Call, static: dict[Any, Any], abstract: dict[Any, Any]) -> Traced:
        """`static` has the values of some arguments and `abstract` the types of the others, by position or keyword."""
        jitted = jax.jit(
            call.as_made(self._function),
            static_argnums=[place for place in static if isinstance(place, int)],
            static_argnames=[place for place in static if isinstance(place, str)],
            keep_unused=True,
        )
        arguments = static | abstract
        staged = jitted.trace(
            *(arguments[position] for position in range(len(call.args))),
            **{name: arguments[name] for name in call.kwargs},
        )
        _constants.check(self._function, staged.jaxpr, self._options.public_constants, self._is_trial)
        lowered = _lowering.lower(staged)
        secret = [place not in call.public for place, tree in abstract.items() for _ in jax.tree.leaves(tree)]
        is_extended = self._options.rules == "extended"
        ranges = named_ranges(self._options.ranges)
        may_reveal = self._options.allow_reveal
        program = _native.Program(_lowering.text(lowered), self._name, secret, is_extended, may_reveal, ranges)
        results = jax.tree.map(lambda result: jax.ShapeDtypeStruct(result.shape, result.dtype), lowered.out_info)
        return Traced(program, secret, results, self._options.format_for(list(abstract.values())))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        traced, leaves = self._trace(args, kwargs)
        compile_seconds = time.perf_counter() - start
        destinations = Destinations.of(self._options, traced.results)
        if any(isinstance(leaf, StoredLeaf) and leaf.is_state for leaf in leaves):
            raise InputError("a State belongs in the `like` of a plan; here, pass an array and then the kept Ref")
        operands = [leaf if isinstance(leaf, StoredLeaf) else _arrays.to_tensor(leaf) for leaf in leaves]
        compares = self._options.compare and not traced.has_run and os.environ.get("TALLIX_NO_COMPARE") != "1"
        settings = _Settings(traced.format, compile_seconds, compares)
        with progress_line(self._name) as show:
            outcome = self._client.run(traced.program, operands, destinations.keep, settings, show)
        traced.has_run = True
        self.last_report = json.loads(outcome.report)
        if outcome.note is not None:
            logging.getLogger("tallix").warning("%s: %s", self._name, outcome.note)
        if outcome.warning is not None:
            warnings.warn(outcome.warning.rstrip(), AccuracyWarning, stacklevel=2)
        received = (tensor for tensor in outcome.results if tensor is not None)

        def result(name: str | None, like: Any) -> Any:
            if name is not None:
                return Ref(name, like)
            return jax.tree.map(lambda like: _arrays.from_tensor(next(received), like), like)

        return jax.tree.unflatten(destinations.structure, [result(name, like) for name, like in destinations.parts])

    def check(self, *args: Any, **kwargs: Any) -> CheckResult:
        """Runs sample data here in the clear, in floats and in fixed point, as `tallix check` does."""
        traced, leaves = self._trace(args, kwargs)
        if any(isinstance(leaf, StoredLeaf) for leaf in leaves):
            raise InputError("check runs in the clear, so it takes arrays and no stored value")
        # A tensor takes eight bytes an element, so each is made when it is needed. An unfit one is refused here.
        for leaf in leaves:
            _arrays.to_tensor(leaf)
        summary, problem = traced.program.check(lambda position: _arrays.to_tensor(leaves[position]), traced.format)
        return CheckResult(summary, problem and f"error: {problem}")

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
        protocol = self._client.protocol()
        record, text = traced.program.explain(public, protocol, traced.format, latency_ms, bandwidth_mbit)
        explanation = Explanation(json.loads(record))
        explanation._text = text
        return explanation
