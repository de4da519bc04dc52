"""`tallix export`: an ONNX model as the two files that `tallix run` takes."""

from __future__ import annotations

import argparse
import contextlib
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import jax
import numpy as np

from tallix import _lowering, _numbers, _ref
from tallix._errors import ConfigError
from tallix.onnx import _function, _reading
from tallix.onnx._graph import Input


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is no positive count")
    return int(text)


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, lengths = text.rpartition("=")
    return name, tuple(map(_count, lengths.split(",")))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tallix export", description="Writes an ONNX model as a program, which is public, and its weights."
    )
    parser.add_argument("model", type=Path, help="the .onnx file")
    parser.add_argument("--batch", type=_count, metavar="N", help="the length of first axes that the model leaves open")
    parser.add_argument(
        "--shape",
        type=_named_shape,
        action="append",
        default=[],
        metavar="[NAME=]A,B,...",
        help="the whole shape of one input, or of all",
    )
    parser.add_argument("--most-leaves", type=_count, metavar="N", help="pads each tree to so many, which then shows")
    parser.add_argument("--program", type=Path, metavar="FILE", help="by default, MODEL.mlir")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="an .npz; by default, MODEL.weights.npz")
    return parser


def _shape(declared: Input, name: str, shapes: dict[str, tuple[int, ...]], batch: int | None) -> tuple[int, ...]:
    for key in (name, declared.name, ""):
        if key in shapes:
            return shapes[key]
    if declared.shape is None or None in declared.shape[1:]:
        raise ConfigError(f"the model leaves the shape of {name} open; give it, as in --shape {name}=1,128")
    if batch is not None and declared.shape[:1] not in ((), (None,), (batch,)):
        raise ConfigError(f"the model fixes the first axis of {name} at {declared.shape[0]}, so --batch cannot set it")
    return tuple(length or batch or 1 for length in declared.shape)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read. It takes the path's place once it is whole."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {str(path)!r}: there is no such folder")
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        with draft.open("wb") as file:
            yield file
        os.replace(draft, target)


def _save(weights: Any, file: IO[bytes]) -> None:
    """Under the names of the program's arguments. NumPy's files have no bf16."""
    labelled = _ref.labelled(weights, "weights")
    arrays = {name: array.astype(np.float32) if array.dtype.kind == "V" else array for name, array in labelled}
    np.savez(file, **arrays)


def export(arguments: Sequence[str]) -> None:
    options = _parser().parse_args(arguments)
    graph = _reading.read(_reading.open_model(options.model), options.most_leaves)
    program_path = options.program or options.model.with_suffix(".mlir")
    weights_path = options.weights or options.model.with_suffix(".weights.npz")
    if weights_path.suffix != ".npz":
        raise ConfigError("--weights names an .npz file")
    if len({path.resolve() for path in (options.model, program_path, weights_path)}) < 3:
        raise ConfigError("the model, --program and --weights must be three different files")

    _, *names = _function.parameter_names(graph.inputs)
    shapes = dict(options.shape)
    if unknown := shapes.keys() - {"", *names, *(declared.name for declared in graph.inputs)}:
        raise ConfigError(f"--shape names {min(unknown)!r}, but the model takes {', '.join(names)}")
    inputs = {
        name: jax.ShapeDtypeStruct(_shape(declared, name, shapes, options.batch), declared.dtype)
        for name, declared in zip(names, graph.inputs, strict=True)
    }
    function, weights = _function.function_and_weights(graph)
    text = _lowering.text(_lowering.lower(jax.jit(function, keep_unused=True).trace(weights, *inputs.values())))
    with _replacing(program_path) as program_file, _replacing(weights_path) as weights_file:
        program_file.write(text.encode())
        _save(weights, weights_file)

    command = ["tallix", "run", str(program_path), "--input", str(weights_path)]
    for name, like in inputs.items():
        print(f"{name}: {like.dtype}{list(like.shape)}", file=sys.stderr)
        command += ["--input", f"{name}={name}.npy"]
    if _numbers.wants_floats(weights):
        command += ["--numbers", "float"]
    print(shlex.join(command))
