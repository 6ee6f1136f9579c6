import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import NatureCNN

from symprobe.atari.encoder import FastNatureCNN, distinct_tiles, distinct_windows

STACKS = spaces.Box(0, 255, (4, 84, 84), np.uint8)


def sprites(rng):
    frames = np.full((6, 4, 84, 84), 87, np.uint8)
    for frame in frames.reshape(-1, 84, 84):
        y, x = rng.integers(84, size=2)
        frame[y : y + 6, x : x + 2] = 236
    return frames


def noise(rng):
    return rng.integers(256, size=(2, 4, 84, 84), dtype=np.uint8)


@pytest.mark.parametrize("draw", [sprites, noise])
def test_outputs_and_gradients_are_those_of_sb3s_network(draw):
    torch.manual_seed(0)
    stock, fast = NatureCNN(STACKS), FastNatureCNN(STACKS)
    fast.load_state_dict(stock.state_dict())
    pixels = torch.tensor(draw(np.random.default_rng(0))).float()
    expected, actual = stock(pixels / 255), fast(pixels)
    torch.testing.assert_close(actual, expected)
    direction = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual, fast.parameters(), direction),
        torch.autograd.grad(expected, stock.parameters(), direction),
        atol=1e-4,
        rtol=1e-4,
    )


def test_bfloat16_stays_close_and_returns_float32():
    torch.manual_seed(0)
    encoder = FastNatureCNN(STACKS)
    pixels = torch.tensor(noise(np.random.default_rng(0))).float()
    torch.testing.assert_close(
        encoder.forward_in_bfloat16(pixels), encoder(pixels), atol=1e-3, rtol=0.02
    )


def test_each_distinct_patch_is_found_once():
    tiles, grid = distinct_tiles(sprites(np.random.default_rng(1)))
    assert len(tiles) == len(np.unique(tiles, axis=0))
    windows, places = distinct_windows(grid, 3, 2)
    every = np.lib.stride_tricks.sliding_window_view(grid, (3, 3), axis=(1, 2))[:, ::2, ::2]
    assert np.array_equal(windows[places], every.reshape(*places.shape, 9))
    assert len(windows) == len(np.unique(windows, axis=0))
