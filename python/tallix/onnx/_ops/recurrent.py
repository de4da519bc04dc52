"""`RNN`, `GRU` and `LSTM`. Each direction is one loop over time."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from tallix.onnx._registry import op

Activation = Callable[[Array], Array]
#: The hidden vector, and for an LSTM its cell too.
State = tuple[Array, ...]
#: From the state and one step's input to the next state.
Cell = Callable[[State, Array], State]

_ACTIVATIONS: dict[str, Activation] = {"Sigmoid": jax.nn.sigmoid, "Tanh": jnp.tanh, "Relu": jax.nn.relu}
_IS_BACKWARD = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_CHOICES = {"direction": list(_IS_BACKWARD), "activations": list(_ACTIVATIONS)}


@dataclasses.dataclass(frozen=True)
class _Gates:
    """The weights of one direction, with a row for each unit of each gate."""

    of_input: Array
    of_hidden: Array
    input_bias: Array
    hidden_bias: Array

    @classmethod
    def of(cls, direction: int, w: Array, r: Array, biases: Array | None) -> _Gates:
        both = jnp.zeros(2 * w.shape[1], w.dtype) if biases is None else biases[direction]
        return cls(w[direction], r[direction], *jnp.split(both, 2))

    def rows(self, start: int, end: int) -> _Gates:
        return _Gates(*(array[start:end] for array in vars(self).values()))

    def affine(self) -> Callable[[Array, Array], Array]:
        """One product serves the input and the hidden vector, so their sum is rounded once."""
        joined = jnp.concatenate([self.of_input, self.of_hidden], axis=1)
        bias = self.input_bias + self.hidden_bias
        return lambda x, hidden: jnp.concatenate([x, hidden], axis=1) @ joined.T + bias


def _activations(
    names: Sequence[str] | None, defaults: list[str], direction: int, clip: float | None
) -> list[Activation]:
    def clipped(activation: Activation) -> Activation:
        return activation if clip is None else lambda x: activation(jnp.clip(x, -clip, clip))

    own = names[direction * len(defaults) :][: len(defaults)] if names else defaults
    return [clipped(_ACTIVATIONS[name]) for name in own]


def _one_way(cell: Cell, x: Array, state: State, lengths: Array | None, is_backward: bool) -> tuple[State, Array]:
    """Past a sequence's length, its state stands still and its outputs are zeros."""

    def step(state: State, now: tuple[Array, Array]) -> tuple[State, Array]:
        time, inputs = now
        following = cell(state, inputs)
        if lengths is None:
            return following, following[0]
        is_within = (time < lengths)[:, None]
        kept = tuple(jnp.where(is_within, new, old) for new, old in zip(following, state, strict=True))
        return kept, jnp.where(is_within, following[0], 0)

    return lax.scan(step, state, (jnp.arange(len(x)), x), reverse=is_backward)


def _recur(
    cell_of: Callable[[int], Cell],
    x: Array,
    starts: Sequence[Array | None],
    lengths: Array | None,
    *,
    units: int,
    direction: str,
    layout: int,
) -> tuple[Array, ...]:
    """Every step's hidden vector, and then the last state. With `layout`, the batch is the first axis of all."""

    def in_layout(array: Array) -> Array:
        return jnp.swapaxes(array, 0, 1) if layout else array

    x = in_layout(x)
    zeros = jnp.zeros((x.shape[1], units), x.dtype)
    ends = []
    outputs = []
    for index, is_backward in enumerate(_IS_BACKWARD[direction]):
        state = tuple(zeros if start is None else in_layout(start)[index] for start in starts)
        end, output = _one_way(cell_of(index), x, state, lengths, is_backward)
        ends.append(end)
        outputs.append(output)
    stacked = jnp.stack(outputs, axis=1)
    last_states = [in_layout(jnp.stack(parts)) for parts in zip(*ends, strict=True)]
    return stacked.transpose(2, 0, 1, 3) if layout else stacked, *last_states


@op("RNN", choices=_CHOICES)
def rnn(
    x: Array,
    w: Array,
    r: Array,
    biases: Array | None = None,
    lengths: Array | None = None,
    first_hidden: Array | None = None,
    *,
    activations: Sequence[str] | None = None,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> tuple[Array, ...]:
    def cell_of(index: int) -> Cell:
        (activate,) = _activations(activations, ["Tanh"], index, clip)
        affine = _Gates.of(index, w, r, biases).affine()
        return lambda state, inputs: (activate(affine(inputs, state[0])),)

    return _recur(cell_of, x, [first_hidden], lengths, units=r.shape[2], direction=direction, layout=layout)


@op("GRU", choices=_CHOICES)
def gru(
    x: Array,
    w: Array,
    r: Array,
    biases: Array | None = None,
    lengths: Array | None = None,
    first_hidden: Array | None = None,
    *,
    activations: Sequence[str] | None = None,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> tuple[Array, ...]:
    units = r.shape[2]

    def cell_of(index: int) -> Cell:
        gate, activate = _activations(activations, ["Sigmoid", "Tanh"], index, clip)
        gates = _Gates.of(index, w, r, biases)
        to_gates = gates.rows(0, 2 * units).affine()
        candidate = gates.rows(2 * units, 3 * units)
        to_candidate = candidate.affine()

        def cell(state: State, inputs: Array) -> State:
            (hidden,) = state
            update, reset = jnp.split(gate(to_gates(inputs, hidden)), 2, axis=1)
            if linear_before_reset:
                recalled = reset * (hidden @ candidate.of_hidden.T + candidate.hidden_bias)
                proposed = activate(inputs @ candidate.of_input.T + candidate.input_bias + recalled)
            else:
                proposed = activate(to_candidate(inputs, reset * hidden))
            return (proposed + update * (hidden - proposed),)

        return cell

    return _recur(cell_of, x, [first_hidden], lengths, units=units, direction=direction, layout=layout)


@op("LSTM", choices={**_CHOICES, "input_forget": [0]})
def lstm(
    x: Array,
    w: Array,
    r: Array,
    biases: Array | None = None,
    lengths: Array | None = None,
    first_hidden: Array | None = None,
    first_memory: Array | None = None,
    peepholes: Array | None = None,
    *,
    activations: Sequence[str] | None = None,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
) -> tuple[Array, ...]:
    def cell_of(index: int) -> Cell:
        gate, activate, squash = _activations(activations, ["Sigmoid", "Tanh", "Tanh"], index, clip)
        affine = _Gates.of(index, w, r, biases).affine()

        def opened(position: int, logits: Array, memory: Array) -> Array:
            return gate(logits if peepholes is None else logits + jnp.split(peepholes[index], 3)[position] * memory)

        def cell(state: State, inputs: Array) -> State:
            hidden, memory = state
            to_input, to_output, to_forget, to_memory = jnp.split(affine(inputs, hidden), 4, axis=1)
            memory = opened(2, to_forget, memory) * memory + opened(0, to_input, memory) * activate(to_memory)
            return opened(1, to_output, memory) * squash(memory), memory

        return cell

    starts = [first_hidden, first_memory]
    return _recur(cell_of, x, starts, lengths, units=r.shape[2], direction=direction, layout=layout)
