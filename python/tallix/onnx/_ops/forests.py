"""Decision trees as tables of one size, level by level.

Every tree gets the depth of the deepest, and every level a number of slots that does not depend on the trees. A leaf
that comes early is carried down, by slots that lead to it whatever the feature. All that the tables hold is secret.
"""

from __future__ import annotations

import dataclasses
import enum

import numpy as np

from tallix._errors import ProgramError

# By default, the tables of all trees together have up to this many slots: about 100 MB at each party.
SLOT_BUDGET = 1 << 21
# The tables of a model may not have more, whatever `most_leaves` says.
MOST_SLOTS = 1 << 26
# Each level takes its own rounds. This also ends the walk of a file whose nodes form a cycle.
MOST_DEPTH = 256
# Fixed point takes what is smaller than this for zero, at any number of fraction bits.
_AS_GOOD_AS_ZERO = 1e-20
# What LightGBM's converter makes of "always", 1e300, or anything near.
_AS_GOOD_AS_INFINITE = float(np.finfo(np.float32).max)


class Column(enum.IntEnum):
    """What a slot holds beside its threshold: its feature, and where to go in the next level in each case."""

    FEATURE = 0
    IF_BELOW = 1
    IF_EQUAL = 2
    IF_ABOVE = 3
    IF_MISSING = 4


#: For each kind of node, whether its test holds for a feature below, at and above the threshold.
TESTS = {
    "BRANCH_LEQ": (True, True, False),
    "BRANCH_LT": (True, False, False),
    "BRANCH_GTE": (False, True, True),
    "BRANCH_GT": (False, False, True),
    "BRANCH_EQ": (False, True, False),
    "BRANCH_NEQ": (True, False, True),
    "LEAF": (True, True, True),
}


@dataclasses.dataclass(frozen=True, repr=False)
class Nodes:
    """Those of all trees, in one list."""

    #: The position of each tree's first node.
    roots: np.ndarray
    is_leaf: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    #: [node, case]: the next node, for a feature that is below, equal, above or missing. A leaf leads to itself.
    successors: np.ndarray
    #: [node, output].
    scores: np.ndarray


@dataclasses.dataclass(frozen=True, repr=False)
class Tables:
    #: The slots of each level that tests. They lie one after another in the next two fields.
    widths: list[int]
    #: [tree, slot].
    thresholds: np.ndarray
    #: [tree, slot, column]. They are unsigned, so that no index is tested for counting from the end.
    slots: np.ndarray
    #: [tree, slot of the last level, output].
    leaves: np.ndarray


def _with_cases(nodes: Nodes, thresholds: np.ndarray, *below_equal_above: np.ndarray) -> Nodes:
    successors = np.stack([*below_equal_above, nodes.successors[:, -1]], axis=1)
    return dataclasses.replace(nodes, thresholds=thresholds, successors=successors)


def _without_infinities(nodes: Nodes) -> Nodes:
    """Every finite feature lies on one side of such a threshold, so any other threshold will do."""
    below, equal, above, _ = nodes.successors.T
    is_infinite = np.abs(nodes.thresholds) >= _AS_GOOD_AS_INFINITE
    side = np.where(nodes.thresholds > 0, below, above)
    cases = (np.where(is_infinite, side, case) for case in (below, equal, above))
    return _with_cases(nodes, np.where(is_infinite, 0, nodes.thresholds), *cases)


def _rounded(nodes: Nodes, dtype: np.dtype) -> Nodes:
    """A feature that equals a rounded threshold lies below or above the exact one."""
    below, equal, above, _ = nodes.successors.T
    rounded = nodes.thresholds.astype(dtype)
    equal = np.select([rounded < nodes.thresholds, rounded > nodes.thresholds], [below, above], equal)
    return _with_cases(nodes, rounded, below, equal, above)


def _safe_for_zero(nodes: Nodes) -> Nodes:
    """LightGBM parts zero from its neighbours at ±1e-35, which in fixed point equals zero.

    "At most t" is "less than the next float", so the equal case can be made to go where zero goes.
    """
    below, equal, above, _ = nodes.successors.T
    thresholds = nodes.thresholds
    is_tiny = (thresholds != 0) & (np.abs(thresholds) < _AS_GOOD_AS_ZERO)
    at_zero = np.where(thresholds > 0, below, above)
    moves = is_tiny & (equal != at_zero) & (below != above)
    moved = np.where(moves, np.nextafter(thresholds, np.zeros_like(thresholds)), thresholds)
    return _with_cases(nodes, moved, below, np.where(moves, at_zero, equal), above)


def in_dtype(nodes: Nodes, dtype: np.dtype) -> Nodes:
    """With thresholds of the features' dtype that split every feature as before, and that fixed point can hold."""
    return _safe_for_zero(_rounded(_without_infinities(nodes), dtype))


def _next_level(nodes: Nodes, level: np.ndarray) -> np.ndarray:
    return np.unique(nodes.successors[level])


def _depth(nodes: Nodes) -> int:
    level = nodes.roots
    for depth in range(MOST_DEPTH + 1):
        if nodes.is_leaf[level].all():
            return depth
        level = _next_level(nodes, level)
    raise ProgramError(f"a tree is more than {MOST_DEPTH} levels deep")


def _levels(nodes: Nodes, root: int, depth: int) -> list[np.ndarray]:
    """The nodes that one tree has at each level, in order."""
    levels = [np.array([root])]
    for _ in range(depth):
        levels.append(_next_level(nodes, levels[-1]))
    return levels


def _widths(depth: int, most_leaves: int) -> list[int]:
    return [min(2**level, most_leaves) for level in range(depth + 1)]


def _default_leaves(trees: int, depth: int) -> int:
    """Those of a full tree, or as many as the budget allows."""
    leaves = 1
    while leaves < 2**depth and trees * sum(_widths(depth, 2 * leaves)) <= SLOT_BUDGET:
        leaves *= 2
    return leaves


def padded(nodes: Nodes, most_leaves: int | None) -> Tables:
    count = len(nodes.roots)
    depth = _depth(nodes)
    trees = [_levels(nodes, root, depth) for root in nodes.roots]
    room = most_leaves or _default_leaves(count, depth)
    needed = max(len(level) for levels in trees for level in levels)
    if needed > room:
        enough = 1 << (needed - 1).bit_length()
        raise ProgramError(
            f"a tree has more than the {room} leaves that the trees are padded to; "
            f"pass most_leaves={enough}, a bound that the program will then show"
        )
    *widths, leaf_width = _widths(depth, room)
    if count * (sum(widths) + leaf_width) > MOST_SLOTS:
        raise ProgramError(f"padded to {room} leaves, the trees would have over {MOST_SLOTS:,} nodes")

    starts = np.cumsum([0, *widths])
    thresholds = np.zeros((count, sum(widths)), nodes.thresholds.dtype)
    slots = np.zeros((count, sum(widths), len(Column)), np.uint32)
    leaves = np.zeros((count, leaf_width, nodes.scores.shape[1]), np.float32)
    for tree, levels in enumerate(trees):
        for start, level, following in zip(starts, levels, levels[1:], strict=False):
            used = slice(start, start + len(level))
            thresholds[tree, used] = nodes.thresholds[level]
            slots[tree, used, Column.FEATURE] = nodes.features[level]
            slots[tree, used, Column.IF_BELOW :] = np.searchsorted(following, nodes.successors[level])
        leaves[tree, : len(levels[-1])] = nodes.scores[levels[-1]]
    return Tables(widths, thresholds, slots, leaves)
