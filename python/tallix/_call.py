"""Which arguments of a call are static or public. A wrong guess would publish a secret, so a doubt is an error."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import Parameter
from typing import Any

from tallix._errors import ConfigError

# Stands for the parameters of a function that does not tell its own.
_ANYTHING = inspect.Signature([Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)])


def positions(option: str, given: Any) -> tuple[int, ...]:
    """One position or several. Booleans are refused, since the mask [True, False] would read as positions 1 and 0."""
    is_list = isinstance(given, Iterable) and not isinstance(given, Mapping)
    listed = tuple(given) if is_list else (given,)
    if any(isinstance(item, bool) or not isinstance(item, numbers.Integral) for item in listed):
        raise ConfigError(f"{option} takes positions of the function's arguments, such as 1 or (0, 2)")
    return tuple(map(int, listed))


@dataclasses.dataclass(frozen=True)
class Call:
    """A call's arguments in the order of the parameters, so that `f(x, y)` and `f(x, y=y)` give one program."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    #: The names of the last of `args`, which the caller gave as keywords.
    moved: tuple[str, ...]
    #: The positions and the keywords of the arguments that are static, and of those that are public.
    static: frozenset[int | str]
    public: frozenset[int | str]

    def as_made(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Takes `args` and `kwargs`, and calls `function` as its caller did. `vmap`, for one, tells the two apart."""
        given = len(self.args) - len(self.moved)

        @functools.wraps(function, updated=())
        def call(*args: Any, **kwargs: Any) -> Any:
            return function(*args[:given], **dict(zip(self.moved, args[given:], strict=True)), **kwargs)

        return call


def _positional_names(signature: inspect.Signature) -> list[str]:
    kinds = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    return [name for name, parameter in signature.parameters.items() if parameter.kind in kinds]


def _moves_parameters(wrapper: Callable[..., Any]) -> bool:
    """Whether a decorator's own parameters show that the function it wraps gets them at other positions."""
    try:
        own = _positional_names(inspect.signature(wrapper, follow_wrapped=False))
    except (TypeError, ValueError):
        return False
    return own != _positional_names(inspect.signature(wrapper))[: len(own)]


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return _ANYTHING
    stopped_at = inspect.unwrap(function, stop=_moves_parameters)
    return _ANYTHING if hasattr(stopped_at, "__wrapped__") else signature


class Parameters:
    """A function's parameters, and the options that pick among them."""

    def __init__(
        self,
        function: Callable[..., Any],
        static_argnums: Sequence[int],
        static_argnames: Sequence[str],
        public_argnums: Sequence[int],
    ) -> None:
        self._signature = _signature(function)
        self._positional = _positional_names(self._signature)
        self._static_argnums = static_argnums
        self._public_argnums = public_argnums
        self._static_argnames = frozenset(static_argnames)

        known = self._positional + self._names(Parameter.KEYWORD_ONLY)
        unknown = sorted(self._static_argnames - {*known})
        if unknown and not self._names(Parameter.VAR_KEYWORD):
            raise ConfigError(f"static_argnames has {unknown[0]!r}, but the function takes {', '.join(known)}")

    def _names(self, *kinds: Any) -> list[str]:
        return [name for name, parameter in self._signature.parameters.items() if parameter.kind in kinds]

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError:
            # A decorator has changed the parameters, so their names do not tell positions. Or the call is wrong.
            ordered = args
            keywords = kwargs
            names = []
        else:
            ordered = bound.args
            keywords = bound.kwargs
            names = self._positional

        def picked(option: str, argnums: Sequence[int]) -> frozenset[int | str]:
            chosen = {self._from_start(option, argnum, len(ordered), keywords) for argnum in argnums}
            # An argument that follows a skipped default stays a keyword.
            by_keyword = {names[position] for position in chosen if len(ordered) <= position < len(names)}
            return frozenset({*chosen, *by_keyword})

        named = {position for position, name in enumerate(self._positional) if name in self._static_argnames}
        return Call(
            args=ordered,
            kwargs=keywords,
            moved=tuple(names[len(args) : len(ordered)]),
            static=picked("static_argnums", self._static_argnums) | named | self._static_argnames,
            public=picked("public_argnums", self._public_argnums),
        )

    def dynamic(self, args: tuple[Any, ...]) -> dict[str, Any]:
        """By their parameters' names, the arguments that are not static."""
        call = self.bind(args, {})
        names = [*self._positional, *(f"arg{position}" for position in range(len(self._positional), len(args)))]
        return {names[position]: arg for position, arg in enumerate(call.args) if position not in call.static}

    def _from_start(self, option: str, argnum: int, given: int, keywords: dict[str, Any]) -> int:
        """The position that `argnum` means in a call with `given` positional arguments."""
        is_past_the_end = argnum >= len(self._positional) and not self._names(Parameter.VAR_POSITIONAL)
        if is_past_the_end or argnum < -given:
            raise ConfigError(f"{option} has {argnum}, which is not the position of an argument")
        if argnum >= 0:
            return argnum
        if not self._has_one_end(given, given + argnum, keywords):
            raise ConfigError(
                f"{option}={argnum} is ambiguous, since the function may take more arguments than this call gives by "
                "position; count from the first argument, which is 0"
            )
        return given + argnum

    def _has_one_end(self, given: int, position: int, keywords: dict[str, Any]) -> bool:
        """Whether counting back from the call's last argument and from the function's both lead to `position`."""
        later_names = {*self._names(Parameter.KEYWORD_ONLY), *keywords} - self._static_argnames
        if later_names:
            return False
        if self._names(Parameter.VAR_POSITIONAL):
            # `*args` alone, or with `**kwargs`, is how a decorator hides another function's defaults.
            may_be_decorator = not self._positional or self._names(Parameter.VAR_KEYWORD)
            return position >= len(self._positional) and not may_be_decorator
        return given == len(self._positional)
