"""Stable-Baselines3's `NatureCNN`, with the same weights and less arithmetic."""

import torch
from stable_baselines3.common.torch_layers import NatureCNN
from torch import Tensor, nn
from torch.nn import functional

from symprobe.agents.fast.patches import TILE, distinct_tiles, distinct_windows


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
