"""What `load` and `tallix export` do with a file."""

import io
import shlex
import subprocess

import jax
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tallix
from daemons import COMMAND
from graphs import by_onnxruntime, model_of, on_secrets, program_texts

X = np.array([[1, -2, 3], [0.5, 0, 4]], np.float32)
W = np.arange(6, dtype=np.float32).reshape(3, 2) / 7
node = helper.make_node


def dense(input_name="x", weight_name="w"):
    return model_of(
        [node("MatMul", [input_name, weight_name], ["y"], "dense")], {input_name: X}, weights={weight_name: W}
    )


def constant(name, array):
    return node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(array)))


def test_a_model_comes_from_a_path_a_file_or_bytes(tmp_path):
    path = tmp_path / "modèle 1.txt"
    data = dense().SerializeToString()
    onnx.save(dense(), path, "protobuf", save_as_external_data=True, size_threshold=0, location="weights.bin")
    for given in (path, str(path), data, io.BytesIO(data)):
        np.testing.assert_allclose(on_secrets(given, X), X @ W, atol=1e-4)
    with pytest.raises(tallix.TallixError, match="in another file"):
        tallix.onnx.load(path.read_bytes())
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(tallix.ProgramError, match="in another file"):
        tallix.onnx.load(path)


@pytest.mark.parametrize(
    "data", [b"", dense().SerializeToString()[:40], b"version https://git-lfs.github.com/spec/v1\n", b"PK\x03\x04zip"]
)
def test_other_bytes_are_no_model(data):
    with pytest.raises(tallix.ProgramError, match="no ONNX model"):
        tallix.onnx.load(data)


def test_no_damage_to_a_file_gives_a_foreign_error():
    data = model_of(
        [constant("s", [-1, 1]), node("Gemm", ["x", "w"], ["h"], alpha=2.0), node("Reshape", ["h", "s"], ["y"])],
        {"x": X},
        weights={"w": W},
    ).SerializeToString()
    refused = 0
    for place in range(len(data)):
        for bit in (0, 3, 7):
            damaged = bytearray(data)
            damaged[place] ^= 1 << bit
            try:
                function, weights = tallix.onnx.load(bytes(damaged))
                jax.eval_shape(function, weights, X)
            except tallix.TallixError:
                refused += 1
    assert refused > len(data)


def test_all_that_is_unsupported_is_named_at_once():
    nodes = [
        node("NonZero", ["x"], ["a"], "finder"),
        node("NonZero", ["a"], ["b"]),
        node("Attention", ["b"], ["c"], "fused\n", domain="com.microsoft"),
        node("Cast", ["c"], ["d"], to=onnx.TensorProto.STRING),
        node("Relu", ["d"], ["y"], leak=1),
        node("Unique", ["x"], ["unused"]),
    ]
    with pytest.raises(tallix.ProgramError) as refusal:
        tallix.onnx.load(model_of(nodes, {"x": X}))
    assert str(refusal.value).splitlines()[1:] == [
        "  Cast with to=STRING, at 'd'",
        "  NonZero, at 'finder' and 1 more",
        "  Relu with leak, at 'y'",
        "  com.microsoft.Attention, at 'fused\\n'",
    ]


def test_shape_arithmetic_is_folded_for_each_shape():
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "zero"], ["rows"]),
        node("Unsqueeze", ["rows", "axes"], ["listed"]),
        node("Concat", ["rest", "listed"], ["wanted"], axis=0),
        node("Reshape", ["x", "wanted"], ["reshaped"]),
        node("Slice", ["reshaped", "rest", "start", "axes", "rest"], ["y"]),
    ]
    weights = {"zero": 0, "axes": [0], "rest": [-1], "start": [-(2**63) + 1]}
    model = model_of(nodes, {"x": X}, weights=weights)
    function, left = tallix.onnx.load(model)
    assert left == {}
    for x in (X, X[:1]):
        np.testing.assert_array_equal(tallix.jit(function)({}, x), by_onnxruntime(model, x=x)[0])


def test_an_input_that_decides_a_shape_must_be_static():
    function, weights = tallix.onnx.load(
        model_of([node("Reshape", ["x", "s"], ["y"])], {"x": X, "s": np.array([3, 2])})
    )
    assert tallix.jit(function, static_argnums=2)(weights, X, (3, 2)).shape == (3, 2)
    with pytest.raises(tallix.ProgramError, match="'s' decide a shape"):
        tallix.jit(function)(weights, X, np.array([3, 2]))


def test_numbers_that_may_be_learned_stay_out_of_the_program():
    def model(seed):
        scale, bias, column = np.random.default_rng(seed).random(3, np.float32)
        nodes = [
            constant("bias", [bias]),
            constant("two", np.float32(2)),
            node("Gather", ["x", "column"], ["picked"], axis=1),
            node("Pow", ["picked", "two"], ["squares"]),
            node("Mul", ["squares", "scale"], ["scaled"]),
            node("Add", ["scaled", "bias"], ["y"]),
        ]
        return model_of(nodes, {"x": X}, weights={"scale": scale, "column": seed})

    loaded = [tallix.onnx.load(model(seed)) for seed in range(2)]
    assert loaded[0][1].keys() == {"bias", "column", "scale"}
    one, other = program_texts(loaded, X)
    assert one == other
    np.testing.assert_allclose(on_secrets(model(1), X), by_onnxruntime(model(1), x=X)[0], atol=1e-4)


