"""The device that networks run on."""

import gc

import psutil
import torch

from symprobe.settings.execution import gpu_number
from symprobe.support.errors import SymprobeError

# A process's CUDA context and libraries, with a network of the size that the studies train.
JOB_GB = 2.0


def check_device(name: str) -> None:
    number = gpu_number(name)
    if name == "mps" and not torch.backends.mps.is_available():
        raise SymprobeError("There is no device mps: PyTorch sees no Apple GPU. Use --device cpu.")
    if name.startswith("cuda") and number >= torch.cuda.device_count():
        raise SymprobeError(
            f"There is no device {name}: PyTorch sees {torch.cuda.device_count()} GPUs. "
            "Use --device cpu, or install a CUDA build of PyTorch."
        )


def check_cuda_build() -> None:
    """A login node may have no GPU, but it has the nodes' PyTorch."""
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        raise SymprobeError(
            f"PyTorch {torch.__version__} was built without CUDA, so the jobs could not use their "
            "GPUs. Install a CUDA build, or leave out --gpus, --gpu-type and --device."
        )


def free_gb(name: str) -> list[float]:
    """For each GPU, which for `cuda` is all of them. Apple's GPU shares the main memory."""
    check_device(name)
    gc.collect()  # a model that is no longer in use may be held by its own reference cycles
    if not name.startswith("cuda"):
        return [psutil.virtual_memory().available / 1e9]
    torch.cuda.empty_cache()  # the driver counts it as used
    gpus = range(torch.cuda.device_count()) if name == "cuda" else [gpu_number(name)]
    return [torch.cuda.mem_get_info(gpu)[0] / 1e9 for gpu in gpus]


def jobs_that_fit(name: str) -> int:
    """How many training jobs the GPU has room for. For them, `cuda` is the first."""
    return max(int(free_gb("cuda:0" if name == "cuda" else name)[0] / JOB_GB), 1)
