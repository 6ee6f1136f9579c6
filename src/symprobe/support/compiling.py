"""Use `can_cache`."""

from symprobe.support.kernels import can_cache

CAN_CACHE = can_cache()
