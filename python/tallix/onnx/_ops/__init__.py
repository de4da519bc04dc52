"""The ops, by family. Importing a module enters its ops in the table."""

from tallix.onnx._ops import (
    elementwise,
    features,
    indexing,
    linear,
    norms,
    products,
    recurrent,
    reductions,
    resizing,
    sequences,
    shapes,
    trees,
    windows,
)

__all__ = [
    "elementwise",
    "features",
    "indexing",
    "linear",
    "norms",
    "products",
    "recurrent",
    "reductions",
    "resizing",
    "sequences",
    "shapes",
    "trees",
    "windows",
]
