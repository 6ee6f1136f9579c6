"""The device that networks run on."""

import re

import torch

from symprobe.support.errors import SymprobeError

# A process's CUDA context and libraries, with a network of the size that the studies train.
JOB_GB = 2.0


def check_device(name: str) -> None:
    match = re.fullmatch(r"cpu|cuda(?::(\d+))?", name)
    if not match:
        raise SymprobeError(f"The device must be cpu, cuda or cuda:N, not {name!r}.")
    if name != "cpu" and int(match[1] or 0) >= torch.cuda.device_count():
        raise SymprobeError(
            f"There is no device {name}: PyTorch sees {torch.cuda.device_count()} GPUs. "
            "Use --device cpu, or install a CUDA build of PyTorch."
        )


def gpus_of(name: str) -> list[int]:
    """The GPUs that a model may be spread over: all of them for `cuda`."""
    check_device(name)
    if name == "cuda":
        return list(range(torch.cuda.device_count()))
    return [] if name == "cpu" else [torch.device(name).index]


def free_gb(gpu: int) -> float:
    return torch.cuda.mem_get_info(gpu)[0] / 1e9


def jobs_that_fit(name: str) -> int:
    """How many training jobs the GPU has room for. For them, `cuda` is the first."""
    return max(int(free_gb(gpus_of(name)[0]) / JOB_GB), 1)
