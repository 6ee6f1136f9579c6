"""Locks that end with their holder, however it ends, and on whichever host."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease

LOCK, LEASE = ".lock", ".lease"
# Longer than the minute for which NFS may show a file as it was.
LEASE_SECONDS = 90.0
NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def holding(folder: Path, *, wait: bool) -> Iterator[None]:
    """Unless told to `wait`, raises filelock's Timeout if another process holds the folder.

    Some clusters' file systems have no `flock`. The holder then keeps renewing a file, which
    another takes over once it has stood still for LEASE_SECONDS.
    """
    lock: BaseFileLock = FileLock(folder / LOCK, fallback_to_soft=False)
    try:
        lock.acquire(blocking=wait)
    except OSError as error:
        if error.errno not in NO_FLOCK:
            raise
        lock = SoftFileLease(
            folder / LEASE, lease_duration=LEASE_SECONDS, heartbeat_interval=LEASE_SECONDS / 9
        )
        lock.acquire(timeout=-1 if wait else 1.5 * LEASE_SECONDS, poll_interval=LEASE_SECONDS / 90)
    try:
        yield
    finally:
        lock.release()
