"""The one training loop: it keeps a budget, saves as it goes, and resumes."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from symprobe.support.arrays import Array
from symprobe.support.files import read_arrays, write_arrays

Facts = dict[str, Any]


class Trainer(ABC):
    """Trains one agent into a folder, in rounds, until its own budget or its CPU time is spent.

    Attributes:
        result_file: What `finish` writes last.
        resume_file: Holds the `state` while training is under way.
    """

    result_file: ClassVar[str]
    resume_file: ClassVar[str]

    def __init__(self, folder: Path, cpu_minutes: float | None, save_seconds: float) -> None:
        self.folder, self._cpu_minutes, self._save_seconds = folder, cpu_minutes, save_seconds
        self.cpu_origin = time.process_time()

    @abstractmethod
    def begin(self) -> None:
        """Record the untrained agent."""

    @abstractmethod
    def learn(self, spent: float) -> None:
        """One round, with the schedules set for this share of the budget."""

    @abstractmethod
    def has_updated(self) -> bool: ...

    @abstractmethod
    def used(self) -> float:
        """The share of its own budget that is gone."""

    @abstractmethod
    def state(self) -> tuple[dict[str, Array], Facts]:
        """What `restore` needs."""

    @abstractmethod
    def restore(self, arrays: Mapping[str, Array], facts: Facts) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    def cpu_seconds(self) -> float:
        return time.process_time() - self.cpu_origin

    def spent(self) -> float:
        """No budget runs out before the first update, or an untrained agent would be reported."""
        by_time = self.cpu_seconds() / 60 / self._cpu_minutes if self._cpu_minutes else 0
        return min(max(self.used(), by_time), 1.0) if self.has_updated() else 0.0

    def run(self, progress: Callable[[float, float], None] = lambda *_: None) -> None:
        if (self.folder / self.result_file).exists():
            return
        if (resume := self.folder / self.resume_file).exists():
            self.restore(*read_arrays(resume))
        else:
            self.begin()
        saved = time.monotonic()
        while (spent := self.spent()) < 1:
            if time.monotonic() - saved > self._save_seconds:
                write_arrays(resume, *self.state())
                saved = time.monotonic()
            progress(spent, 1)
            self.learn(spent)
        self.finish()
        resume.unlink(missing_ok=True)
