"""The encoders: Stable-Baselines3's `NatureCNN` with less arithmetic, and a small one."""

from collections.abc import Mapping

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, NatureCNN
from torch import Tensor, nn
from torch.nn import functional

from symprobe.agents.fast.patches import TILE, distinct_tiles, distinct_windows
from symprobe.sources.sb3.weights import load_arrays, under
from symprobe.support.types import Array

SMALL_FILTERS, SMALL_WIDTH = 32, 128


def carry_encoder(source: Mapping[str, Array], policy: nn.Module) -> None:
    """Copy the source policy's convolutions and hidden layer. The heads stay as they are.

    A target network gets the source's online encoder too, so that it starts as a true copy.
    """
    online = min(name for name in source if "features_extractor." in name and "target" not in name)
    owner, extractor, _ = online.partition("features_extractor.")
    for module in policy.modules():
        if isinstance(module, BaseFeaturesExtractor):
            load_arrays(module, under(owner + extractor, source))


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

    def forward(self, observations: Tensor) -> Tensor:
        if observations.is_cuda:
            return self.forward_in_bfloat16(observations)
        return self.forward_by_patches(observations)

    def forward_in_bfloat16(self, pixels: Tensor) -> Tensor:
        """The heads stay in float32: action values differ by less than bfloat16 resolves."""
        images = (pixels / 255).contiguous(memory_format=torch.channels_last)
        with torch.autocast(pixels.device.type, torch.bfloat16):
            return super().forward(images).float()

    def forward_by_patches(self, pixels: Tensor) -> Tensor:
        """Convolve each distinct patch of the batch once. Outputs and gradients are exact.

        A feature map is held as a table of distinct feature vectors and a grid of row numbers.
        """
        first, *others = (layer for layer in self.cnn if isinstance(layer, nn.Conv2d))
        tiles, grid = distinct_tiles(pixels.to(torch.uint8).numpy())
        table = torch.from_numpy(tiles).flatten(1) / 255
        # An 8×8 kernel with stride 4 over pixels is a 2×2 kernel with stride 1 over tiles.
        over_tiles = first.weight.unfold(2, TILE, TILE)
        kernels = [(over_tiles.unfold(3, TILE, TILE).permute(0, 2, 3, 1, 4, 5), 1, first.bias)]
        kernels += [(conv.weight.permute(0, 2, 3, 1), conv.stride[0], conv.bias) for conv in others]
        for kernel, stride, bias in kernels:
            windows, grid = distinct_windows(grid, kernel.shape[1], stride)
            patches = table.index_select(0, torch.from_numpy(windows).flatten())
            table = functional.linear(patches.view(len(windows), -1), kernel.flatten(1), bias)
            table = table.relu_()
        features = table.index_select(0, torch.from_numpy(grid).flatten())
        channels_first = features.view(len(pixels), -1, table.shape[1]).transpose(1, 2)
        encoded: Tensor = self.linear(channels_first.flatten(1))
        return encoded
