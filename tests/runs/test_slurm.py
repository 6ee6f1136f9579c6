"""Slurm's commands are stand-ins here. `make slurm-check` runs the real ones."""

import errno
import fcntl
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch

from symprobe import Execution, SymprobeError, study
from symprobe.agents.devices import check_device, jobs_that_fit
from symprobe.runs import folder as locks
from symprobe.runs import local, slurm
from symprobe.runs.folder import locked
from symprobe.runs.jobs import Job, finished, run_job
from symprobe.support import files


def idle(workspace):
    workspace.progress(1, 2)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """sbatch keeps its script in `submitted`, and squeue prints `queue` if told to show all."""
    scripts = {
        "sbatch": 'cp "$1" submitted; env > inherited; echo Submitted batch job 1',
        "squeue": 'case "$*$SQUEUE_PARTITION" in *--all*[0-9]) cat queue;; esac',
        "scancel": "true",
        "srun": "true",
        "sacct": "true",
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "queue").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return lambda **options: slurm.SlurmBackend(tmp_path / "run", Execution(slurm=True, **options))


def requested():
    lines = Path("submitted").read_text().splitlines()
    return {line.removeprefix("#SBATCH --") for line in lines if line.startswith("#SBATCH")}


def test_a_job_asks_for_what_it_needs(cluster):
    large = Job("large", idle, memory_gb=lambda device: {"cuda": 7.1}[device])
    cluster(account="lab", qos="long", gpu_type="a100", gpus=2).submit(large)
    assert {"requeue", "account=lab", "qos=long", "gres=gpu:a100:2", "mem=8G"} <= requested()
    cluster(device="cuda", memory_gb=20).submit(large)
    assert {"gres=gpu:1", "mem=20G"} <= requested()
    for backend, job in (cluster(memory_gb=0), large), (cluster(), Job("small", idle)):
        backend.submit(job)
        assert not [line for line in requested() if line.startswith(("mem", "gres"))]


def test_atari_jobs_ask_for_a_gpu_and_its_memory_only_to_train(cluster, tmp_path):
    from symprobe.studies.pong import recipe, settings

    train, play = recipe.jobs(settings.PongStudy(algorithms=("ppo",)))
    cluster(gpus=1).submit(train)
    assert {"gres=gpu:1", "mem=5G"} <= requested()
    cluster(gpus=1).submit(play)
    assert not [line for line in requested() if line.startswith("gres")]


def test_a_job_inherits_the_users_defaults_and_nothing_of_a_surrounding_job(cluster, monkeypatch):
    own = {"SLURM_CONF": "here.conf", "SBATCH_ACCOUNT": "lab"}
    for name, value in (own | {"SLURM_MEM_PER_CPU": "100", "SLURM_CPU_BIND": "quiet"}).items():
        monkeypatch.setenv(name, value)
    before = dict(os.environ)
    cluster().submit(Job("one", idle))
    lines = Path("inherited").read_text().splitlines()
    assert dict(x.split("=") for x in lines if x.startswith(("SLURM_", "SBATCH_"))) == own
    assert dict(os.environ) == before


@pytest.mark.parametrize(
    ("options", "built", "message"),
    [
        ({"gpus": 1}, False, "built without CUDA"),
        ({"gpu_type": "a100"}, False, "built without CUDA"),
        ({"device": "gpu"}, True, "must be cpu, cuda"),
        ({"device": "mps"}, True, "must be cpu, cuda"),
        ({"device": "cuda:1"}, True, "less than --gpus"),
    ],
)
def test_a_gpu_that_the_jobs_could_not_use_is_refused(
    options, built, message, cluster, monkeypatch
):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    with pytest.raises(SymprobeError, match=message):
        study("cartpole", "run", execution=Execution(slurm=True, **options))
    assert not Path("submitted").exists() and not Path("run").exists()


def test_apples_gpu_is_accepted_where_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(SymprobeError, match="no Apple GPU"):
        check_device("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8e9))
    assert jobs_that_fit("mps") == 4


def test_a_download_runs_on_the_login_node(cluster):
    backend = cluster(gpus=1)
    backend.submit(Job("fetch", lambda workspace: None, downloads=True))
    while not (ended := backend.ended()):
        time.sleep(0.05)
    backend.close()
    assert ended == {"fetch": None} and not Path("submitted").exists()


def test_a_job_is_given_up_only_once_it_has_left_the_queue(cluster, monkeypatch):
    monkeypatch.setattr(slurm, "QUEUE_SECONDS", 0)
    monkeypatch.setattr(slurm, "GRACE_SECONDS", 0)
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    backend = cluster()
    backend.submit(Job("one", idle))
    (name,) = (line.removeprefix("job-name=") for line in requested() if "job-name" in line)
    for state in "PENDING", "REQUEUE_HOLD", "RUNNING":
        Path("queue").write_text(f"CANCELLED {name}\n{state} {name}\n")
        assert backend.ended() == {}
    Path("submitted").unlink()
    cluster().submit(Job("one", idle))
    assert not Path("submitted").exists(), "a second command adopts the job"
    Path("queue").write_text(f"OUT_OF_MEMORY {name}\n")
    assert "Raise --memory-gb" in backend.ended()["one"]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_job_resumes_on_another_host(code, tmp_path, monkeypatch):
    def no_flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", no_flock)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.5)
    folder = tmp_path / "jobs" / "one"
    with locked(folder):
        left = (folder / locks.LEASE).read_text()
        with pytest.raises(SymprobeError, match="Another symprobe command"), locked(folder):
            pass
    assert socket.gethostname() in left
    (folder / locks.LEASE).write_text(left.replace(socket.gethostname(), "another-node"))
    assert run_job(Job("one", idle), tmp_path, "cpu") is None and finished(tmp_path, "one")


def test_as_many_jobs_run_as_fit_on_the_gpu_and_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (11e9, 12e9))
    monkeypatch.setattr(local.loky, "cpu_count", lambda: 64)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=16e9))
    worker = SimpleNamespace(submit=lambda *_: None)
    monkeypatch.setattr(local.loky, "ProcessPoolExecutor", lambda **_: worker)

    def started(execution, gpu_jobs, memory_gb):
        backend, count = local.LocalBackend(tmp_path, execution, gpu_jobs), 0
        while backend.has_room(job := Job(str(count), idle, memory_gb=memory_gb)):
            backend.submit(job)
            count += 1
        return count

    assert started(Execution(), None, None) == 64
    assert started(Execution(device="cuda"), jobs_that_fit("cuda"), None) == 5
    assert [started(Execution(), None, memory_gb) for memory_gb in (7, 30)] == [2, 1]
    assert started(Execution(workers=9), 5, 7) == 9


def test_a_file_that_windows_holds_open_fails_no_job(tmp_path, monkeypatch):
    replace, refusals = Path.replace, {"progress.json": 100, "done.json": 2}

    def as_on_windows(scratch, path):
        refusals[path.name] -= 1
        if refusals[path.name] >= 0:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(scratch, path)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(files, "RETRY_SECONDS", (0, 0, 0))
    assert run_job(Job("one", idle), tmp_path, "cpu") is None and finished(tmp_path, "one")


def test_a_worker_ends_with_its_command_though_its_parents_id_stays_as_on_windows():
    parent = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    script = (
        f"import os, time; os.getppid = lambda: {parent.pid}\n"
        f"from symprobe.runs.local import _follow_parent; _follow_parent({parent.pid})\n"
        "time.sleep(0.1); print('alive', flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as worker:
        assert worker.stdout.readline().strip() == b"alive"
        parent.communicate(b"\n")
        assert worker.wait(30) == 1
