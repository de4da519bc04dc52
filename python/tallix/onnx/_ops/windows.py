"""Convolutions and pools. Their tensors are [image, channel, place...]."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tallix._primitives import public_array
from tallix.onnx import _types
from tallix.onnx._ops.norms import by_channel
from tallix.onnx._registry import Context, op

Integers = Sequence[int]

_PADDINGS = {"auto_pad": ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]}


@dataclasses.dataclass(frozen=True)
class _Slide:
    """How a window moves along one axis."""

    size: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def with_padding(self, total: int, is_more_after: bool) -> _Slide:
        before = total // 2 if is_more_after else total - total // 2
        return dataclasses.replace(self, before=before, after=total - before)

    def automatic(self, length: int, auto_pad: str) -> _Slide:
        if not auto_pad.startswith("SAME"):
            return self
        count = math.ceil(length / self.stride)
        total = max((count - 1) * self.stride + self.span - length, 0)
        return self.with_padding(total, is_more_after=auto_pad == "SAME_UPPER")

    def with_last_window(self, length: int) -> _Slide:
        """For `ceil_mode`: a window that runs past the padding counts too, if it starts before that."""
        last = math.ceil((self.before + length + self.after - self.span) / self.stride) * self.stride
        if last >= self.before + length:
            last -= self.stride
        return dataclasses.replace(self, after=max(last + self.span - self.before - length, 0))


def _slides(
    sizes: Integers, strides: Integers | None, dilations: Integers | None, pads: Integers | None
) -> list[_Slide]:
    rank = len(sizes)
    ones = [1] * rank
    pads = pads or [0] * 2 * rank
    return [
        _Slide(*axis) for axis in zip(sizes, strides or ones, dilations or ones, pads[:rank], pads[rank:], strict=True)
    ]


def _padded(slides: list[_Slide], x: Array, auto_pad: str) -> list[_Slide]:
    return [slide.automatic(length, auto_pad) for slide, length in zip(slides, x.shape[2:], strict=True)]


def _rounded(slides: list[_Slide], x: Array, ceil_mode: int) -> list[_Slide]:
    pairs = zip(slides, x.shape[2:], strict=True)
    return [slide.with_last_window(length) for slide, length in pairs] if ceil_mode else slides


@op("Conv", choices=_PADDINGS)
def convolve(
    x: Array,
    kernel: Array,
    bias: Array | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Integers | None = None,
    group: int = 1,
    kernel_shape: Integers | None = None,
    pads: Integers | None = None,
    strides: Integers | None = None,
) -> Array:
    slides = _padded(_slides(kernel.shape[2:], strides, dilations, pads), x, auto_pad)
    result = lax.conv_general_dilated(
        x,
        kernel,
        window_strides=[slide.stride for slide in slides],
        padding=[(slide.before, slide.after) for slide in slides],
        rhs_dilation=[slide.dilation for slide in slides],
        feature_group_count=group,
    )
    return result if bias is None else result + by_channel(bias, result)


@op("ConvTranspose", choices=_PADDINGS)
def convolve_transposed(
    x: Array,
    kernel: Array,
    bias: Array | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Integers | None = None,
    group: int = 1,
    kernel_shape: Integers | None = None,
    output_padding: Integers | None = None,
    output_shape: Integers | None = None,
    pads: Integers | None = None,
    strides: Integers | None = None,
) -> Array:
    """A convolution of x, spread out by the strides, with the mirrored kernel. Its pads cut the result."""
    sizes = kernel.shape[2:]
    slides = _slides(sizes, strides, dilations, pads)
    padding = []
    for axis, (slide, length) in enumerate(zip(slides, x.shape[2:], strict=True)):
        extra = output_padding[axis] if output_padding else 0
        if output_shape or auto_pad.startswith("SAME"):
            wanted = output_shape[axis - len(sizes)] if output_shape else length * slide.stride
            surplus = (length - 1) * slide.stride + slide.span + extra - wanted
            # A result that is too short grows at its end.
            extra -= min(surplus, 0)
            slide = slide.with_padding(max(surplus, 0), is_more_after=auto_pad == "SAME_UPPER")
        padding.append((slide.span - 1 - slide.before, slide.span - 1 - slide.after + extra))

    inputs = kernel.shape[0] // group
    by_output = kernel.reshape(group, inputs, -1, *sizes).swapaxes(1, 2).reshape(-1, inputs, *sizes)
    result = lax.conv_general_dilated(
        x,
        jnp.flip(by_output, tuple(range(2, kernel.ndim))),
        window_strides=[1] * len(sizes),
        padding=padding,
        lhs_dilation=[slide.stride for slide in slides],
        rhs_dilation=[slide.dilation for slide in slides],
        feature_group_count=group,
    )
    return result if bias is None else result + by_channel(bias, result)


def _window(slides: list[_Slide]) -> dict[str, Any]:
    """As the keywords of `lax.reduce_window`."""
    every_axis = [_Slide(1, 1, 1, 0, 0)] * 2 + slides
    return {
        "window_dimensions": [slide.size for slide in every_axis],
        "window_strides": [slide.stride for slide in every_axis],
        "padding": [(slide.before, slide.after) for slide in every_axis],
        "window_dilation": [slide.dilation for slide in every_axis],
    }


def _counts(slide: _Slide, counted: _Slide, length: int) -> np.ndarray:
    """For each window along an axis, how many of its places lie in the tensor or in the padding of `counted`."""
    starts = np.arange(-slide.before, length + slide.after - slide.span + 1, slide.stride)
    places = starts[:, None] + slide.dilation * np.arange(slide.size)
    return np.sum((places >= -counted.before) & (places < length + counted.after), axis=1)


@op("AveragePool", choices=_PADDINGS)
def average_pool(
    x: Array,
    *,
    kernel_shape: Integers,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Integers | None = None,
    pads: Integers | None = None,
    strides: Integers | None = None,
    context: Context,
) -> Array:
    padded = _padded(_slides(kernel_shape, strides, dilations, pads), x, auto_pad)
    slides = _rounded(padded, x, ceil_mode)
    sums = lax.reduce_window(x, np.zeros((), x.dtype), lax.add, **_window(slides))
    if count_include_pad:
        # ONNX also counts the places of a last window that lie past the padding. PyTorch does not.
        counted = padded if context.is_from_pytorch else slides
    else:
        counted = _slides(kernel_shape, strides, dilations, None)
    counts = math.prod(np.ix_(*map(_counts, slides, counted, x.shape[2:])))
    return sums / public_array(np.asarray(counts, x.dtype))


def _places_of_maxima(x: Array, least: np.ndarray, slides: list[_Slide], is_column_major: bool) -> Array:
    """Each is counted through the whole tensor. Of equal elements, the first wins."""
    order = (0, 1, *reversed(range(2, x.ndim))) if is_column_major else tuple(range(x.ndim))
    places = jnp.arange(x.size).reshape([x.shape[axis] for axis in order]).transpose(order)

    def better(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
        wins = (one[0] > other[0]) | ((one[0] == other[0]) & (one[1] < other[1]))
        return jnp.where(wins, one[0], other[0]), jnp.where(wins, one[1], other[1])

    _, chosen = lax.reduce_window((x, places), (least, np.asarray(x.size, places.dtype)), better, **_window(slides))
    return chosen


@op("MaxPool", choices=_PADDINGS)
def max_pool(
    x: Array,
    *,
    kernel_shape: Integers,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Integers | None = None,
    pads: Integers | None = None,
    storage_order: int = 0,
    strides: Integers | None = None,
) -> tuple[Array, Array]:
    slides = _rounded(_padded(_slides(kernel_shape, strides, dilations, pads), x, auto_pad), x, ceil_mode)
    least = np.asarray(-np.inf if _types.is_float(x.dtype) else np.iinfo(x.dtype).min, x.dtype)
    maxima = lax.reduce_window(x, least, lax.max, **_window(slides))
    # JAX drops the places if nothing reads them.
    return maxima, _places_of_maxima(x, least, slides, is_column_major=bool(storage_order))
