"""An ONNX file as a model. Only standard operators are run, and only its own folder is read."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx.inliner
import onnxruntime
from google.protobuf.message import DecodeError, Message
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, numpy_helper
from onnx.external_data_helper import load_external_data_for_tensor

from symprobe.sources.functions.arrays import as_array, numbered
from symprobe.sources.functions.batch_axes import HALF_TOLERANCE, TOLERANCE, close, far_apart
from symprobe.sources.functions.model import FunctionModel
from symprobe.sources.functions.runtime import Converter, ForwardPass, Review, Runtime, one_by_one
from symprobe.sources.network import Network
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.remarks import Remark
from symprobe.tasks.examination import Interface

STANDARD = {"": "", "ai.onnx": "", "ai.onnx.ml": "ai.onnx.ml"}
WEIGHTED = {"Gemm", "MatMul", "Conv", "ConvTranspose", "LSTM", "GRU", "RNN"}
UNWEIGHTED = re.compile(
    r"(Leaky|P)?Relu|[CGS]?[Ee]lu|Tanh|(Hard)?Sigmoid|(Hard)?Swish|Mish|(Log)?Soft\w+"
    r"|\w+Normalization|\w+Pool|Attention"
)
# What sets the name of a state that goes in apart from its name as it comes out.
DIRECTION = re.compile(r"(?<![a-z])(in|out)(put)?(?![a-z])|prev|next|new|[\W_]|(?<=[hc])[0n]$")
NAME_KEYS = ("action_names", "output_names", "joint_names", "dof_names", "names", "labels")


class Ports(NamedTuple):
    """`states` gives, for each input that is a memory, the output with its next value."""

    observation: ValueInfoProto
    states: dict[str, str]
    outputs: list[str]


def read_onnx(source: str | Path | ModelProto) -> ModelProto:
    """A checked copy that holds all its weights, with its own functions written out."""
    model, name, folder = ModelProto(), "The ONNX model", None
    if isinstance(source, ModelProto):
        model.CopyFrom(source)
    else:
        name, folder = str(source), Path(source).parent.resolve()
        with suppress(DecodeError):
            model = onnx.load(source, format="protobuf", load_external_data=False)
    if not model.graph.output:
        raise SymprobeError(f"{name} is damaged, or is no ONNX model. Export or download it again.")
    for tensor in _all(TensorProto, model):
        if tensor.data_location == TensorProto.EXTERNAL:
            _load_weights(tensor, name, folder)
    model = onnx.inliner.inline_local_functions(model) if model.functions else model
    for node in _all(NodeProto, model):
        if node.domain not in STANDARD or not onnx.defs.has(node.op_type, STANDARD[node.domain]):
            raise SymprobeError(
                f"{name} has the operator {node.domain}.{node.op_type}, and only ONNX's standard "
                "ones are run. Export it without custom operators or a runtime's optimisations."
            )
    return model


def session_of(model: ModelProto) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors are raised as well
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0").split(",")[0] or 0)
    try:
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # its errors have no common class
        raise SymprobeError(f"onnxruntime cannot run this model: {error}") from error


def ports_of(model: ModelProto) -> Ports:
    """A state is an input that an output matches in shape: by its name, or else by its order."""
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [port for port in model.graph.input if port.name not in weights]
    outputs, states = list(model.graph.output), {}

    def same_name(one: ValueInfoProto, other: ValueInfoProto) -> bool:
        return DIRECTION.sub("", one.name.lower()) == DIRECTION.sub("", other.name.lower()) != ""

    def same_shape(one: ValueInfoProto, other: ValueInfoProto) -> bool:
        ours, theirs = shape_of(one), shape_of(other)
        sizes = zip(ours, theirs, strict=False)
        return len(ours) == len(theirs) and all(a == b or not (a and b) for a, b in sizes)

    for matches in same_name, same_shape:
        for port in inputs[::-1]:
            matching = [other for other in outputs if matches(port, other)]
            if matching and len(inputs) > 1 and len(outputs) > 1:
                states[port.name] = matching[-1].name
                inputs.remove(port)
                outputs.remove(matching[-1])
    if len(inputs) != 1:
        raise SymprobeError(
            f"The ONNX model takes {listing(port.name for port in inputs)} beside any recurrent "
            "state, and symprobe feeds it only one input. Export it with one or, in Python, probe "
            "a function that divides each batch of observations among them:\n"
            "  lambda x: session.run(None, {'first': x[:, :3], 'second': x[:, 3:]})[0]"
        )
    return Ports(inputs[0], states, [port.name for port in outputs])


def shape_of(port: ValueInfoProto) -> list[int]:
    """With 0 where any size will do."""
    return [max(axis.dim_value, 0) for axis in port.type.tensor_type.shape.dim]


def type_of(port: ValueInfoProto) -> np.dtype[Any]:
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type))


def zeros_for(model: ModelProto, names: Collection[str], count: int) -> dict[str, Array]:
    """For these inputs, with `count` rows where any number will do."""
    ports = (port for port in model.graph.input if port.name in names)
    return {p.name: np.zeros([size or count for size in shape_of(p)], type_of(p)) for p in ports}


def run_session(session: Any, names: Sequence[str], feed: dict[str, Array]) -> dict[str, Any]:
    try:
        return dict(zip(names, session.run(names, feed), strict=True))
    except Exception as error:  # its errors have no common class
        raise SymprobeError(f"The ONNX model fails on these inputs: {error}") from error


def onnx_model(network: Network, interface: Interface) -> FunctionModel:
    source: Any = network.agent
    model = read_onnx(source)
    graph = OnnxGraph(model, ports_of(model))
    examples = graph.fitted(interface.examples[far_apart(len(interface.examples))])
    # Rows are fed one by one only if they must be, which is many times slower.
    if graph.fixed_batch and not graph.remembers:
        free = OnnxGraph(_with_any_batch(model, graph.ports), graph.ports)
        with suppress(SymprobeError):
            ours, theirs = (own.run(examples, len(examples), None) for own in (graph, free))
            pairs = zip(ours.layers.values(), theirs.layers.values(), strict=True)
            if all(close(a.ravel(), b.ravel(), graph.tolerance) for a, b in pairs):
                graph = free
    return FunctionModel(graph, network, interface)


class OnnxGraph(Runtime):
    """`fixed_batch` is the size of batch that it was exported for, or 0 for any."""

    def __init__(self, model: ModelProto, ports: Ports) -> None:
        self.model, self.ports, self.remembers = model, ports, bool(ports.states)
        self.tolerance = HALF_TOLERANCE if type_of(ports.observation) == np.float16 else TOLERANCE
        (shape,) = (shape_of(p) for p in model.graph.input if p.name == ports.observation.name)
        self.fixed_batch = 1 if len(shape) == 1 and shape[0] else shape[0] if shape else 0
        self._layers = _layer_names(model, ports)

    def output_names(self, count: int) -> Sequence[str]:
        """From the metadata, if it lists that many: as JSON, or between commas."""
        metadata = {entry.key.lower(): entry.value for entry in self.model.metadata_props}
        for text in (metadata[key] for key in NAME_KEYS if key in metadata):
            names = text.split(",")
            with suppress(ValueError):
                names = json.loads(text)
            if isinstance(names, list) and len(names) == count:
                return [str(name).strip(" []'") for name in names]
        return []

    def converters(self, examples: Array) -> list[Converter]:
        return [self.fitted]

    def fitted(self, rows: Array) -> Array:
        """In the type and the shape that the model takes, with pictures' channels in its place."""
        port = self.ports.observation
        declared, given = shape_of(port), list(rows.shape[1:])
        wanted = declared[1:] or ([] if given in ([], [1]) else declared)
        rows = rows.astype(type_of(port), copy=False)
        moved = [np.moveaxis(rows, 1, -1), np.moveaxis(rows, -1, 1)] if len(given) == 3 else []
        for own in rows, *moved:
            sizes = zip(own.shape[1:], wanted, strict=False)
            if not declared or (len(given) == len(wanted) and all(b in (0, a) for a, b in sizes)):
                return own
        shape = [size or 1 for size in wanted]  # such as an axis for time
        if np.prod(shape) == np.prod(given) and (len(given) == 1 or not moved):
            return rows.reshape(len(rows), *shape)
        raise SymprobeError(
            f"The ONNX model takes {port.name!r} of shape {tuple(wanted)}, but each input has "
            f"{tuple(given)}." + (" Choose the pictures' size with --image-size." if moved else "")
        )

    def run(self, inputs: Any, count: int, memory: Any, *, layers: bool = True) -> ForwardPass:
        if self.fixed_batch:
            return one_by_one(partial(self._row, layers=layers), inputs, memory)
        return self._batch(inputs, count, memory, layers)

    def review(self, inputs: Callable[[], Any], count: int) -> Review:
        note = f"Its inputs {listing(self.ports.states)} were read as a memory that starts at 0."
        return Review([Remark(note)] if self.remembers else [])

    def untrained(self, seed: int) -> "OnnxGraph":
        """The entries of each weight and bias are shuffled. Other constants are no part of what
        was learned, such as the statistics of the observations, and stay."""
        model, rng = deepcopy(self.model), np.random.default_rng(seed)
        for tensor in _weights(model, self.ports):
            values = numpy_helper.to_array(tensor)
            if values.ndim > 1 or values.dtype.kind == "f":
                shuffled = rng.permutation(values.ravel()).reshape(values.shape)
                tensor.CopyFrom(numpy_helper.from_array(shuffled, tensor.name))
        return OnnxGraph(model, self.ports)

    @cached_property
    def _session(self) -> Any:
        """With every layer as a further output."""
        model, given = deepcopy(self.model), {port.name for port in self.model.graph.output}
        model.graph.output.extend(ValueInfoProto(name=n) for n in self._layers if n not in given)
        return session_of(model)

    def _row(self, row: Array, memory: Any, layers: bool) -> ForwardPass:
        """One row fills the whole of a fixed batch."""
        size = self.fixed_batch
        if size == 1:
            has_no_batch = len(shape_of(self.ports.observation)) < row.ndim
            return self._batch(row[0] if has_no_batch else row, 1, memory, layers)
        found = self._batch(np.repeat(row, size, axis=0), size, memory, layers)
        first = (
            {name: a.take(0, a.shape.index(size)) for name, a in own.items() if size in a.shape}
            for own in found[:2]
        )
        return ForwardPass(next(first), next(first), found.memory)

    def _batch(self, inputs: Array, count: int, memory: Any, layers: bool) -> ForwardPass:
        observation, states, outputs = self.ports
        memory = memory or zeros_for(self.model, states, count)
        inner = self._layers if layers else {}
        names = list(dict.fromkeys([*outputs, *states.values(), *inner]))
        found = run_session(self._session, names, {observation.name: inputs, **memory})
        kinds = {n: own.dtype.kind for n, own in found.items() if isinstance(own, np.ndarray)}
        return ForwardPass(
            {inner[n]: as_array(found[n]) for n in inner if kinds.get(n) == "f"},
            {n: as_array(found[n]) for n in outputs if kinds.get(n, "O") in "biuf"},
            {name: found[later] for name, later in states.items()},
        )


