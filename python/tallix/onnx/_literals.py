"""Which of a file's constants the model's code spells out. All others may have been learned, and stay secret.

An exponent, an epsilon or the 0.5 of a GELU must be public for the compiler to know the function that it belongs to.
The choice goes by where a constant came from and not by its value, so that models of one shape give one program.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx

from tallix.onnx._types import is_float

# What `torch.onnx.export` records: the module's tensors, that a value is one of them, and what its optimiser
# computed a value from.
_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_TENSOR_KIND = "pkg.torch.export.graph_signature.InputSpec.kind"
_FOLDED_FROM = "pkg.onnxscript.optimizer.folded_from"
# The optimiser's fusions copy parameters with no record, under other names than these.
_LITERALS_NAME = re.compile(r"val_\d+")


def metadata(entries: Iterable[Any]) -> dict[str, str]:
    return {entry.key: entry.value for entry in entries}


@dataclasses.dataclass(frozen=True)
class Origins:
    """What a file says of where its constants came from."""

    #: The parameters, buffers and other tensors of a PyTorch module, or None if the file has no such record.
    module_tensors: frozenset[str] | None
    #: The metadata of each value.
    records: dict[str, dict[str, str]]

    @classmethod
    def of(cls, graph: onnx.GraphProto) -> Origins:
        signature = metadata(graph.metadata_props).get(_SIGNATURE)
        tensors = None if signature is None else frozenset(re.findall(r"target='([^']*)'", signature))
        return cls(tensors, {value.name: metadata(value.metadata_props) for value in graph.value_info})

    def is_literal_node(self, array: np.ndarray) -> bool:
        """For a `Constant`. Some converters put weights in such nodes, though PyTorch's newer exporter does not."""
        holds_no_tensors = self.module_tensors is not None
        return array.ndim == 0 or (holds_no_tensors and not is_float(array.dtype))

    def is_literal_initializer(self, name: str, array: np.ndarray) -> bool:
        """PyTorch's optimiser makes initializers of literals too. Only its record tells those from the others."""
        record = self.records.get(name)
        if self.module_tensors is None or record is None or _TENSOR_KIND in record:
            return False
        if _FOLDED_FROM not in record and not _LITERALS_NAME.fullmatch(name):
            return False
        sources = {name, *re.findall(r"'([^']*)'", record.get(_FOLDED_FROM, ""))}
        return sources.isdisjoint(self.module_tensors) and self.is_literal_node(array)
