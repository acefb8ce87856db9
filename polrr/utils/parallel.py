"""Sharing work among threads. OpenCV, NumPy and torch release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Barrier
from typing import Any

import cv2
import torch

# Each thread holds decoded frames, and disks stop scaling long before cores do.
MOST_THREADS = 8


def threaded_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """`map` in order, running only `threads` items ahead so that memory stays bounded.

    The default is a thread for each core, and 0 uses none.
    """
    if threads == 0:
        yield from map(function, items)
        return
    threads = threads or min(os.process_cpu_count() or 1, MOST_THREADS)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def threads_per_operation(count: int = 1) -> Iterator[None]:
    """For work that already has a thread on each core, which more would only get in the way of."""
    torch_threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(count)
    cv2.setNumThreads(0)
    try:
        yield
    finally:
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)


def core_by_core(function: Callable[[Any], object], items: Sequence[Any]) -> None:
    """Give each of torch's threads whole items, whose data then stays in one core's cache."""
    count = torch.get_num_threads()
    each = _lone_threads(count, os.getpid()).map if count > 1 and len(items) > 1 else map
    list(each(function, items))


@cache
def _lone_threads(count: int, process: int) -> ThreadPoolExecutor:
    """Threads in which an operation uses no others. A forked `process` has to start its own."""
    pool, everyone = ThreadPoolExecutor(count), Barrier(count)

    def start(_: int) -> None:
        everyone.wait()
        torch.get_num_threads()  # Takes the present setting, which each thread does once.

    with threads_per_operation(1):
        list(pool.map(start, range(count)))
    return pool
