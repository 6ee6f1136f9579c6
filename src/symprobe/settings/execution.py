"""Where jobs run. None of this changes a result, so a run may resume under other values."""

import re
from dataclasses import dataclass

from symprobe.settings.base import BaseSettings, setting
from symprobe.support.errors import SymprobeError


def gpu_number(device: str) -> int:
    """N in `cuda:N`, and 0 for the other devices. A name that is no device's is refused."""
    if not (named := re.fullmatch(r"cpu|mps|cuda(?::(\d+))?", device)):
        raise SymprobeError(f"The device must be cpu, cuda, cuda:N or mps, not {device!r}.")
    return int(named[1] or 0)


@dataclass(frozen=True)
class Execution(BaseSettings):
    workers: int | None = setting(
        None, "Jobs at a time. Default: one per core, as far as memory allows.", at_least=1
    )
    device: str = setting("cpu", "Where networks run: cpu, cuda, cuda:N or mps.")
    slurm: bool = setting(False, "Submit the jobs to Slurm instead of running them here.")
    partition: str | None = setting(None, "Slurm partition.")
    account: str | None = setting(None, "Slurm account.")
    qos: str | None = setting(None, "Slurm quality of service.")
    constraint: str | None = setting(None, "Features that a Slurm node must have.")
    minutes: int = setting(720, "Slurm time limit of each job.", at_least=1)
    gpus: int = setting(0, "GPUs for each Slurm job. At least 1 with --device cuda.", at_least=0)
    gpu_type: str | None = setting(None, "Their type in Slurm, such as a100.")
    cpus: int = setting(1, "Cores for each Slurm job.", at_least=1)
    memory_gb: int | None = setting(
        None,
        "Memory for each Slurm job. Default: what a large job needs. 0 asks for no amount.",
        at_least=0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        number = gpu_number(self.device)
        if self.slurm and (self.device == "mps" or 0 < self.cluster_gpus <= number):
            raise SymprobeError(
                f"With --slurm, the device must be cpu, cuda or cuda:N, not {self.device!r}. A "
                "job's GPUs are numbered from 0, so N must be less than --gpus."
            )

    @property
    def cluster_gpus(self) -> int:
        """For each Slurm job that runs a network."""
        return max(self.gpus, int(self.device != "cpu" or self.gpu_type is not None))

    @property
    def cluster_device(self) -> str:
        return "cuda" if self.cluster_gpus and self.device == "cpu" else self.device
