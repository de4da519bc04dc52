"""Sorts by keys of several words, and finds the runs of equal keys."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp

from tallix.tables import _ids
from tallix.tables._cells import Cells
from tallix.tables._types import Kind

Tree = TypeVar("Tree")

# The compiler proves an order of up to so many keys. One of more would take a far dearer sort.
_MOST_KEYS = 6


def key(cells: Cells, is_descending: bool = False) -> list[jax.Array]:
    """Words whose lexicographic order is that of the cells. Missing cells are equal, and come last."""
    if cells.type.kind == Kind.ID:
        # Zeros are a hash like any other, so they can stand for a missing id. Ids have no order.
        return _ids.key(cells.words, len(cells.known))
    words = list(cells.cleared().words)
    if is_descending:
        words = [-word if cells.type.kind == Kind.FLOAT else ~word for word in words]
    if cells.type.kind == Kind.CATEGORY:
        # The mask tells the compiler how few bits there are to sort.
        words = [words[0] & (2 ** len(cells.type.categories).bit_length() - 1)]
    return [~cells.known, *words]


def sorted_with_keys(keys: Sequence[jax.Array], carried: Tree) -> tuple[list[jax.Array], Tree]:
    """The keys and a pytree of vectors, in the order of the keys. It is stable."""
    leaves, structure = jax.tree.flatten(carried)
    arrays = [*keys, *leaves]
    # Stable sorts by the later keys, and then by the earlier ones, give the order of all.
    for start in reversed(range(0, len(keys), _MOST_KEYS)):
        count = min(_MOST_KEYS, len(keys) - start)
        moved = jax.lax.sort([*arrays[start:], *arrays[:start]], num_keys=count, is_stable=True)
        split = len(arrays) - start
        arrays = [*moved[split:], *moved[:split]]
    return arrays[: len(keys)], jax.tree.unflatten(structure, arrays[len(keys) :])


def sorted_by(keys: Sequence[jax.Array], carried: Tree) -> Tree:
    return sorted_with_keys(keys, carried)[1]


def starts(sorted_keys: Sequence[jax.Array]) -> jax.Array:
    """Whether each row is the first with its key."""
    differs = functools.reduce(operator.or_, (word[1:] != word[:-1] for word in sorted_keys))
    return jnp.concatenate([jnp.ones(1, bool), differs])


def running(combine: Callable[[Tree, Tree], Tree], elements: Tree) -> Tree:
    """`jax.lax.associative_scan`, but it interleaves by moving. JAX adds zeros, which is dear for secret floats."""
    length = len(jax.tree.leaves(elements)[0])
    if length < 2:
        return elements

    def part(tree: Tree, start: int, stop: int, step: int) -> Tree:
        return jax.tree.map(lambda array: jax.lax.slice_in_dim(array, start, stop, step), tree)

    pairs = length // 2
    odd = running(combine, combine(part(elements, 0, length - 1, 2), part(elements, 1, length, 2)))
    later_even = combine(part(odd, 0, length - pairs - 1, 1), part(elements, 2, length, 2))

    def interleave(own: jax.Array, of_even: jax.Array, of_odd: jax.Array) -> jax.Array:
        even = jnp.concatenate([own[:1], of_even])
        return jnp.concatenate([jnp.stack([even[:pairs], of_odd], axis=1).ravel(), even[pairs:]])

    return jax.tree.map(interleave, elements, later_even, odd)
