"""The encoders: Stable-Baselines3's `NatureCNN` with less arithmetic, and a small one."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from gymnasium import spaces
from numpy.lib.stride_tricks import sliding_window_view
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, NatureCNN
from torch import Tensor, nn

from symprobe.agents.fast.convolution import Windows, distinct_rows
from symprobe.atari.game import Game
from symprobe.atari.settings import STOCK_GREYS, Greys
from symprobe.support.arrays import Array, Ints

TILE = 4  # pixels: the first convolution's stride, and the bytes in a uint32
SMALL_FILTERS, SMALL_WIDTH = 32, 128
NATURE_SIDE = 36  # pixels: the least that NatureCNN takes


def encoder_class(game: Game) -> type[BaseFeaturesExtractor]:
    if game.is_atari:
        return FastNatureCNN
    is_large = is_image_space(game.frame) and min(game.frame.shape[1:]) >= NATURE_SIDE
    return NatureCNN if is_large else SmallEncoder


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
        """Do the work of each distinct patch of the batch once."""
        first, *others = (layer for layer in self.cnn if isinstance(layer, nn.Conv2d))
        tiles, grid = distinct_tiles(pixels.to(torch.uint8).numpy())
        table = self._shown(torch.from_numpy(tiles))
        # An 8×8 kernel with stride 4 over pixels is a 2×2 kernel with stride 1 over tiles.
        over_tiles = first.weight.unfold(2, TILE, TILE).unfold(3, TILE, TILE)
        kernels = [(over_tiles.permute(1, 4, 5, 2, 3, 0).flatten(0, 2), 1, first.bias)]
        kernels += [(conv.weight.permute(1, 2, 3, 0), conv.stride[0], conv.bias) for conv in others]
        for kernel, stride, bias in kernels:  # kernel: (inputs, y, x, outputs)
            windows, grid = distinct_windows(grid, kernel.shape[1], stride)
            table = _on_patches(table, windows, kernel.flatten(1, 2).contiguous(), bias)
        # The hidden layer is a convolution with one window, which covers the whole map.
        kernel = self.hidden.weight.T.view(table.shape[1], -1, self.features_dim)
        return _on_patches(table, grid.reshape(len(pixels), -1), kernel, self.hidden.bias)


def distinct_tiles(frames: Array) -> tuple[Array, Ints]:
    """Cut uint8 images (batch, channel, y, x) into 4×4 tiles.

    Returns the distinct tiles (tile, channel × 4 × 4) and each place's tile (batch, y/4, x/4).
    """
    batch, channels, height, _ = frames.shape
    words = np.ascontiguousarray(frames).view(np.uint32)
    places = words.reshape(batch, channels, height // TILE, TILE, -1).transpose(0, 2, 4, 1, 3)
    tiles, grid = distinct_rows(places.reshape(-1, channels * TILE))
    return tiles.view(np.uint8), grid.reshape(places.shape[:3])


def distinct_windows(grid: Ints, size: int, stride: int) -> tuple[Ints, Ints]:
    """Slide a window over grids of ids (batch, y, x).

    Returns the distinct windows (window, size²) and each place's window (batch, y', x').
    """
    views = sliding_window_view(grid.astype(np.int32), (size, size), (1, 2))[:, ::stride, ::stride]
    windows, places = distinct_rows(views.reshape(-1, size * size))
    return windows, places.reshape(views.shape[:3])


class _OnPatches(torch.autograd.Function):
    """`Windows` as a step that autograd can go back through."""

    @staticmethod
    def forward(context: Any, table: Tensor, windows: Ints, kernel: Tensor, bias: Tensor) -> Tensor:
        context.windows = Windows(windows, len(table))
        arrays = (tensor.detach().numpy() for tensor in (table, kernel, bias))
        outputs = torch.from_numpy(context.windows.forward(*arrays))
        context.save_for_backward(table, kernel, outputs)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved = (tensor.detach().numpy() for tensor in context.saved_tensors)
        found = context.windows.backward(
            *saved, gradient.numpy().copy(), context.needs_input_grad[0]
        )
        by_table, by_kernel, by_bias = map(torch.from_numpy, found)
        return by_table, None, by_kernel, by_bias


_on_patches: Callable[..., Tensor] = _OnPatches.apply
