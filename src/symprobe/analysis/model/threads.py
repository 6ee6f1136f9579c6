"""Panels side by side, on the threads that BLAS would have had.

The fit has many small matrices, on which BLAS's own threads gain nothing. NumPy and SciPy each
bring a pool of them, which wait for work by spinning, so calls that alternate between the two can
even take ten times as long.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401 (its pool must be loaded to be found)
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
_pools = ThreadpoolController().select(user_api="blas")
_lock, _limits = threading.Lock(), list[ExitStack]()


def in_threads(function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """As `map`. OMP_NUM_THREADS and the like set how many run at once."""
    with _one_blas_thread() as count, ThreadPoolExecutor(count) as pool:
        return list((pool.map if count > 1 else map)(function, *arguments))


@contextmanager
def _one_blas_thread() -> Iterator[int]:
    """The limit is the whole process's, so callers undo theirs in the reverse order of entry."""
    with _lock:
        count = min((pool.num_threads for pool in _pools.lib_controllers), default=1)
        _limits.append(ExitStack())
        _limits[-1].enter_context(_pools.limit(limits=1))
    try:
        yield count
    finally:
        with _lock:
            _limits.pop().close()