def test_a_lone_secret_index_needs_no_extended_rules():
    inputs = {"x": X, "place": np.array([-1, 1])}
    model = model_of([node("GatherND", list(inputs), ["y"])], inputs)
    assert on_secrets(model, *inputs.values()) == X[-1, 1]


def test_an_integer_that_32_bits_would_change_is_refused():
    inputs = {"x": np.arange(3)}
    model = model_of([constant("large", 3_000_000_000), node("Add", ["x", "large"], ["y"])], inputs)
    with pytest.raises(tallix.ProgramError, match="'large' does not fit int32"):
        tallix.onnx.load(model)
    with jax.enable_x64(True):
        assert on_secrets(model, inputs["x"])[2] == 3_000_000_002


def test_a_sequence_can_be_joined_or_be_the_output():
    nodes = [
        node("SequenceConstruct", ["x", "x"], ["s"]),
        node("ConcatFromSequence", ["s"], ["y"], axis=-1, new_axis=1),
    ]
    listed, joined = on_secrets(model_of(nodes, {"x": X}, ["s", "y"]), X)
    np.testing.assert_array_equal(listed, [X, X])
    np.testing.assert_array_equal(joined, np.stack([X, X], -1))


@pytest.mark.parametrize("fill", [-np.inf, -1e10, jax.numpy.bfloat16(-1e9)])
def test_the_places_of_a_mask_stay_secret(fill):
    nodes = [node("Add", ["x", "mask"], ["masked"]), node("Softmax", ["masked"], ["y"])]
    models = [model_of(nodes, {"x": X}, weights={"mask": np.roll(np.float32([fill, 0, 1]), by)}) for by in range(2)]
    one, other = program_texts(map(tallix.onnx.load, models), X)
    assert one == other
    np.testing.assert_allclose(on_secrets(models[0], X), by_onnxruntime(models[0], x=X)[0], atol=1e-4)


def test_an_older_softmax_spans_all_later_axes():
    x = np.stack([X, 2 * X])
    model = model_of([node("Softmax", ["x"], ["y"])], {"x": x}, opset=11)
    np.testing.assert_allclose(on_secrets(model, x), by_onnxruntime(model, x=x)[0], atol=1e-4)


def test_the_function_is_plain_jax():
    function, weights = tallix.onnx.load(dense())
    gradient = jax.grad(lambda weights: jax.vmap(function, (None, 0))(weights, X[:, None]).sum())
    np.testing.assert_allclose(tallix.jit(gradient)(weights)["w"], X.T @ np.ones((2, 2)), atol=1e-4)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda function, weights: function(weights, X.T), r"'x' was exported as \[any, 3\], and is \[3, 2\] here"),
        (lambda function, weights: function(X, X), "first argument is its weights"),
        (lambda function, weights: function({}, X), "they lack 'w'"),
        (lambda function, weights: function({"w": W.T}, X), r"'w' must be \[3, 2\]"),
    ],
)
def test_unfit_arguments_are_named(call, cause):
    with pytest.raises(tallix.InputError, match=cause):
        call(*tallix.onnx.load(dense()))


def command(folder, *arguments):
    return subprocess.run([*COMMAND, *arguments], cwd=folder, capture_output=True, text=True)


def test_export_writes_what_run_takes(tmp_path):
    onnx.save(dense("input.1", 'it\'s/a "poids" é'), tmp_path / "my model.onnx")
    np.save(tmp_path / "input_1.npy", X)
    exported = command(tmp_path, "export", "my model.onnx", "--batch", "2")
    assert exported.stderr == "input_1: float32[2, 3]\n"
    assert (tmp_path / "my model.weights.npz").stat().st_mode & 0o777 == 0o600
    ran = command(tmp_path, *shlex.split(exported.stdout)[1:], "--output", "y.npy")
    assert ran.returncode == 0, ran.stderr
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), X @ W, atol=1e-4)
    assert "layer dense " in command(tmp_path, "explain", "my model.mlir").stdout


def test_export_asks_for_floats_for_a_classical_model(tmp_path):
    scaler = node("Scaler", ["x"], ["y"], domain="ai.onnx.ml", offset=[1.0], scale=[1e-9])
    onnx.save(model_of([scaler], {"x": X}), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", X)
    exported = command(tmp_path, "export", "model.onnx", "--shape", "x=2,3")
    command(tmp_path, *shlex.split(exported.stdout)[1:], "--output", "y.npy")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), (X - 1) * 1e-9, 1e-6)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["absent.onnx"], 3, "cannot read 'absent.onnx'"),
        (["model.onnx", "--shape", "z=1,3"], 2, "the model takes x"),
        (["model.onnx", "--shape", "1,4"], 4, "exported as"),
        (["model.onnx", "--program", "model.onnx"], 2, "three different files"),
        (["model.onnx", "--weights", "absent/w.npz"], 1, "cannot write 'absent/w.npz'"),
    ],
)
def test_a_failed_export_says_why_and_writes_nothing(tmp_path, arguments, status, cause):
    onnx.save(dense(), tmp_path / "model.onnx")
    failed = command(tmp_path, "export", *arguments)
    assert (failed.returncode, cause in failed.stderr) == (status, True), failed.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
