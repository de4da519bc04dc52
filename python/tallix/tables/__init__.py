"""Tables of named columns, for studies that link, filter and group the records of several owners.

All of it is plain JAX, so the same function runs under `jax.jit`. Reading and `to_pandas` need the extra
`tallix[tables]`.
"""

import os

from jax.extend.source_info_util import register_exclusion

from tallix.tables._column import Column
from tallix.tables._models import kaplan_meier, logistic_regression
from tallix.tables._reading import from_frame, read
from tallix.tables._table import Grouping, Matrix, Table, concat

__all__ = [
    "Column",
    "Grouping",
    "Matrix",
    "Table",
    "concat",
    "from_frame",
    "kaplan_meier",
    "logistic_regression",
    "read",
]

# Messages and reviews then name the caller's line.
register_exclusion(os.path.dirname(__file__))
