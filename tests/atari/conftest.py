import numpy as np
import pytest
from gymnasium import spaces


@pytest.fixture(scope="session")
def stacks():
    return spaces.Box(0, 255, (4, 84, 84), np.uint8)
