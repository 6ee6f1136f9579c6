"""Where jobs run. None of this changes a result, so a run may resume under other values."""

from dataclasses import dataclass

from symprobe.settings.base import BaseSettings, setting


@dataclass(frozen=True)
class Execution(BaseSettings):
    workers: int | None = setting(None, "Local processes. Default: one per core.", at_least=1)
    device: str = setting("cpu", "Where networks run: cpu, cuda or cuda:N.")
    slurm: bool = setting(False, "Submit the jobs to Slurm instead of running them here.")
    partition: str | None = setting(None, "Slurm partition.")
    minutes: int = setting(720, "Slurm time limit of each job.", at_least=1)
    gpus: int = setting(0, "GPUs for each Slurm job.", at_least=0)
    cpus: int = setting(1, "Cores for each Slurm job.", at_least=1)
    memory_gb: int | None = setting(None, "Memory for each Slurm job.", at_least=1)
