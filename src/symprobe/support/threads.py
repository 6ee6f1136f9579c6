"""Settings that all of a process's threads share."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# Their threads draw progress bars and serve notebooks, and run no code of the user's.
SERVICES = ("rich", "tqdm", "ipykernel", "IPython")

_lock, _limits = threading.Lock(), list[ExitStack]()


def is_only_thread() -> bool:
    """Whether a shared setting can be changed for a while with nobody the wiser."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    return all(type(thread).__module__.partition(".")[0] in SERVICES for thread in others)


@contextmanager
def one_thread() -> Iterator[None]:
    """One BLAS thread, for the fit's many small matrices.

    NumPy and SciPy each bring a pool of threads, which wait for work by spinning. Calls that
    alternate between the two then take ten times as long. The limit is the whole process's, so
    callers undo theirs in the reverse order of entry.
    """
    with _lock:
        _limits.append(ExitStack())
        _limits[-1].enter_context(_pools().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().close()


@cache
def _pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (its pool must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")
