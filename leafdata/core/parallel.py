"""Spreads work on pictures over the cores. Threads are enough: decoding, hashing and writing release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from leafdata.core.progress import SILENT, Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 8  # each may hold a full-size photo


def cores() -> int:
    """The cores that this process may use, which under a scheduler is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], task: str = "", progress: Progress = SILENT
) -> Iterator[Result]:
    """Yield `work(item)` in order, running only a little ahead of the consumer so that memory stays flat."""
    threads = min(cores(), MOST_THREADS)
    size = max(1, min(16, len(items) // (threads * 8)))
    batches = (items[start : start + size] for start in range(0, len(items), size))
    ahead: deque[Future[list[Result]]] = deque()
    done = 0
    with ThreadPoolExecutor(threads) as pool:
        while done < len(items):
            while len(ahead) < 2 * threads and (batch := next(batches, None)):
                ahead.append(pool.submit(list, map(work, batch)))
            results = ahead.popleft().result()
            done += len(results)
            progress.update(task, done, len(items))
            yield from results
