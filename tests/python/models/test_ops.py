"""ONNX's own node tests, for each op in the table, on secret inputs."""

import collections
import functools
import os
import re
import warnings

import jax
import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import tallix
import tallix.onnx
from daemons import ROOT
from tallix.onnx._graph import Use
from tallix.onnx._registry import OPS

# What the table's rows leave out. A case must be refused, and for one of these reasons, or else pass.
LIMITS = ["FLOAT8", "FLOAT6", "FLOAT4", "INT4", "INT2", "STRING", "_string", "is no tensor"]
# ONNX has no cases for these, or only ones on text. The other files here test them.
WITHOUT_CASES = {name for domain, name in OPS if domain} - {"ArrayFeatureExtractor", "Binarizer"}
WITHOUT_CASES |= {"ConcatFromSequence", "SequenceAt", "SequenceConstruct"}
# The attributes that have values beyond those that are supported.
PARTIAL = ["activations", "aggregate_function", "input_forget", "one_class", "post_transform"]
# ONNX's own tolerance is relative. Fixed point's error is absolute.
FIXED_POINT_SLACK = 1e-3


@functools.cache
def cases_by_op():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    by_op = collections.defaultdict(list)
    for case in cases:
        if len(case.model.graph.node) == 1 and "_expanded" not in case.name:
            (node,) = case.model.graph.node
            by_op[node.domain, node.op_type].append(case)
    return by_op


def as_array(given):
    return onnx.numpy_helper.to_array(given) if isinstance(given, onnx.TensorProto) else np.asarray(given)


def run(case, **options):
    """Gives pairs of a result and what it should be. Inputs that are shapes or axes must be known, and so are fixed."""
    function, weights = tallix.onnx.load(case.model)
    (node,) = case.model.graph.node
    entry = OPS.get((node.domain, node.op_type))
    static = {name for position, name in enumerate(node.input) if entry.use_of(position) is Use.STATIC}
    ((inputs, expected),) = case.data_sets
    given = {value.name: as_array(array) for value, array in zip(case.model.graph.input, inputs, strict=True)}

    def on_secrets(weights, secrets):
        return function(weights, *(given[name] if name in static else secrets[name] for name in given))

    secrets = {name: array for name, array in given.items() if name not in static}
    results = tallix.jit(on_secrets, compare=False, **options)(weights, secrets)
    return zip(jax.tree.leaves(results), map(as_array, jax.tree.leaves(expected)), strict=True)


def check(case, slack=0.0, **options):
    for result, expected in run(case, **options):
        assert (result.shape, result.dtype) == (expected.shape, jax.dtypes.canonicalize_dtype(expected.dtype))
        if jax.numpy.issubdtype(expected.dtype, np.floating):
            # As ONNX's own runner does, a narrow float may be two units off.
            rtol = max(case.rtol, 2 * float(jax.numpy.finfo(expected.dtype).eps))
            np.testing.assert_allclose(np.float64(result), np.float64(expected), rtol, case.atol + slack)
        else:
            np.testing.assert_array_equal(result, expected)


def fits_fixed_point(case):
    """Its numbers are finite and in range, and do not hang on the digits below one unit."""
    ((inputs, expected),) = case.data_sets
    arrays = [
        array
        for array in map(as_array, jax.tree.leaves([inputs, expected]))
        if jax.numpy.issubdtype(array.dtype, np.floating)
    ]
    is_in_range = all((np.abs(np.float64(array)) < 2**20).all() for array in arrays)
    return is_in_range and "near_negative_one" not in case.name


def refusal(case):
    """Why the case is outside what is claimed, if it is."""
    try:
        tallix.onnx.load(case.model)
    except tallix.ProgramError as error:
        assert any(limit in str(error) for limit in LIMITS), f"{case.name}: {error}"
        return str(error)
    # A mask that is drawn at random has no one right value. Whether it is drawn is an input, so load cannot tell.
    return "training" if case.name.startswith("test_training_dropout") and "zero_ratio" not in case.name else None


def claimed(key):
    return [case for case in cases_by_op()[key] if refusal(case) is None]


KEYS = sorted([("", "Constant"), *OPS])


@pytest.mark.parametrize("key", [key for key in KEYS if key[1] not in WITHOUT_CASES], ids=lambda key: key[1])
def test_onnxs_own_cases_pass_with_floats_and_in_fixed_point(key):
    assert claimed(key)
    for case in claimed(key):
        print(case.name)
        with jax.enable_x64(True):
            check(case, numbers="float")
        if fits_fixed_point(case):
            check(case, slack=FIXED_POINT_SLACK, numbers="fixed")


def limits(entry):
    """The attributes of the newest opset that the op does not take, or takes only some values of."""
    schema = onnx.defs.get_schema(entry.name, domain=entry.domain)
    lacking = sorted(schema.attributes.keys() - entry.attribute_names())
    notes = [entry.note] if entry.note else []
    notes += [f"no {', '.join(f'`{name}`' for name in lacking)}"] if lacking else []
    notes += [f"`{name}` only {', '.join(map(str, entry.choices[name]))}" for name in PARTIAL if name in entry.choices]
    return "; ".join(notes)


def table():
    plain = ["Constant"]
    rows = []
    for key in sorted(OPS):
        entry = OPS[key]
        if limits(entry):
            rows.append(f"| {entry.name} | {limits(entry)} |")
        else:
            plain.append(entry.name)
    return "\n".join(["| Op | Limits |", "| --- | --- |", f"| {', '.join(sorted(plain))} | none |", *rows])


def test_the_manual_lists_the_ops():
    page = ROOT / "docs/onnx-ops.md"
    written = re.sub(r"(?s)(<!-- generated -->\n).*(\n<!-- end -->)", lambda m: m[1] + table() + m[2], page.read_text())
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(written)
    assert page.read_text() == written
