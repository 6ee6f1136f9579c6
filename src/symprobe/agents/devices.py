"""The device that networks run on."""

import re

import torch

from symprobe.support.errors import SymprobeError


def check_device(name: str) -> None:
    match = re.fullmatch(r"cpu|cuda(?::(\d+))?", name)
    if not match:
        raise SymprobeError(f"The device must be cpu, cuda or cuda:N, not {name!r}.")
    if name != "cpu" and int(match[1] or 0) >= torch.cuda.device_count():
        raise SymprobeError(
            f"There is no device {name}: PyTorch sees {torch.cuda.device_count()} GPUs. "
            "Use --device cpu, or install a CUDA build of PyTorch."
        )
