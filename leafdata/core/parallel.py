"""Spreads work on pictures over the cores. Threads are enough for decoding, hashing and writing."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from leafdata.core.progress import SILENT, Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 8  # each may hold a full-size photo
_WORTH_PROCESSES = 400  # against half a second to start them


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


def in_processes(
    work: Callable[[Item], Result], items: Iterable[Item], effort: int, batch: int = 32
) -> Iterator[Result]:
    """Yield `work(item)` in order, for work of many short steps, over which threads would queue for the GIL.

    `work` must be a function of a module that is quick to import. `effort` is the whole of it, in steps of a few
    milliseconds.
    """
    remaining = iter(items)
    batches = iter(lambda: list(islice(remaining, batch)), [])
    results: Iterable[list[Result]] = (_on_one_core(work, each) for each in batches)
    if effort >= _WORTH_PROCESSES and cores() > 1:
        # Unlike multiprocessing, it does not run the user's script again in each process.
        from joblib import Parallel, delayed

        pool = Parallel(
            min(cores(), MOST_THREADS), return_as="generator", batch_size=1, pre_dispatch="4*n_jobs", max_nbytes=None
        )
        results = pool(delayed(_on_one_core)(work, each) for each in batches)
    for done in results:
        yield from done


def _on_one_core(work: Callable[[Item], Result], batch: list[Item]) -> list[Result]:
    import cv2

    bytes(2**24)  # once it has freed a block this large, glibc stops handing every small array back to the system
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # on thumbnails its threads cost more than they do
    try:
        return [work(item) for item in batch]
    finally:
        cv2.setNumThreads(threads)
