"""Everything that a torch module computes in one call: its submodules and its functions."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from symprobe.sources.functions.arrays import as_array, numbered
from symprobe.sources.torch.isolation import is_compiled
from symprobe.support.arrays import Array

PASS_THROUGH = (nn.Flatten, nn.Unflatten, nn.Identity, nn.Dropout)
FUNCTIONS = {
    "fc": "linear bilinear",
    "conv": "conv1d conv2d conv3d",
    "activation": "relu relu6 leaky_relu prelu rrelu elu selu celu gelu silu mish tanh sigmoid "
    "logsigmoid log_sigmoid softplus softsign hardtanh hardswish hardsigmoid glu",
    "norm": "layer_norm rms_norm group_norm batch_norm instance_norm normalize",
    "rnn": "lstm gru rnn_tanh rnn_relu lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell",
    "other": "embedding scaled_dot_product_attention multi_head_attention_forward",
}
WEIGHTED = ("fc", "conv", "rnn")
REARRANGING = ("flatten", "reshape", "contiguous", "clone", "to", "float")
DRAWS = ("multinomial", "bernoulli", "normal", "normal_", "randn_like")
KINDS = {function: kind for kind, names in FUNCTIONS.items() for function in names.split()}


@dataclass(eq=False)
class TracedLayer:
    """
    Attributes:
        path: The name of the submodule that it was computed in.
        kind: A key of `FUNCTIONS`, or `input`.
        follows: The layer that is its input, if one is.
    """

    name: str
    path: str
    kind: str
    values: Array
    follows: "TracedLayer | None" = None


class Greedy(TorchFunctionMode):
    """Whatever is drawn from a categorical, normal or Bernoulli distribution is the likeliest.

    With `contrary`, it is something else, which shows what depends on the draw.
    """

    def __init__(self, contrary: bool = False) -> None:
        self.sampled, self._contrary = False, contrary

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, contrary = getattr(func, "__name__", ""), self._contrary
        if name not in DRAWS or not args or not isinstance(args[0], Tensor):
            return func(*args, **kwargs or {})
        self.sampled, given = True, args[0]
        if name == "multinomial":
            return (-given if contrary else given).argmax(dim=-1, keepdim=True)
        if name == "bernoulli":
            return (1 - given if contrary else given).round()
        if name == "normal":  # it is given the means
            return given + float(contrary)
        return (given if name == "normal_" else given.clone()).fill_(float(contrary))


class Trace(Greedy):
    """The layers, in the order in which they are computed. Made by `tracing`.

    A submodule's output has its name. A function's is named after its input, as in `fc1.relu`,
    or else after the submodule that calls it. A second use of a name is `name#2`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers: list[TracedLayer] = []
        self.ran: set[str] = set()
        self._scopes: list[tuple[str, int]] = [("", 0)]
        # The tensors are kept, so that no later one can take the same memory.
        self._known: dict[tuple[int, int, int], tuple[TracedLayer, Tensor]] = {}
        self._derived: Any = WeakIdKeyDictionary()  # the tensors that were computed from a layer

    def named(self) -> dict[str, TracedLayer]:
        return dict(zip(numbered(own.name for own in self.layers), self.layers, strict=True))

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        function = getattr(func, "__name__", "").partition(".")[0].strip("_")
        given: Any = args[0] if args else None
        follows = self._layer_of(given)  # before an in-place function changes it
        path, kind = self._scopes[-1][0], KINDS.get(function)
        if kind in WEIGHTED and not follows and self._is_derived(given):
            # However it was made, what a layer reads from earlier ones is a layer too.
            name = f"{path or function}.input"
            self._keep(follows := TracedLayer(name, path, "input", as_array(given)), given)
        result = super().__torch_function__(func, types, args, kwargs)
        if not isinstance(output := _first(result), Tensor):
            return result
        if kind:
            owner = follows.name if follows and kind in ("activation", "norm") else path
            name = f"{owner}.{function}" if owner else function
            self._keep(TracedLayer(name, path, kind, as_array(output), follows), output)
        elif follows and function in REARRANGING:
            self._known.setdefault(_identity(output), (follows, output))
        if not kind and any(map(self._is_derived, tree_leaves(args))):
            self._derived[output] = True
        return result

    def enter(self, path: str, *_: Any) -> None:
        self._scopes.append((path, len(self.layers)))
        self.ran.add(path)

    def leave(self, module: nn.Module, inputs: Any, result: Any) -> None:
        path, earlier = self._scopes.pop()
        output = _first(result)
        if not isinstance(output, Tensor) or not output.is_floating_point():
            return
        same = self._layer_of(output)
        innermost = all(name == "parametrizations" for name, _ in module.named_children())
        if not (innermost or isinstance(module, nn.MultiheadAttention)):
            handed_on = any(_identity(output) == _identity(x) for x in inputs)
            if path and not same and not handed_on:  # such as the sum in a residual block
                self._keep(TracedLayer(path, path, "other", as_array(output)), output)
        elif same and same in self.layers[earlier:]:
            same.name = path or "output"
            if isinstance(module, nn.MultiheadAttention):  # it may have moved the batch's axis
                same.values = as_array(output)
        elif not isinstance(module, PASS_THROUGH):
            follows = self._layer_of(inputs[0]) if inputs else None
            self._keep(
                TracedLayer(path or "output", path, "other", as_array(output), follows), output
            )

    def _keep(self, layer: TracedLayer, tensor: Tensor) -> None:
        self.layers.append(layer)
        self._known[_identity(tensor)] = layer, tensor
        self._derived[tensor] = True

    def _is_derived(self, argument: Any) -> bool:
        return isinstance(argument, Tensor) and argument in self._derived

    def _layer_of(self, tensor: Any) -> TracedLayer | None:
        return self._known.get(_identity(tensor), (None,))[0]


def submodules(module: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    """By the names that they have without `torch.compile`. Parametrisations only make weights."""
    for name, part in module.named_modules():
        if "parametrizations" not in name.split(".") and not is_compiled(part):
            yield re.sub(r"_orig_mod\.?", "", name).rstrip("."), part


def is_within(path: str, *outer: str) -> bool:
    """Whether a submodule is one of these, or inside one. The whole module has the path ''."""
    return any(not own or f"{path}.".startswith(f"{own}.") for own in outer)


@contextmanager
def tracing(module: nn.Module) -> Iterator[Trace]:
    trace = Trace()
    with ExitStack() as hooks:
        for path, part in submodules(module):
            if not isinstance(part, torch.jit.ScriptModule):  # which takes no hooks
                hooks.enter_context(part.register_forward_pre_hook(partial(trace.enter, path)))
                hooks.enter_context(part.register_forward_hook(trace.leave))
        with trace:
            yield trace


def _first(result: Any) -> Any:
    """RNNs and attention return their state or their weights after their output."""
    return result[0] if isinstance(result, tuple) and result else result


def _identity(tensor: Any) -> tuple[int, int, int]:
    """The same for a tensor and its reshaped views, until one of them is changed in place."""
    if not isinstance(tensor, Tensor) or tensor.layout != torch.strided:
        return 0, 0, 0
    return tensor.data_ptr(), tensor.numel(), tensor._version
