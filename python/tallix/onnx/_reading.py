"""From an ONNX file to a `Graph`."""

from __future__ import annotations

import collections
import dataclasses
import io
import os
import re
from collections.abc import Iterator
from typing import IO, Any, TypeAlias

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, TensorProto, helper, inliner, numpy_helper

from tallix._errors import InputError, ProgramError
from tallix.onnx import _ops, _types  # noqa: F401 (importing the ops fills their table)
from tallix.onnx._graph import Graph, Input, Operand, Step
from tallix.onnx._literals import Origins, metadata
from tallix.onnx._registry import ML_DOMAIN, OPS, Context, Op

File: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes] | onnx.ModelProto

_CLASSICAL_PRODUCERS = ("skl2onnx", "OnnxMLTools")
# The module that PyTorch ran a node in, and those around it, and then the node's own name.
_SCOPES = "pkg.torch.onnx.name_scopes"
_CONSTANT_DTYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def open_model(file: File) -> onnx.ModelProto:
    if isinstance(file, onnx.ModelProto):
        return file
    is_path = isinstance(file, str | os.PathLike)
    if not (is_path or isinstance(file, bytes) or hasattr(file, "read")):
        raise InputError(
            f"load takes a file or a ModelProto, and not a {type(file).__name__}; convert it to ONNX first"
        )
    name = repr(os.fspath(file)) if isinstance(file, str | os.PathLike) else "the file"
    try:
        return onnx.load(io.BytesIO(file) if isinstance(file, bytes) else file, format="protobuf")
    except OSError as error:
        raise ProgramError(f"cannot read {name}: {error.strerror or error}") from None
    except DecodeError:
        causes = "it may be cut short, a Git LFS pointer, or a checkpoint that has not been exported"
        raise ProgramError(f"{name} is no ONNX model: {causes}") from None
    except (onnx.checker.ValidationError, ValueError) as error:
        raise ProgramError(f"cannot read the weights that {name} keeps in another file: {error}") from None


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _array(tensor: TensorProto) -> np.ndarray:
    if tensor.data_location == TensorProto.EXTERNAL:
        raise InputError(f"the tensor {tensor.name!r} is in another file; load the model by its path")
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError):
        raise ProgramError(f"the data of the tensor {tensor.name!r} does not fit its type") from None


def _attribute(attribute: AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    match attribute.type:
        case AttributeProto.STRING:
            return value.decode(errors="replace")
        case AttributeProto.STRINGS:
            return [text.decode(errors="replace") for text in value]
        case AttributeProto.TENSOR:
            return _array(value)
    return value


@dataclasses.dataclass(frozen=True)
class _Node:
    op: str
    domain: str
    layer: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any] = dataclasses.field(repr=False)

    @classmethod
    def of(cls, node: onnx.NodeProto) -> _Node:
        modules = re.findall(r"'([^']*)'", metadata(node.metadata_props).get(_SCOPES, ""))[:-1]
        layer = next(filter(None, [*reversed(modules), node.name, *node.output]), node.op_type)
        attributes = {attribute.name: _attribute(attribute) for attribute in node.attribute}
        return cls(node.op_type, _domain(node.domain), layer, list(node.input), list(node.output), attributes)

    @property
    def is_constant(self) -> bool:
        return (self.domain, self.op) == ("", "Constant")

    def lacks(self) -> Iterator[str]:
        """What it needs that is not supported."""
        entry = OPS.get((self.domain, self.op))
        if entry is None and not self.is_constant:
            yield f"{self.domain}.{self.op}".removeprefix(".")
            return
        known = {"value", *_CONSTANT_DTYPES} if entry is None else entry.attribute_names()
        for name, value in self.attributes.items():
            choices = entry.choices.get(name) if entry else None
            if name not in known:
                yield f"{self.op} with {name}"
            elif choices is not None:
                refused = [each for each in (value if isinstance(value, list) else [value]) if each not in choices]
                yield from (
                    f"{self.op} with {name}={_types.name_of(each) if name == 'to' else each}" for each in refused
                )


def _live(nodes: list[_Node], outputs: list[str]) -> list[_Node]:
    needed = set(outputs)
    live = []
    for node in reversed(nodes):
        if needed.intersection(node.outputs):
            needed.update(filter(None, node.inputs))
            live.append(node)
    return live[::-1]


def _refuse_unsupported(
    nodes: list[_Node], inputs: list[onnx.ValueInfoProto], constants: dict[str, np.ndarray]
) -> None:
    """Names all that is unsupported at once, each with the first place that needs it."""
    places = collections.defaultdict(list)
    for node in nodes:
        for lack in dict.fromkeys(node.lacks()):
            places[lack].append(node.layer)
    for given in inputs:
        if not given.type.HasField("tensor_type"):
            places["an input that is no tensor"].append(given.name)
        elif given.type.tensor_type.elem_type not in _types.SUPPORTED:
            places[f"an input of {_types.name_of(given.type.tensor_type.elem_type)}"].append(given.name)
    for name, array in constants.items():
        if (element := helper.np_dtype_to_tensor_dtype(array.dtype)) not in _types.SUPPORTED:
            places[f"a constant of {_types.name_of(element)}"].append(name)
    lines = [
        f"\n  {repr(lack)[1:-1]}, at {first!r}" + (f" and {len(others)} more" if others else "")
        for lack, (first, *others) in sorted(places.items())
    ]
    if lines:
        raise ProgramError("the model needs what tallix.onnx does not support:" + "".join(lines))


