"""A put reads a .safetensors file a piece at a time."""

import json
import os
import subprocess

import jax.numpy as jnp
import numpy as np
import pytest

import tallix
from daemons import COMMAND

# More than two pieces, and no whole number of them.
W = np.random.default_rng(0).integers(-800, 800, (301, 257)).astype(np.float32) / 8
NAMES = {"float32": "F32", "bfloat16": "BF16", "int8": "I8", "bool": "BOOL", "complex64": "C64"}


def safetensors(**arrays):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for label, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[label] = {"dtype": NAMES[array.dtype.name], "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode() + b"  "
    return len(text).to_bytes(8, "little") + text + data


def test_a_file_becomes_a_dict(owner, tmp_path):
    arrays = {
        "flag": np.array(True),
        "h.0.weight": W,
        "empty": np.zeros((0, 3), np.float32),
        "half": np.array([1.5, -2], jnp.bfloat16),
        "small": np.array([-128, 127], np.int8),
    }
    (path := tmp_path / "model.safetensors").write_bytes(safetensors(**arrays))
    stored = owner.put("file/model", path)
    got = owner.get(stored)
    assert got.keys() == arrays.keys()
    for label, array in arrays.items():
        np.testing.assert_array_equal(got[label], array, strict=True)

    x = np.ones(301, np.float32)
    np.testing.assert_allclose(owner.jit(lambda model, x: x @ model["h.0.weight"])(stored, x), x @ W, atol=1e-3)


def test_the_command_takes_it_beside_other_files(cluster, owner, tmp_path):
    (tmp_path / "w.safetensors").write_bytes(safetensors(w=W))
    np.save(tmp_path / "b.npy", np.array([3, -3], np.float32))
    inputs = ["--input", "w.safetensors", "--input", "b=b.npy", "--range", "w=-1:1"]
    subprocess.run(
        [*COMMAND, "put", "file/two", *inputs, "--cluster", cluster / "owner.toml"], cwd=tmp_path, check=True
    )
    got = owner.get("file/two")
    np.testing.assert_array_equal(got["w"], W.clip(-1, 1))
    np.testing.assert_array_equal(got["b"], [3, -3])


def with_nan():
    w = W.copy()
    w[300, 5] = np.nan
    return safetensors(w=w)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (with_nan(), r'"w" is NaN at \[300, 5\]'),
        (safetensors(w=W)[:-1], f"describes {W.nbytes} bytes of tensors, and it has {W.nbytes - 1}"),
        (safetensors(w=W).replace(b"[301, 257]", b"[301, 258]"), "header is malformed"),
        (safetensors(w=np.zeros(1, np.complex64)), '"w": the type C64 is not supported'),
        (b"version https://git-lfs.github.com/spec/v1\n", "does not begin with the header"),
        (b"", "does not begin with the header"),
    ],
    ids=["nan", "cut", "misshapen", "complex", "pointer", "empty"],
)
def test_a_bad_file_leaves_the_old_value(owner, tmp_path, content, reason):
    old = owner.put("file/bad", np.float32(7))
    (path := tmp_path / "bad.safetensors").write_bytes(content)
    with pytest.raises(tallix.InputError, match=reason):
        owner.put("file/bad", path)
    assert owner.get(old) == 7


def test_a_pipe_is_refused_without_waiting(owner, tmp_path):
    os.mkfifo(path := tmp_path / "pipe.safetensors")
    with pytest.raises(tallix.InputError, match="not a regular file"):
        owner.put("file/pipe", path)
