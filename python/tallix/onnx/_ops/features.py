"""The ops of `ai.onnx.ml` that prepare features. What their attributes hold was fitted to data, and so is a weight."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from tallix.onnx._ops.indexing import gather
from tallix.onnx._ops.norms import over_size
from tallix.onnx._registry import ML_DOMAIN, Parted, op

Floats = Sequence[float]
Integers = Sequence[int]


def floats(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, np.float32)


def as_rows(x: Array) -> Array:
    """A vector is one row. Integers become floats."""
    return jnp.atleast_2d(x).astype(jnp.promote_types(x.dtype, jnp.float32))


def _is_same(x: Array, y: Array) -> Array:
    return (x == y) | (jnp.isnan(x) & jnp.isnan(y))


@op("ArrayFeatureExtractor", domain=ML_DOMAIN)
def extract(x: Array, indices: Array) -> Array:
    return gather(jnp.atleast_2d(x), indices.ravel(), axis=-1)


def _part_zip_map(*, classlabels_int64s: Integers = (), classlabels_strings: Sequence[str] = ()) -> Parted:
    return Parted({})


@op("ZipMap", domain=ML_DOMAIN, part=_part_zip_map, is_view=True, note="gives a matrix, with a column for each class")
def zip_map(scores: Array) -> Array:
    return scores


def _part_scaler(*, offset: Floats = (0.0,), scale: Floats = (1.0,)) -> Parted:
    return Parted({"offset": floats(offset), "scale": floats(scale)})


@op("Scaler", domain=ML_DOMAIN, part=_part_scaler)
def rescale(x: Array, *, offset: Array, scale: Array) -> Array:
    return (x - offset) * scale


def _part_binarizer(*, threshold: float = 0.0) -> Parted:
    return Parted({"threshold": floats(threshold)})


@op("Binarizer", domain=ML_DOMAIN, part=_part_binarizer)
def binarize(x: Array, *, threshold: Array) -> Array:
    return (x > threshold).astype(x.dtype)


def _part_imputer(
    *,
    imputed_value_floats: Floats = (),
    imputed_value_int64s: Integers = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Parted:
    """What stands for a missing value is the data's convention, and public."""
    if imputed_value_int64s:
        return Parted({"imputed": np.asarray(imputed_value_int64s)}, {"missing": replaced_value_int64})
    return Parted({"imputed": floats(imputed_value_floats)}, {"missing": replaced_value_float})


@op("Imputer", domain=ML_DOMAIN, part=_part_imputer)
def impute(x: Array, *, imputed: Array, missing: float) -> Array:
    return jnp.where(jnp.isnan(x) if np.isnan(missing) else x == missing, imputed, x)


_ORDERS = {"MAX": jnp.inf, "L1": 1, "L2": 2}


@op("Normalizer", domain=ML_DOMAIN, choices={"norm": list(_ORDERS)})
def normalise(x: Array, *, norm: str = "MAX") -> Array:
    rows = as_rows(x)
    return over_size(rows, jnp.linalg.norm(rows, _ORDERS[norm], axis=1, keepdims=True)).reshape(x.shape)


@op("FeatureVectorizer", domain=ML_DOMAIN)
def side_by_side(*parts: Array, inputdimensions: Integers) -> Array:
    """Each part is cut to its width, or filled up with zeros."""
    columns = []
    for part, width in zip(parts, inputdimensions, strict=True):
        rows = as_rows(part)
        rows = rows.reshape(len(rows), -1)[:, :width]
        columns.append(jnp.pad(rows, [(0, 0), (0, width - rows.shape[1])]))
    return jnp.concatenate(columns, axis=1)


def _part_one_hot(*, cats_int64s: Integers = (), zeros: int = 1) -> Parted:
    return Parted({"categories": np.asarray(cats_int64s, np.int64)})


@op("OneHotEncoder", domain=ML_DOMAIN, part=_part_one_hot, note="numbers only; an unknown category gives zeros")
def one_hot_encode(x: Array, *, categories: Array) -> Array:
    return (x.astype(int)[..., None] == categories).astype(jnp.float32)


def _part_label_encoder(
    *,
    keys_floats: Floats = (),
    keys_int64s: Integers = (),
    keys_tensor: np.ndarray | None = None,
    values_floats: Floats = (),
    values_int64s: Integers = (),
    values_tensor: np.ndarray | None = None,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_tensor: np.ndarray | None = None,
) -> Parted:
    def given(tensor: np.ndarray | None, of_floats: Floats, of_integers: Integers) -> np.ndarray:
        if tensor is not None:
            return tensor.ravel()
        return floats(of_floats) if of_floats else np.asarray(of_integers, np.int64)

    keys = given(keys_tensor, keys_floats, keys_int64s)
    values = given(values_tensor, values_floats, values_int64s)
    default = default_float if values.dtype.kind == "f" else default_int64
    with_default = np.append(values, default if default_tensor is None else default_tensor).astype(values.dtype)
    return Parted({"keys": keys, "values": with_default})


@op("LabelEncoder", domain=ML_DOMAIN, part=_part_label_encoder, note="numbers only")
def encode_labels(x: Array, *, keys: Array, values: Array) -> Array:
    """The last value is the default."""
    places = jnp.where(_is_same(x[..., None], keys), jnp.arange(len(keys)), len(keys))
    return gather(values, places.min(axis=-1))
