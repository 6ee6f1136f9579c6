"""An ONNX model, averaged within one graph of standard operators."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, compose, helper, numpy_helper

from symprobe.sources.averaging.branches import Branches
from symprobe.sources.onnx_model import ports_of, run_session, session_of, type_of, zeros_for
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError

MAX_OUTPUTS = 4_096  # numbers in one output, which a matrix maps back


def averaged_onnx(
    model: ModelProto, branches: Branches, acting: str, examples: Array
) -> ModelProto:
    """With the same ports and metadata. A state's last axis holds one branch's after another's.

    Where the graph allows, the branches are the rows of one batch, so that each weight is stored
    and read once. Otherwise each has a copy of the graph.
    """
    elements = range(len(branches))
    shapes = {name: array.shape for name, array in _steps(model, examples).items()}
    apart = _Builder(model, branches, acting, shapes).built([[element] for element in elements])
    together = _Builder(model, branches, acting, shapes).built([elements])
    expected = _steps(apart, examples)
    with suppress(SymprobeError):
        found = _steps(together, examples)
        if all(
            a.shape == found[n].shape and np.allclose(a, found[n], 1e-4, 1e-4)
            for n, a in expected.items()
        ):
            return together
    return apart


def _steps(model: ModelProto, examples: Array) -> dict[str, Array]:
    """Its outputs after a few steps, in batches of one or of the size that it demands."""
    session, (observation, states, _) = session_of(model), ports_of(model)
    feed = zeros_for(model, [observation.name, *states], 1)
    for step in range(3):
        like = feed[observation.name]
        shape = like.shape if like.size >= examples[0].size else examples[:1].shape
        feed[observation.name] = np.resize(np.roll(examples, step, 0), shape).astype(like.dtype)
        found = run_session(session, [port.name for port in model.graph.output], feed)
        feed |= {name: found[later] for name, later in states.items()}
    return found | {observation.name: feed[observation.name]}


class _Builder:
    """`shapes` are those of the observation and the outputs in a trial run."""

    def __init__(
        self,
        original: ModelProto,
        branches: Branches,
        acting: str,
        shapes: dict[str, tuple[int, ...]],
    ) -> None:
        self.original, self.branches, self.acting, self.shapes = original, branches, acting, shapes
        self.ports, self.model = ports_of(original), deepcopy(original)
        self.rows = prod(shapes[self.ports.observation.name]) // prod(branches.inward.shape)
        self.model.ir_version = max(original.ir_version, 4)  # weights need not be inputs too
        for field in "node", "initializer", "sparse_initializer", "value_info", "input":
            self.model.graph.ClearField(field)
        kept = self.ports.observation.name, *self.ports.states
        self.model.graph.input.extend(port for port in original.graph.input if port.name in kept)

    def built(self, batches: Sequence[Sequence[int]]) -> ModelProto:
        """With a copy of the graph for each batch of elements."""
        graph, (observation, states, outputs) = self.model.graph, self.ports
        prefixes = [f"branch{batch[0]}/" for batch in batches]
        for prefix, batch in zip(prefixes, batches, strict=True):
            self._name(self._images(observation, batch), prefix + observation.name)
            for name, later in states.items():
                *_, width = shape = self.shapes[later]
                own = name
                if len(batches) > 1:
                    columns = batch[0] * width + np.arange(width)
                    own = self._add("Gather", name, columns, axis=len(shape) - 1)
                self._name(self._widened(own, shape, 1), prefix + name)
            copy = compose.add_prefix_graph(self.original.graph, prefix)
            if len(batch) > 1:
                _free_batch(copy)
            graph.node.extend(copy.node)
            graph.initializer.extend(copy.initializer)
        for port in graph.output:
            parts, shape = [prefix + port.name for prefix in prefixes], self.shapes[port.name]
            if port.name in outputs:
                self._name(self._mean(port, parts, batches), port.name)
            elif len(batches) > 1:
                self._name(self._add("Concat", *parts, axis=len(shape) - 1), port.name)
            else:
                self._name(self._widened(parts[0], shape, len(self.branches)), port.name)
        for port in *graph.input, *graph.output:
            axes, later = port.type.tensor_type.shape.dim, states.get(port.name, port.name)
            if axes and later in states.values():
                axes[-1].dim_value = len(self.branches) * self.shapes[later][-1]
        return self.model

    def _images(self, port: ValueInfoProto, batch: Sequence[int]) -> str:
        inward, shape, rows = self.branches.inward, self.shapes[port.name], list(batch)
        own = self._reshaped(port.name, shape, (self.rows, prod(inward.shape)))
        own = self._add("Gather", own, inward.source[rows].ravel(), axis=1)
        for operator, values, neutral in (
            ("Mul", inward.sign[rows], 1),
            ("Add", inward.offset[rows], 0),
        ):
            if (values != neutral).any():
                own = self._add(operator, own, values.ravel().astype(type_of(port)))
        return self._add("Reshape", own, np.array([-1, *shape[1:]]))

    def _mean(
        self, port: ValueInfoProto, parts: list[str], batches: Sequence[Sequence[int]]
    ) -> str:
        shape, order = self.shapes[port.name], len(self.branches)
        if (size := prod(shape) // self.rows) > MAX_OUTPUTS or type_of(port).kind != "f":
            raise SymprobeError(
                f"The output {port.name!r} cannot be averaged. Export only outputs of up to "
                f"{MAX_OUTPUTS:,} real numbers, such as the actions or a score for each."
            )
        weights, offset = np.zeros((order, size, size)), np.zeros(size)
        if back := self.branches.back(port.name, size, port.name == self.acting):
            weights[np.arange(order)[:, None], back.source, np.arange(size)] = back.sign / order
            offset = back.offset.mean(axis=0)
        else:
            weights[0] = np.eye(size)
        terms = []
        for part, batch in zip(parts, batches, strict=True):
            matrix = weights[list(batch)].reshape(-1, size).astype(type_of(port))
            rows = self._add("Reshape", part, np.array([-1, len(matrix)]))
            terms.append(self._add("MatMul", rows, matrix))
        total = reduce(lambda earlier, term: self._add("Add", earlier, term), terms)
        if offset.any():
            total = self._add("Add", total, offset.astype(type_of(port)))
        return self._reshaped(total, (self.rows, size), shape)

    def _widened(self, state: str, shape: tuple[int, ...], times: int) -> str:
        """With its last axis that many times as wide as the original's, at the batch's expense."""
        target = [*[0] * (len(shape) - 2), -1, times * shape[-1]]
        return self._add("Reshape", state, np.array(target[-len(shape) :]))

    def _reshaped(self, tensor: str, shape: tuple[int, ...], wanted: tuple[int, ...]) -> str:
        target = np.array([-1, *wanted[1:]])
        return tensor if shape == wanted else self._add("Reshape", tensor, target)

    def _add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        graph, names = self.model.graph, []
        for own in inputs:
            if not isinstance(own, str):
                name = f"mirror/constant{len(graph.initializer)}"
                graph.initializer.append(numpy_helper.from_array(own, name))
            names.append(own if isinstance(own, str) else name)
        output = f"mirror/{operator}{len(graph.node)}"
        graph.node.append(helper.make_node(operator, names, [output], output, **attributes))
        return output

    def _name(self, tensor: str, name: str) -> None:
        """Renames what the latest node gives."""
        node: NodeProto = self.model.graph.node[-1]
        assert node.output[0] == tensor
        node.output[0] = name


def _free_batch(graph: GraphProto) -> None:
    """Exporters write a batch of one into constant shapes. It is taken to be their last inner 1."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    for node in graph.node:
        if node.op_type == "Reshape" and node.input[1] in constants:
            shape = numpy_helper.to_array(tensor := constants[node.input[1]]).copy()
            if shape.tolist() == [1, -1]:
                shape[0] = 0  # as it comes
                node.ClearField("attribute")
            elif -1 not in shape:
                shape[np.flatnonzero(shape[:-1] == 1)[-1:]] = -1
            tensor.CopyFrom(numpy_helper.from_array(shape, tensor.name))
