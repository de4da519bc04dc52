"""skl2onnx merges constants that are equal. A program would then show that a fitted value equals another."""

from __future__ import annotations

import dataclasses
import re

from tallix.onnx._graph import Graph, Step, Use

# A node with no name of its own gets a count, which the merging changes.
_COUNTED_NAME = re.compile(r"N\d+")


def _in_order_of_need(graph: Graph) -> list[Step]:
    """Depth first from the outputs. The file's own order depends on which constants were merged."""
    makers = {name: step for step in graph.steps for name in step.outputs}
    ordered = []
    pending = graph.outputs[::-1]
    while pending:
        step = makers.get(pending[-1])
        if step is None:
            pending.pop()
        elif missing := [name for name in step.names(*Use) if name in makers]:
            pending += missing[::-1]
        else:
            ordered.append(step)
            for name in step.outputs:
                makers.pop(name, None)
    return ordered


def unshared(graph: Graph) -> Graph:
    """Each reader of a weight gets its own, named after the reader."""
    weights = {name: weight for name, weight in graph.weights.items() if name in graph.outputs}
    steps = []
    for step in _in_order_of_need(graph):
        operands = list(step.operands)
        for position, operand in enumerate(step.operands):
            if operand.name in graph.weights:
                name = f"{step.outputs[0]}.{operand.keyword or position}"
                weights[name] = graph.weights[operand.name]
                operands[position] = dataclasses.replace(operand, name=name)
        layer = step.op if _COUNTED_NAME.fullmatch(step.layer) else step.layer
        steps.append(dataclasses.replace(step, layer=layer, operands=tuple(operands)))
    return dataclasses.replace(graph, steps=steps, weights=weights)
