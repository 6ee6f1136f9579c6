"""The sizes of the paper's network, which can be known without importing torch."""

import math

WIDTH = 128
CHANNELS = (16, 32)
KERNEL = 3


def sizes(shape: tuple[int, ...], stride: int) -> list[int]:
    """The numbers in one observation, and in each convolution's output. fc1 reads the last."""
    found = [math.prod(shape)]
    if len(shape) == 3:
        _, height, width = shape
        for channels in CHANNELS:
            height, width = math.ceil(height / stride), math.ceil(width / stride)
            found.append(channels * height * width)
    return found