def _layer_names(model: ModelProto, ports: Ports) -> dict[str, str]:
    """From the tensors that count as layers to their names, which are torch's where it left any.

    An activation is named after its input, as in `fc1.relu`.
    """
    derived, names = _derived(model, ports), dict[str, str]()
    makers = {name: node for node in model.graph.node for name in node.output}
    for node in model.graph.node:
        own, kind = next(filter(None, node.output), ""), node.op_type
        given = [name for name in node.input if name in derived]
        if not given or own not in derived:
            continue
        weight = next((name for name in node.input if name.endswith(".weight")), "")
        path = node.name.removeprefix("node_").removesuffix(f"/{kind}").strip("/").replace("/", ".")
        if kind in WEIGHTED or (kind == "Add" and len(given) > 1):
            names[own] = weight.removesuffix(".weight") or path or kind.lower()
        elif kind == "Add" and given[0] in names and makers[given[0]].op_type == "MatMul":
            names[own] = names.pop(given[0])  # its bias
        elif UNWEIGHTED.fullmatch(kind):
            names[own] = f"{names[given[0]]}.{kind.lower()}" if given[0] in names else path or kind
    # An output that was never named has a number.
    names |= {name: name for name in ports.outputs if not (name.isdecimal() and name in names)}
    return dict(zip(names, numbered(names.values()), strict=True))