def _input(given: onnx.ValueInfoProto) -> Input:
    tensor = given.type.tensor_type
    shape = tuple(axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim)
    return Input(given.name, _types.dtype_of(tensor.elem_type), shape if tensor.HasField("shape") else None)


def _constant(node: _Node) -> np.ndarray:
    for name, value in node.attributes.items():
        if name == "value" or name in _CONSTANT_DTYPES:
            return np.asarray(value, _CONSTANT_DTYPES.get(name))
    # `lacks` names what it has instead.
    return np.zeros(())


def _number_text_labels(nodes: list[_Node], constants: dict[str, np.ndarray]) -> None:
    """A classifier's labels that are text become their positions."""
    for name, array in constants.items():
        if array.dtype == object and all(node.op == "ArrayFeatureExtractor" for node in nodes if name in node.inputs):
            constants[name] = np.arange(array.size).reshape(array.shape)


def _step(node: _Node, entry: Op, context: Context, weights: dict[str, np.ndarray]) -> Step:
    """What the node's attributes hold that was learned goes into `weights`."""
    attributes = dict(node.attributes)
    if "context" in entry.attribute_names():
        attributes["context"] = context
    operands = [Operand(name, entry.use_of(position)) for position, name in enumerate(node.inputs)]
    if entry.part is not None:
        try:
            parted = entry.part(**attributes)
        except ProgramError as error:
            raise ProgramError(f"{node.op} at {node.layer!r}: {error}") from None
        except (ValueError, TypeError, LookupError, ZeroDivisionError):
            # The error itself might quote a weight.
            raise ProgramError(f"{node.op} at {node.layer!r}: its attributes do not fit together") from None
        attributes = parted.public
        for keyword, weight in parted.weights.items():
            name = f"{node.outputs[0]}.{keyword}"
            weights[name] = weight
            operands.append(Operand(name, keyword=keyword))
    return Step(node.op, node.layer, entry.function, tuple(operands), tuple(node.outputs), attributes, entry.is_view)


def _check_order(nodes: list[_Node], defined: set[str], outputs: list[str]) -> None:
    defined = {"", *defined}
    for node in nodes:
        if missing := [name for name in node.inputs if name not in defined]:
            raise ProgramError(f"{node.op} at {node.layer!r} reads {missing[0]!r}, which nothing before it defines")
        if again := [name for name in node.outputs if name and name in defined]:
            raise ProgramError(f"{node.op} at {node.layer!r} defines {again[0]!r} a second time")
        defined.update(node.outputs)
    if missing := [name for name in outputs if name not in defined]:
        raise ProgramError(f"nothing defines the output {missing[0]!r}")


def read(model: onnx.ModelProto, most_leaves: int | None, beside: dict[str, np.ndarray] | None = None) -> Graph:
    """`beside` has weights that the model reads but does not hold."""
    if not model.graph.output:
        raise ProgramError("the file is no ONNX model, or one with no outputs")
    opsets = {_domain(entry.domain): entry.version for entry in model.opset_import}
    if model.functions:
        model = inliner.inline_local_functions(model)
    graph = model.graph
    outputs = [output.name for output in graph.output]
    nodes = _live([_Node.of(node) for node in graph.node], outputs)

    origins = Origins.of(graph)
    read_names = {*outputs, *(name for node in nodes for name in node.inputs)}
    initializers = {tensor.name: _array(tensor) for tensor in graph.initializer if tensor.name in read_names}
    initializers |= beside or {}
    _number_text_labels(nodes, initializers)
    in_nodes = {node.outputs[0]: _constant(node) for node in nodes if node.is_constant}
    constants = initializers | in_nodes
    # Older files list their initializers as inputs too.
    initialized = {tensor.name for tensor in graph.initializer}
    inputs = [given for given in graph.input if given.name not in initialized]
    _refuse_unsupported(nodes, inputs, constants)
    _check_order(nodes, {*initializers, *(given.name for given in inputs)}, outputs)

    literal_names = {name for name, array in initializers.items() if origins.is_literal_initializer(name, array)}
    literal_names |= {name for name, array in in_nodes.items() if origins.is_literal_node(array)}
    literals = {name: array for name, array in constants.items() if name in literal_names}
    weights = {name: array for name, array in constants.items() if name not in literal_names}
    steps = []
    for node in nodes:
        if not node.is_constant:
            context = Context(
                opsets.get(node.domain, 1), len(node.outputs), model.producer_name == "pytorch", most_leaves
            )
            steps.append(_step(node, OPS[node.domain, node.op], context, weights))
    is_classical = model.producer_name in _CLASSICAL_PRODUCERS or any(node.domain == ML_DOMAIN for node in nodes)
    return Graph([_input(given) for given in inputs], outputs, steps, weights, literals, is_classical)
