"""The local scheduler, which does for `run --watch` what EventBridge does for a stack."""

from __future__ import annotations

import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from time import sleep

TICK_SECONDS = 30
MOST_TICKS = 32  # at once: more than there are providers to be slow


def keep_ticking(tick: Callable[[bool], None]) -> None:
    """Call `tick` until it raises, telling it whether an earlier one is still running.

    Ticks overlap, as a stack's do, so that a slow provider does not hold up the next look at the others.
    """
    pool = ThreadPoolExecutor(MOST_TICKS)
    ticks: set[Future[None]] = set()
    try:
        while True:
            ticks.add(newest := pool.submit(tick, bool(ticks)))
            wait([newest], TICK_SECONDS)
            for ended in [begun for begun in ticks if begun.done()]:
                ticks.remove(ended)
                ended.result()
            if newest not in ticks:
                sleep(TICK_SECONDS)
    finally:
        pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt))
