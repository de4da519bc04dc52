"""Clients of a real cluster, and of parties in this process."""

from __future__ import annotations

import atexit
import dataclasses
import functools
import json
import os
from collections.abc import Callable, Sequence
from typing import Any, overload

import jax

from tallix import _arrays, _native, _ref
from tallix._errors import ConfigError, InputError, RefusedError
from tallix._function import Function, Options, names
from tallix._ref import Ref, StoredLeaf

Decorator = Callable[[Callable[..., Any]], Function]


@dataclasses.dataclass(frozen=True)
class Grant:
    """An owner's leave for a client to run one program on a value."""

    id: str
    owner: str
    value: str
    client: str
    recipients: list[str]
    runs_left: int | None


@dataclasses.dataclass(frozen=True)
class _Terms:
    """To whom a grant is given, and how far it goes."""

    client: str
    recipients: list[str]
    runs: int | None


def _name(value: Ref | str) -> str:
    return value.name if isinstance(value, Ref) else value


class Client:
    """One client of a cluster, from `connect` or `embedded`. Threads may share it."""

    def __init__(self, native: _native.Client, is_trial: bool) -> None:
        self._native = native
        self._is_trial = is_trial

    @overload
    def jit(self, function: Callable[..., Any], /, **options: Any) -> Function: ...
    @overload
    def jit(self, /, **options: Any) -> Decorator: ...
    def jit(self, function: Callable[..., Any] | None = None, /, **options: Any) -> Function | Decorator:
        """Like `tallix.jit`, on this client's cluster. It refuses a function that holds arrays not marked as public."""
        if function is None:
            return lambda function: self.jit(function, **options)
        protocol, parties = self._native.protocol()
        asked_protocol = options.pop("protocol", protocol)
        asked_parties = options.pop("parties", None) or parties
        if asked_protocol != protocol or asked_parties != parties:
            raise ConfigError(f"the cluster runs {protocol}; leave out `protocol` and `parties`")
        return Function(function, self._native, self._is_trial, Options.from_keywords(options))

    def put(self, name: str, tree: Any, *, ring: int = 64, fraction_bits: int = 18, numbers: str = "fixed") -> Ref:
        """Shares a pytree once, for the parties to keep. It replaces this client's value of that name."""
        like = jax.tree.map(lambda leaf: _arrays.strong(_arrays.abstract(leaf)), tree)
        tensors = [(label, _arrays.to_tensor(leaf)) for label, leaf in _ref.labelled(tree)]
        options = Options(numbers=numbers, ring=ring, fraction_bits=fraction_bits)
        self._native.put(name, tensors, options.format, _ref.note(like))
        return Ref(name, like)

    def ref(self, name: str, like: Any = None) -> Ref:
        """A stored value that this client owns or has a grant on.

        `like` gives the structure of one that is more than dicts, lists and tuples, or that does not exist yet.
        """
        if like is None:
            return _ref.from_record(json.loads(self._native.describe(name)))
        like = jax.tree.map(lambda leaf: _arrays.strong(_arrays.abstract(leaf)), like)
        try:
            return Ref(name, like, _ref.prefix_of(json.loads(self._native.describe(name)), like))
        except RefusedError:
            return Ref(name, like)

    def get(self, value: Ref | str) -> Any:
        """Fetches a stored pytree. Every other owner of it must have named this client as a recipient."""
        ref = value if isinstance(value, Ref) else self.ref(value)
        tensors = dict(self._native.get(ref.name))
        leaves = _ref.labelled(ref.like, ref._prefix)
        if tensors.keys() != dict(leaves).keys():
            raise InputError(f"{ref.name!r} has another structure now; get it by its name")
        arrays = [_arrays.from_tensor(tensors[label], like) for label, like in leaves]
        return jax.tree.unflatten(jax.tree.structure(ref.like), arrays)

    def values(self) -> list[str]:
        """The names of the stored values that this client owns, may get, or has a grant on."""
        return self._native.names()

    def remove(self, value: Ref | str) -> None:
        """Removes a value that this client stored, and this client's grants on it."""
        self._native.remove(_name(value))

    def allow(
        self,
        value: Ref | str,
        function: Callable[..., Any],
        *,
        like: Sequence[Any],
        client: str,
        recipients: Sequence[str] | None = None,
        runs: int | None = None,
        **options: Any,
    ) -> Grant:
        """Lets `client` run `function` on `value`. A result can leak its inputs, so return no more than is needed.

        Args:
            like: The function's arguments, with the value's `Ref` in its place. Only their shapes and types count.
            recipients: Who may receive the results. By default it is `client`.
            runs: How often it may run. By default there is no limit.
            options: Those of `jit`, which the client must repeat.
        """
        if isinstance(function, Function):
            options = {**vars(function._options), **options}
            function = function._function
        private = self.jit(function, **options)
        traced, leaves = private._trace(tuple(like), {})
        bindings = [
            (position, leaf.label)
            for position, leaf in enumerate(leaves)
            if isinstance(leaf, StoredLeaf) and leaf.value == _name(value)
        ]
        if not bindings:
            raise InputError(f"`like` must hold the Ref of {_name(value)!r}, where the function takes it")
        terms = _Terms(client, names([client] if recipients is None else recipients), runs)
        return Grant(
            **json.loads(self._native.allow(_name(value), traced.program, bindings, private._options.format, terms))
        )

    def grants(self) -> list[Grant]:
        """The grants that this client has given or been given."""
        return [Grant(**json.loads(record)) for record in self._native.grants()]

    def revoke(self, grant: Grant | str) -> None:
        """Ends a grant. Jobs that are running go on."""
        self._native.revoke(grant.id if isinstance(grant, Grant) else grant)


