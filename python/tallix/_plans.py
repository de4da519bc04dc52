"""Plans, their reviews, and the audit trail."""

from __future__ import annotations

import dataclasses
import html
import json
from collections.abc import Iterable
from typing import Any

from tallix import _arrays, _native, _outlines, _ref
from tallix._errors import ConfigError, InputError
from tallix._function import Destinations, Function, _Keep
from tallix._progress import progress_line
from tallix._ref import Ref, StoredLeaf
from tallix.tables import Table


@dataclasses.dataclass(frozen=True)
class _Draft:
    """A plan to propose, but for its program."""

    name: str
    #: None for one that the runner chooses.
    arguments: list[StoredLeaf | None]
    keep: list[_Keep]
    format: tuple[int, int] | None
    runners: list[str]
    note: str


@dataclasses.dataclass(frozen=True)
class _Consent:
    plan: str
    digest: str
    runs: int | None
    #: In seconds since 1970.
    expires: float | None
    accept_overflow: bool


def draft(name: str, function: Function, like: tuple[Any, ...], runners: list[str]) -> tuple[_native.Program, _Draft]:
    traced, leaves = function._trace(like, {})
    destinations = Destinations.of(function._options, traced.results)
    if function._options.recipients and not destinations.keep:
        raise ConfigError("recipients are for results that `keep` names; the others go to the runner")
    arguments = [leaf if isinstance(leaf, StoredLeaf) else None for leaf in leaves]
    states = {leaf.value for leaf in arguments if leaf is not None and leaf.is_state}
    # The option `recipients` is for the other names in `keep`.
    keep = [
        dataclasses.replace(kept, recipients=[]) if kept.name in states and function._options.recipients else kept
        for kept in destinations.keep
    ]
    note = {
        "choices": _outlines.of_choices(function._parameters.dynamic(like)),
        "results": _outlines.of_results(destinations),
    }
    if columns := _outlines.columns_of_results(destinations):
        note["result_columns"] = columns
    return traced.program, _Draft(name, arguments, keep, traced.format, runners, json.dumps(note))


@dataclasses.dataclass(frozen=True, repr=False)
class Review:
    """What a plan would do with this client's data. Print it; a notebook shows it as tables."""

    #: Its name.
    plan: str
    #: What an approval is for.
    digest: str
    warnings: list[str]
    #: Whether the ranges fail to prove that nothing overflows. Approving then needs `accept_overflow`.
    may_overflow: bool
    _sections: list[dict[str, Any]]
    _text: str

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Iterable[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        parts = [tagged("h3", [f"Plan {self.plan}"]), tagged("p", [f"Digest {self.digest}"])]
        for section in self._sections:
            rows = [tagged("th", section["headings"]), *(tagged("td", row) for row in section["rows"])]
            parts += [tagged("h4", [section["title"]]), "<table>", *(f"<tr>{row}</tr>" for row in rows), "</table>"]
        parts += [f"<p><b>Warning:</b> {html.escape(warning)}</p>" for warning in self.warnings]
        # These classes keep a notebook from reading the proposer's text as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


@dataclasses.dataclass(frozen=True)
class Audit:
    """The parties' decisions on this client's requests and values, as `tallix audit --json` prints them."""

    #: Each has a `time`, `client`, `action`, `subject`, `refusal` and `parties`. The oldest is first.
    decisions: list[dict[str, Any]]
    #: Empty if the parties' accounts agree.
    differences: list[str]
    #: The parties that no longer hold the start of their logs.
    shortened: list[str]


def _kept(record: dict[str, Any]) -> Ref:
    try:
        return _ref.from_record(record)
    except InputError:
        return _ref.from_record({**record, "note": ""})


class Plan:
    """A plan that the parties hold. Call it with only the arguments that its runner chooses.

    If it is proposed again, this object's calls are refused. So inputs go only where the plan that was seen sends them.
    """

    #: As for a `Function`.
    last_report: dict[str, Any] | None = None

    def __init__(self, client: _native.Client, native: _native.Plan) -> None:
        self._client = client
        self._native = native
        record = json.loads(native.record())
        self.name: str = record["name"]
        self.digest: str = record["digest"]
        self._caution: str | None = record["caution"]
        self._inputs = record["inputs"]
        self._complex_results = record["complex_results"]
        self._kept = [_kept(keep) for keep in record["keep"]]
        try:
            note = json.loads(record["note"])
            self._choices = {str(name): list(paths) for name, paths in note["choices"]}
            self._results = note["results"]
        except (KeyError, TypeError, ValueError, RecursionError):
            self._choices = {}
            self._results = None
        # A plan from the command has no note.
        if sum(map(len, self._choices.values())) != len(self._inputs):
            self._choices = {name: [""] for name, *_ in self._inputs}

    def __repr__(self) -> str:
        return f"Plan({self.name!r}, takes=({', '.join(self._choices)}))"

    def _leaves(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        given = dict(zip(self._choices, args, strict=False)) | kwargs
        if len(args) + len(kwargs) != len(self._choices) or given.keys() != self._choices.keys():
            raise InputError(
                f"the runner of {self.name!r} chooses {', '.join(self._choices) or 'no argument'}, and no other"
            )
        leaves = []
        for name, paths in self._choices.items():
            own = _ref.labelled(given[name])
            if any(isinstance(leaf, Ref) for _, leaf in own):
                raise InputError(f"{name} must hold arrays; only the plan itself names stored values")
            if [path for path, _ in own] != paths:
                if isinstance(given[name], Table):
                    raise InputError(f"{name} must have the plan's columns, with their types and their categories")
                raise InputError(f"{name} must have the arrays {', '.join(name + str(path) for path in paths)}")
            leaves += [leaf for _, leaf in own]
        return leaves

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        leaves = self._leaves(args, kwargs)
        inputs = [_arrays.to_parameter(leaf, *wanted) for leaf, wanted in zip(leaves, self._inputs, strict=True)]
        with progress_line(self.name) as show:
            outcome = self._client.run_plan(self._native, inputs, show)
        self.last_report = json.loads(outcome.report)
        tensors = zip(outcome.results, self._complex_results, strict=True)
        results = [None if tensor is None else _arrays.to_array(tensor, is_complex) for tensor, is_complex in tensors]
        try:
            return _outlines.build(self._results, results, self._kept)
        except (LookupError, TypeError, ValueError, RecursionError):
            flat = (*(result for result in results if result is not None), *self._kept)
            return flat[0] if len(flat) == 1 else flat

    def review(self) -> Review:
        """A runner, too, should see where its inputs go."""
        record, text = self._client.review(self._native)
        fields = json.loads(record)
        return Review(_sections=fields.pop("sections"), _text=text, **fields)

    def reset(self) -> None:
        """Makes this client's state zeros again."""
        self._client.reset(self._native)
