"""Has glibc keep the memory that a process frees."""

import ctypes
import platform

TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD = -1, -2, -3
"""The numbers that `malloc.h` gives these options."""
OPTIONS = {TRIM_THRESHOLD: 2**30, TOP_PAD: 256 * 2**20, MMAP_THRESHOLD: 32 * 2**20}


def keep_freed_memory() -> None:
    """Without this, it returns a step's tensors to the system, and faults each page in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