def _derived(model: ModelProto, ports: Ports) -> set[str]:
    """The tensors whose values depend on the inputs."""
    derived = {ports.observation.name, *ports.states}
    for node in model.graph.node:
        read = (name for inner in _all(NodeProto, node) for name in inner.input)
        if node.op_type not in ("Shape", "Size") and not derived.isdisjoint(read):
            derived.update(node.output)
    return derived - {""}


def _weights(model: ModelProto, ports: Ports) -> list[TensorProto]:
    """The constants behind the weights, biases and embeddings, also where they are transposed."""
    derived, wanted = _derived(model, ports), set[str]()
    nodes = list(_all(NodeProto, model))
    products = {name for node in nodes if node.op_type == "MatMul" for name in node.output}
    constants = {tensor.name: tensor for tensor in _all(TensorProto, model)}
    for node in reversed(nodes):
        if node.op_type == "Constant":
            constants[node.output[0]] = node.attribute[0].t
        is_bias = node.op_type == "Add" and not products.isdisjoint(node.input)
        looks_up = node.op_type == "Gather" and node.input[1] in derived
        if node.op_type in WEIGHTED or is_bias or looks_up or not wanted.isdisjoint(node.output):
            wanted.update(set(node.input) - derived)
    return [
        constants[name]
        for name in sorted(wanted - {""})
        if name in constants and constants[name].dims
    ]


