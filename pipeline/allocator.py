"""Keeping one batch's memory for the next.

Left to itself, glibc gives a batch's arrays back to the system, and the next batch faults the same
pages in again. That took a tenth of gpt's time with two workers.
"""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_MOST_KEPT_BYTES = 128 << 20
_LARGEST_KEPT_ARRAY_BYTES = 32 << 20  # glibc allows no more


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_ARRAY_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT_BYTES)


def return_freed_memory() -> None:
    """For after loading a large tokenizer, which frees far more than any batch will reuse."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