def connect(path: str | os.PathLike[str]) -> Client:
    """The client that a TOML file describes. It dials the parties for each call, and not before."""
    return Client(_native.Client.from_file(path), is_trial=False)


@functools.cache
def _embedded(protocol: str, parties: int | None, process: int) -> Client:
    native = _native.Client.embedded((protocol, parties))
    # A forked child has no servers, and must not remove its parent's store.
    atexit.register(lambda: native.close() if os.getpid() == process else None)
    return Client(native, is_trial=True)


def embedded(protocol: str = "aby3", parties: int | None = None) -> Client:
    """The client of parties that run in this process until it ends. That is a trial, and private from nobody."""
    return _embedded(protocol, 2 if protocol == "semi2k" and parties is None else parties, os.getpid())


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Function: ...
@overload
def jit(**options: Any) -> Decorator: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Function | Decorator:
    """Like `jax.jit`, but runs on shares between the `embedded` parties. It also works as a decorator.

    Args:
        public_argnums: Arguments that all parties may see. The others are secret.
        static_argnums, static_argnames: As for `jax.jit`. They are public too.
        donate_argnums, donate_argnames: Accepted as by `jax.jit`, and of no effect.
        public_constants: The arrays that the function may hold, which all parties can read, or True for any.
        protocol: "aby3", "semi2k" or "plain".
        parties: The evaluators of semi2k, from 2 to 8.
        rules: "strict", or "extended" for secret indices, shift amounts and branch conditions.
        numbers: "fixed" for fixed point, which is fastest, or "float" for floats as JAX has them.
        ring: Of fixed point: 64 or 128 bits.
        fraction_bits: Of fixed point; 18 by default.
        keep: A name under which the parties keep the results, so that the call returns a `Ref`. A pytree of names and
            None, such as `(None, "cache")`, keeps only some.
        recipients: The other clients who may get what is kept.
        compare: Whether the first call for each shape also computes the plain answer, and gives an `AccuracyWarning` if
            the two differ. Only a trial does.
    """
    client = embedded(options.pop("protocol", "aby3"), options.pop("parties", None))
    return client.jit(**options) if function is None else client.jit(function, **options)