def _with_any_batch(model: ModelProto, ports: Ports) -> ModelProto:
    free = deepcopy(model)
    del free.graph.value_info[:]
    for port in free.graph.output:
        port.type.tensor_type.ClearField("shape")
    (port,) = (own for own in free.graph.input if own.name == ports.observation.name)
    port.type.tensor_type.shape.dim[0].dim_param = "batch"
    return free


def _load_weights(tensor: TensorProto, name: str, folder: Path | None) -> None:
    places = [entry.value for entry in tensor.external_data if entry.key == "location"]
    if folder is None:
        raise SymprobeError(f"{name} lacks the weights in {listing(places)}. Pass its path.")
    if any(folder not in (folder / place).resolve().parents for place in places):
        raise SymprobeError(
            f"{name} keeps weights in {listing(places)}, which is outside its folder, and so is "
            "not read. Save the model with its weights beside it."
        )
    try:
        load_external_data_for_tensor(tensor, str(folder))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise SymprobeError(f"{name} needs its weights in {listing(places)}: {error}") from error
    tensor.data_location = TensorProto.DEFAULT
    del tensor.external_data[:]


def _all(kind: type[Message], message: Any) -> Iterator[Any]:
    """Every part of this kind, also in subgraphs, functions and attributes."""
    if isinstance(message, kind):
        yield message
    if not isinstance(message, TensorProto):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if isinstance(value, Message) else value:
                    yield from _all(kind, part)
