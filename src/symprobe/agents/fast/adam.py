"""AdamW as compiled loops.

Most ReLUs of fc1 are off in every state. They have no gradient, so only weight decay visits them.
"""

import numpy as np

from symprobe.agents.fast.kernels import compiled
from symprobe.agents.tabulated import BETA1, BETA2, EPSILON
from symprobe.support.arrays import Floats, Ints

# After this many steps with no gradient, momentum is 1e-9 of what it was, and moves no float32.
COASTING_STEPS = 200
SCALE, KEEP, STEP, FLOOR = range(4)  # the order of the constants


def constants(number: int, rate: float, decay: float, gradient_scale: float) -> Floats:
    """What step `number` needs, with both bias corrections folded in."""
    root = (1 - BETA2**number) ** 0.5
    step = rate * root / (1 - BETA1**number)
    return np.array([gradient_scale, 1 - rate * decay, step, EPSILON * root], np.float32)


@compiled
def step_rows(
    gradient: Floats,
    active: Ints,
    idle: Ints,
    weight: Floats,
    mean: Floats,
    square: Floats,
    constants: Floats,
) -> None:
    """Step matrices whose gradient is zero but in the `active` rows, which are in order.

    `idle` counts each row's steps since its last gradient. Once it has coasted to a stop, its
    moments are left alone, and decay all at once if it wakes.
    """
    keep, step, epsilon = constants[KEEP], constants[STEP], constants[FLOOR]
    index = 0
    for row in range(len(idle)):
        idle[row] += 1
        if index < len(active) and active[index] == row:
            missed = idle[row] - 1 - COASTING_STEPS
            decays = 1.0 + (missed if missed > 0 else 0)
            source, scale = np.uint64(index), constants[SCALE]
            idle[row] = 0
            index += 1
        elif idle[row] <= COASTING_STEPS:
            decays, source, scale = 1.0, np.uint64(0), np.float32(0)
        else:
            if keep < 1:
                for i in range(weight.shape[1]):
                    weight[row, i] *= keep
            continue
        keep_mean, keep_square = np.float32(BETA1**decays), np.float32(BETA2**decays)
        for i in range(weight.shape[1]):
            g = gradient[source, i] * scale
            m = keep_mean * mean[row, i] + np.float32(1 - BETA1) * g
            v = keep_square * square[row, i] + np.float32(1 - BETA2) * g * g
            mean[row, i], square[row, i] = m, v
            weight[row, i] = keep * weight[row, i] - step * m / (np.sqrt(v) + epsilon)
