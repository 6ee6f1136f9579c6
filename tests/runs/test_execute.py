import os
import signal
import threading
import time
from functools import partial

import pytest

from symprobe import Execution, SymprobeError
from symprobe.runs.execute import execute, in_background
from symprobe.runs.jobs import Job, finished


def test_a_failed_job_stops_only_those_that_wait_for_it(tmp_path):
    def work(name, workspace):
        if name == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if name == "second":
            assert finished(tmp_path, "first")

    jobs = [
        Job(name, partial(work, name), after)
        for name, after in {
            "second": ("first",),
            "killed": (),
            "waits": ("killed",),
            "first": (),
        }.items()
    ]
    assert set(execute(jobs, tmp_path, Execution())) == {"killed", "waits"}
    assert finished(tmp_path, "second")


def finish(run, name):
    (run / "jobs" / name).mkdir(parents=True)
    (run / "jobs" / name / "done.json").write_text("{}")


def test_a_job_is_analysed_while_others_run_and_their_failure_reaches_the_analysis(tmp_path):
    analysed = threading.Event()

    def run_jobs(observer):
        finish(tmp_path, "first")
        assert analysed.wait(30)
        raise SymprobeError("the second failed")

    with (
        pytest.raises(SymprobeError, match="second failed"),
        in_background(tmp_path, run_jobs, None) as results,
    ):
        assert results("first")
        analysed.set()
        results("second")


def test_interrupting_the_analysis_stops_the_jobs(tmp_path):
    def run_jobs(observer):
        for _ in range(3000):
            observer(0, 1, {})
            time.sleep(0.01)
        finish(tmp_path, "only")

    with pytest.raises(KeyboardInterrupt), in_background(tmp_path, run_jobs, None):
        raise KeyboardInterrupt
    assert not (tmp_path / "jobs").exists()
