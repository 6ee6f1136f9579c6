"""The paper's network. This module is its one definition; the fast path reads its weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from torch import Tensor, einsum, nn

from symprobe.settings.training import CHANNELS, KERNEL, WIDTH, layer_sizes


@dataclass(frozen=True)
class Head:
    outputs: int
    bias: float | None = None
    hidden_layer: bool = False


class Convolution(nn.Conv2d):
    """On CUDA, a matrix product. cuDNN would round to TF32, which only a global flag prevents."""

    def __init__(self, before: int, channels: int, stride: int) -> None:
        super().__init__(before, channels, KERNEL, stride, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        return self.by_windows(images) if images.is_cuda else super().forward(images)

    def by_windows(self, images: Tensor) -> Tensor:
        padded = nn.functional.pad(images, (1, 1, 1, 1))
        windows = padded.unfold(2, KERNEL, self.stride[0]).unfold(3, KERNEL, self.stride[1])
        assert self.bias is not None
        return einsum("ncyxij,ocij->noyx", windows, self.weight) + self.bias[:, None, None]


class AgentNetwork(nn.Module):
    """Conv(16) → Conv(32) → FC(128) → FC(128) → heads, with ReLUs.

    The paper's Appendix G.1 lists no ReLU after the second FC(128).
    Observations that are not channels × height × width skip the convolutions.
    """

    def __init__(self, shape: tuple[int, ...], heads: Mapping[str, Head], stride: int = 2) -> None:
        super().__init__()
        self.stride, self.convolutions = stride, nn.ModuleDict()
        if len(shape) == 3:
            for number, (before, channels) in enumerate(pairwise((shape[0], *CHANNELS)), 1):
                self.convolutions[f"conv{number}"] = Convolution(before, channels, stride)
        self.fc1 = nn.Linear(layer_sizes(shape, stride)[-1], WIDTH)
        self.fc2 = nn.Linear(WIDTH, WIDTH)
        self.head_layers = nn.ModuleDict(
            {name: nn.Linear(WIDTH, WIDTH) for name, head in heads.items() if head.hidden_layer}
        )
        outputs = {name: nn.Linear(WIDTH, head.outputs) for name, head in heads.items()}
        for name, head in heads.items():
            if head.bias is not None:
                nn.init.constant_(outputs[name].bias, head.bias)
        self.heads = nn.ModuleDict(outputs)

    def forward(self, observations: Tensor) -> dict[str, Tensor]:
        """Every layer's activations, by name."""
        layers, features = {}, observations
        for name, convolution in self.convolutions.items():
            features = layers[name] = convolution(features).relu_()
        layers["fc1"] = self.fc1(features.movedim(1, -1).flatten(1)).relu_()
        layers["fc2"] = self.fc2(layers["fc1"]).relu_()
        for name, head in self.heads.items():
            features = layers["fc2"]
            if name in self.head_layers:
                features = layers[f"{name}_fc"] = self.head_layers[name](features).relu_()
            layers[name] = head(features)
        return layers
