"""Threads, and the settings that all of a process's threads share."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401 (its pool must be loaded to be found)
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
_pools = ThreadpoolController().select(user_api="blas")
_lock, _limits = threading.Lock(), list[tuple[int, ExitStack]]()
# Their threads draw progress bars and serve notebooks, and run no code of the user's.
SERVICES = ("rich", "tqdm", "ipykernel", "IPython")


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Gives the number of threads that BLAS had before, which OMP_NUM_THREADS sets.

    On many small matrices, BLAS's own threads gain nothing. NumPy and SciPy each bring a pool of
    them, which wait for work by spinning, so calls to both in turn can take ten times as long. The
    limit is the whole process's, so callers undo theirs in the reverse order of entry.
    """
    with _lock:
        counts = (pool.num_threads for pool in _pools.lib_controllers)
        count, undo = _limits[0][0] if _limits else min(counts, default=1), ExitStack()
        undo.enter_context(_pools.limit(limits=1))
        _limits.append((count, undo))
    try:
        yield count
    finally:
        with _lock:
            _limits.pop()[1].close()


def in_threads(function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """As `map`, on the threads that BLAS would have had."""
    with one_blas_thread() as count, ThreadPoolExecutor(count) as pool:
        return list((pool.map if count > 1 else map)(function, *arguments))


def is_only_thread() -> bool:
    """Whether a shared setting can be changed for a while with nobody the wiser."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    return all(type(thread).__module__.partition(".")[0] in SERVICES for thread in others)
