"""`Resize`. Along each axis, every new element is a public mix of the old ones."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from tallix._primitives import public_array
from tallix.onnx._ops.shapes import from_start
from tallix.onnx._registry import Context, op

Kernel = Callable[[np.ndarray], np.ndarray]

# Before this opset, the op had no region and no choice of coordinates.
_FIRST_WITH_REGION = 11
# How far from its centre each kernel reaches.
_REACH = {"linear": 1, "cubic": 2}
_ROUNDINGS: dict[str, Kernel] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_CHOICES = {
    "mode": ["nearest", *_REACH],
    "nearest_mode": list(_ROUNDINGS),
    "keep_aspect_ratio_policy": ["stretch", "not_larger", "not_smaller"],
    "coordinate_transformation_mode": [
        *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel"),
        *("align_corners", "asymmetric", "tf_crop_and_resize"),
    ],
}


@dataclasses.dataclass(frozen=True)
class _Axis:
    old_length: int
    new_length: int
    scale: float
    #: The part of it that `tf_crop_and_resize` reads, from 0 to 1.
    region: tuple[float, float]
    is_pytorchs: bool

    def unscaled(self, places: np.ndarray) -> np.ndarray:
        """Rounding decides which element is the nearest, so this rounds as PyTorch does, or else as onnxruntime."""
        narrow = places.astype(np.float32)
        quotients = narrow * np.float32(1 / self.scale) if self.is_pytorchs else narrow / np.float32(self.scale)
        return quotients.astype(float)

    def sources(self, coordinates: str) -> np.ndarray:
        """Where among the old elements each new one lies."""
        new = np.arange(self.new_length, dtype=float)
        centred = self.unscaled(new + 0.5) - 0.5
        match coordinates:
            case "asymmetric":
                return self.unscaled(new)
            case "align_corners":
                return new * (self.old_length - 1) / max(self.new_length - 1, 1)
            case "pytorch_half_pixel":
                return centred if self.new_length > 1 else 0 * new
            case "half_pixel_symmetric":
                return centred + self.old_length / 2 * (1 - self.new_length / (self.old_length * self.scale))
            case "tf_crop_and_resize":
                start, end = self.region
                parts = new / (self.new_length - 1) if self.new_length > 1 else new + 0.5
                return (start + parts * (end - start)) * (self.old_length - 1)
        return centred


def _linear(distances: np.ndarray) -> np.ndarray:
    return np.maximum(1 - distances, 0)


def _cubic(distances: np.ndarray, a: float) -> np.ndarray:
    """Keys' kernel."""
    near = np.polyval([a + 2, -(a + 3), 0, 1], distances)
    far = a * np.polyval([1, -5, 8, -4], distances)
    return np.select([distances <= 1, distances < 2], [near, far])


def _mixes(sources: np.ndarray, length: int, kernel: Kernel, reach: int, zoom: float, excludes: bool) -> np.ndarray:
    """[new, old]. Places past an end count as that end, unless it `excludes` them. A zoom below 1 widens the kernel."""
    margin = math.ceil(reach / zoom)
    places = np.floor(sources).astype(int)[:, None] + np.arange(-margin, margin + 1)
    parts = kernel(np.abs(places - sources[:, None]) * zoom)
    if excludes:
        parts *= (places >= 0) & (places < length)
    parts /= parts.sum(axis=1, keepdims=True)
    mixes = np.zeros((len(sources), length))
    np.add.at(mixes, (np.arange(len(sources))[:, None], places.clip(0, length - 1)), parts)
    return mixes


def _lengths_and_scales(
    old: list[int], scales: Sequence[float] | None, sizes: Sequence[int] | None, policy: str
) -> list[tuple[int, float]]:
    if not sizes:
        # The file has 0.7 as a float32, which is a little less. Its shortest decimal is what was meant.
        pairs = zip(old, np.asarray(scales or (), np.float32), strict=True)
        return [(math.floor(np.float32(length) * scale), float(str(scale))) for length, scale in pairs]
    ratios = [size / length for size, length in zip(sizes, old, strict=True)]
    if policy == "stretch":
        return list(zip(sizes, ratios, strict=True))
    scale = min(ratios) if policy == "not_larger" else max(ratios)
    return [(math.floor(length * scale + 0.5), scale) for length in old]


@op("Resize", static=["roi", "scales", "sizes"], choices=_CHOICES)
def resize(
    x: Array,
    roi: Sequence[float] | None = None,
    scales: Sequence[float] | None = None,
    sizes: Sequence[int] | None = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    context: Context,
) -> Array:
    coordinates = coordinate_transformation_mode
    if context.opset < _FIRST_WITH_REGION:
        scales, roi = roi, None
        coordinates = "asymmetric"
        nearest_mode = "floor"
    positions = [from_start(axis, x.ndim) for axis in axes or range(x.ndim)]
    lengths = _lengths_and_scales([x.shape[axis] for axis in positions], scales, sizes, keep_aspect_ratio_policy)
    kernel = _linear if mode == "linear" else functools.partial(_cubic, a=cubic_coeff_a)
    is_outside = np.zeros([1] * x.ndim, bool)
    for index, (position, (length, scale)) in enumerate(zip(positions, lengths, strict=True)):
        region = (roi[index], roi[len(positions) + index]) if roi else (0.0, 1.0)
        axis = _Axis(x.shape[position], length, scale, region, context.is_from_pytorch)
        sources = axis.sources(coordinates)
        if np.array_equal(sources, np.arange(axis.old_length)):
            continue
        if mode == "nearest":
            nearest = _ROUNDINGS[nearest_mode](sources).clip(0, axis.old_length - 1)
            x = jnp.take(x, public_array(nearest.astype(np.int32)), position, mode="clip")
        else:
            zoom = min(scale, 1) if antialias else 1
            mixes = _mixes(sources, axis.old_length, kernel, _REACH[mode], zoom, bool(exclude_outside))
            mixed = jnp.tensordot(x, public_array(mixes.astype(np.float32)), ([position], [1]))
            x = jnp.moveaxis(mixed, -1, position).astype(x.dtype)
        is_past_an_end = (sources < 0) | (sources > axis.old_length - 1)
        is_outside = is_outside | is_past_an_end.reshape(-1, *[1] * (x.ndim - position - 1))
    if coordinates == "tf_crop_and_resize":
        return jnp.where(public_array(is_outside), extrapolation_value, x).astype(x.dtype)
    return x


@op("Upsample", static=["scales"], choices={"mode": ["nearest", "linear"]})
def upsample(x: Array, scales: Sequence[float], *, mode: str = "nearest", context: Context) -> Array:
    """What `Resize` was called up to opset 9."""
    return resize(x, scales, mode=mode, context=context)
