"""Spreads work on pictures over the cores. Threads are enough for decoding, hashing and writing."""

import importlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import batched, islice

from leafdata.core.offline import switches
from leafdata.core.progress import SILENT, Progress

MOST_THREADS = 8  # each may hold a full-size photo
_WORTH_PROCESSES = 400  # against half a second to start them


def cores() -> int:
    """The cores that this process may use, which under a scheduler is fewer than the machine has."""
    return os.process_cpu_count() or 1


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], task: str = "", progress: Progress = SILENT
) -> Iterator[Result]:
    """Yield `work(item)` in order, running only a little ahead of the consumer so that memory stays flat."""
    threads = min(cores(), MOST_THREADS)
    size = max(1, min(16, len(items) // (threads * 8)))
    with ThreadPoolExecutor(threads) as pool:
        tasks = (partial(_each, work, batch) for batch in batched(items, size))
        for done, result in enumerate(_in_order(pool, tasks, 2 * threads), 1):
            if done % size == 0 or done == len(items):
                progress.update(task, done, len(items))
            yield result


def ahead[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """As `in_threads`, for a stream of items whose results are large."""
    with ThreadPoolExecutor(threads) as pool:
        yield from _in_order(pool, (partial(_each, work, [item]) for item in items), threads + 1)


@contextmanager
def importing(modules: Sequence[str]) -> Iterator[None]:
    """Import them in the background, for a block that mostly waits. A failure shows when they are really imported."""
    with ThreadPoolExecutor(1) as pool:
        for name in modules:
            pool.submit(importlib.import_module, name)
        yield


def in_processes[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], effort: int, batch: int = 32
) -> Iterator[Result]:
    """As `in_threads`, for work of many short steps, over which threads would queue for the GIL.

    `work` must be a function of a module that is quick to import. `effort` is the whole of it, in steps of a few
    milliseconds.
    """
    workers, tasks = min(cores(), MOST_THREADS), (partial(_on_one_core, work, each) for each in batched(items, batch))
    if effort < _WORTH_PROCESSES or workers == 1:
        return (result for task in tasks for result in task())
    # Unlike multiprocessing, it does not run the user's script again in each process.
    from loky import get_reusable_executor

    from leafdata.core.processes import end_with

    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1")
    environment = switches() | one_thread
    pool = get_reusable_executor(workers, timeout=30, initializer=end_with, initargs=[os.getpid()], env=environment)
    return _in_order(pool, tasks, 4 * workers)


def _each[Item, Result](work: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    return [work(item) for item in batch]


def _in_order[Result](pool: Executor, tasks: Iterator[Callable[[], list[Result]]], most_ahead: int) -> Iterator[Result]:
    ahead = deque(map(pool.submit, islice(tasks, most_ahead)))
    while ahead:
        results = ahead.popleft().result()
        ahead.extend(map(pool.submit, islice(tasks, 1)))
        yield from results


def _on_one_core[Item, Result](work: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    import cv2

    bytes(2**24)  # once it has freed a block this large, glibc stops handing every small array back to the system
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # on thumbnails its threads cost more than they do
    try:
        return _each(work, batch)
    finally:
        cv2.setNumThreads(threads)
