"""The encoders: Stable-Baselines3's `NatureCNN` with less arithmetic, and a small one."""

from collections.abc import Mapping
from typing import cast

import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, NatureCNN
from torch import Tensor, nn

from symprobe.agents.fast.patches import TILE, distinct_tiles, distinct_windows
from symprobe.atari.game import Game
from symprobe.atari.settings import STOCK_GREYS, Greys
from symprobe.atari.tables import table_layer
from symprobe.sources.sb3.weights import load_arrays, under
from symprobe.support.arrays import Array

SMALL_FILTERS, SMALL_WIDTH = 32, 128
NATURE_SIDE = 36  # pixels: the least that NatureCNN takes


def encoder_class(game: Game) -> type[BaseFeaturesExtractor]:
    if game.is_atari:
        return FastNatureCNN
    is_large = is_image_space(game.frame) and min(game.frame.shape[1:]) >= NATURE_SIDE
    return NatureCNN if is_large else SmallEncoder


def carry_encoder(source: Mapping[str, Array], policy: nn.Module) -> None:
    """Copy the source policy's convolutions and hidden layer. The heads stay as they are.

    A target network gets the source's online encoder too, so that it starts as a true copy.
    """
    online = min(name for name in source if "features_extractor." in name and "target" not in name)
    owner, extractor, _ = online.partition("features_extractor.")
    for module in policy.modules():
        if isinstance(module, BaseFeaturesExtractor):
            load_arrays(module, under(owner + extractor, source))


def regreyed(policy: Mapping[str, Array], old: Greys, new: Greys) -> dict[str, Array]:
    """The weights that give the same outputs when pixels are shown as `new` and not as `old`."""
    changed = dict(policy)
    for name in (name for name in policy if old != new and name.endswith(".cnn.0.weight")):
        per_grey, bias = policy[name] / old.scale, name.removesuffix("weight") + "bias"
        changed[name] = per_grey * new.scale
        changed[bias] = policy[bias] + (new.centre - old.centre) * per_grey.sum(axis=(1, 2, 3))
    return changed


class SmallEncoder(BaseFeaturesExtractor):
    """A hidden layer, which for images follows one 4×4 convolution of stride 2."""

    def __init__(self, observation_space: spaces.Box):
        super().__init__(observation_space, SMALL_WIDTH)
        channels, *sides = observation_space.shape
        self.layers = nn.Sequential()
        if sides and min(sides) >= 4:
            self.layers.extend([nn.Conv2d(channels, SMALL_FILTERS, 4, stride=2), nn.ReLU()])
        self.layers.append(nn.Flatten())
        inputs = self.layers(torch.zeros(1, channels, *sides)).shape[1]
        self.layers.extend([nn.Linear(inputs, SMALL_WIDTH), nn.ReLU()])

    def forward(self, observations: Tensor) -> Tensor:
        encoded: Tensor = self.layers(observations)
        return encoded


class FastNatureCNN(NatureCNN):
    """Takes pixels from 0 to 255, so its policy needs `normalize_images=False`."""

    def __init__(
        self,
        observation_space: spaces.Box,
        normalized_image: bool = False,
        greys: Greys = STOCK_GREYS,
    ):
        super().__init__(observation_space, normalized_image=normalized_image)
        self.greys = greys
        # The same matrix, stored by columns: then what meets one place of the map is a matrix too.
        self.hidden.weight = nn.Parameter(self.hidden.weight.detach().T.contiguous().T)

    @property
    def hidden(self) -> nn.Linear:
        return cast(nn.Linear, self.linear[0])

    def forward(self, observations: Tensor) -> Tensor:
        if observations.is_cpu:
            return self.forward_by_patches(observations)
        if observations.is_cuda:
            return self.forward_in_bfloat16(observations)
        return super().forward(self._shown(observations))

    def _shown(self, pixels: Tensor) -> Tensor:
        return (pixels.float() - self.greys.centre) / self.greys.scale

    def forward_in_bfloat16(self, pixels: Tensor) -> Tensor:
        """The heads stay in float32: action values differ by less than bfloat16 resolves."""
        images = self._shown(pixels).contiguous(memory_format=torch.channels_last)
        with torch.autocast(pixels.device.type, torch.bfloat16):
            return super().forward(images).float()

    def forward_by_patches(self, pixels: Tensor) -> Tensor:
        """Do the work of each distinct patch of the batch once. Outputs and gradients are exact."""
        first, *others = (layer for layer in self.cnn if isinstance(layer, nn.Conv2d))
        tiles, grid = distinct_tiles(pixels.to(torch.uint8).numpy())
        table = self._shown(torch.from_numpy(tiles).flatten(1))
        # An 8×8 kernel with stride 4 over pixels is a 2×2 kernel with stride 1 over tiles.
        over_tiles = first.weight.unfold(2, TILE, TILE).unfold(3, TILE, TILE)
        kernels = [(over_tiles.permute(1, 4, 5, 2, 3, 0).flatten(0, 2), 1, first.bias)]
        kernels += [(conv.weight.permute(1, 2, 3, 0), conv.stride[0], conv.bias) for conv in others]
        for kernel, stride, bias in kernels:  # kernel: (inputs, y, x, outputs)
            assert bias is not None
            windows, grid = distinct_windows(grid, kernel.shape[1], stride)
            table = table_layer(table, windows, kernel.flatten(1, 2).contiguous(), bias)
        # The hidden layer is a convolution with one window, which covers the whole map.
        kernel = self.hidden.weight.T.view(table.shape[1], -1, self.features_dim)
        return table_layer(table, grid.reshape(len(pixels), -1), kernel, self.hidden.bias)
