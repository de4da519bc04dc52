"""ResNet-18 classifies a photograph. The weights and the image are both secret."""

from __future__ import annotations

import argparse
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_image

import tallix
from models import Weights, load_weights
from trial import print_costs

SIZE = 224
CROP = 0.95
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)


def fold_batch_norms(weights: Weights) -> Weights:
    """The model's owner does this in the clear. Some variances are far below one unit of fixed point."""
    folded = {"fc": (weights["fc.weight"].T, weights["fc.bias"])}
    for name in (key.removesuffix(".weight") for key, array in weights.items() if array.ndim == 4):
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel = weights[f"{name}.weight"].transpose(2, 3, 1, 0) * scale
        folded[name] = (kernel, weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale)
    return folded


def resnet18(weights: Weights, images: jax.Array) -> jax.Array:
    def convolve(name: str, x: jax.Array, stride: int) -> jax.Array:
        kernel, bias = weights[name]
        padding = [(len(kernel) // 2,) * 2] * 2
        layout = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=layout) + bias

    x = jax.nn.relu(convolve("conv1", images, 2))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)])
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        shrinks = f"{block}.downsample.0" in weights
        y = convolve(f"{block}.conv2", jax.nn.relu(convolve(f"{block}.conv1", x, 1 + shrinks)), 1)
        x = jax.nn.relu(y + (convolve(f"{block}.downsample.0", x, 2) if shrinks else x))
    return x.mean((1, 2)) @ weights["fc"][0] + weights["fc"][1]


def prepare(image: Image.Image) -> np.ndarray:
    centre = ImageOps.fit(image.convert("RGB"), (SIZE, SIZE), Image.Resampling.BICUBIC, bleed=(1 - CROP) / 2)
    return ((np.asarray(centre)[None] / 255 - MEAN) / DEVIATION).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", help="by default, the photograph of a flower that scikit-learn ships")
    parser.add_argument("--model", default="timm/resnet18.a1_in1k")
    options = parser.parse_args()
    image = prepare(Image.open(options.image) if options.image else Image.fromarray(load_sample_image("flower.jpg")))
    weights = fold_batch_norms(load_weights(options.model))

    classify = tallix.jit(resnet18)
    logits = classify(weights, image)
    expected = jax.jit(resnet18)(weights, image)
    gap = np.abs(logits - expected).max()
    print(f"ImageNet class {logits.argmax()}; plain JAX says {expected.argmax()}, and the logits are within {gap:.4f}")
    print_costs([classify.last_report])
    sys.exit(int(logits.argmax() != expected.argmax()))


if __name__ == "__main__":
    main()
