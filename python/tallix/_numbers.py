"""When floats are the default, in place of fixed point."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import jax

from tallix.tables import _schemas

#: `tallix.onnx.load` puts a classical model's weights under this key, which survives `put` and `ref`.
WANTS_FLOATS = "tallix.floats"


def _is_marked(node: Any) -> bool:
    return isinstance(node, Mapping) and WANTS_FLOATS in node


def wants_floats(tree: Any) -> bool:
    """Whether it has a table, or a model that takes raw features. Nobody has scaled those."""
    return bool(_schemas.tables_in(tree)) or any(map(_is_marked, jax.tree.leaves(tree, is_leaf=_is_marked)))
