"""Keeps a command within a cap on its address space, such as `ulimit -v` sets."""

import sys

OUT_OF_MEMORY = "out of memory. Allow the command more (`ulimit -v` shows any cap), or give it less to read."

_STACK_BYTES = 2 * 2**20
_M_ARENA_MAX = -8  # from glibc's malloc.h


def economize() -> None:
    """Under a cap, make threads cheap: each would reserve 8 MiB for its stack and 64 MiB for a heap of its own."""
    if sys.platform != "linux":
        return
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        import ctypes
        import threading

        threading.stack_size(_STACK_BYTES)
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has none, and no such heaps
            mallopt(_M_ARENA_MAX, 1)


def ran_out(error: Exception) -> bool:
    return isinstance(error, MemoryError) or str(error) == "can't start new thread"
