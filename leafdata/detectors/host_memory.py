"""What a job on a card needs of the host: RAM for itself and its loader's workers, and shared memory for batches."""

import math
import shutil
from pathlib import Path

import psutil

from leafdata.core.recipe import Training

BYTES_KEPT_DECODED = 2**30  # by all of a job's workers together

_MOST_WORKERS = 8
_BYTES_FOR_A_JOB, _BYTES_FOR_A_WORKER = 2.5e9, 0.4e9
_BATCHES_OF_A_WORKER = 3  # two that wait, and one in the making
_SHARED_MEMORY = Path("/dev/shm")  # where there is none, batches pass through ordinary RAM


def loader_workers(settings: Training, threads: int) -> int:
    """As many as there is room for. With too little shared memory, as in Docker by default, they would hang."""
    by_ram = (psutil.virtual_memory().available - BYTES_KEPT_DECODED) / _of_a_worker(settings)
    return max(0, int(min(_MOST_WORKERS, threads, by_ram, _free_shared_memory() / _of_batches(settings))))


def jobs_that_fit(settings: Training, threads: int) -> int:
    """Side by side, each with a worker for each of its `threads`."""
    workers = min(_MOST_WORKERS, threads)
    by_ram = psutil.virtual_memory().available / (
        _BYTES_FOR_A_JOB + BYTES_KEPT_DECODED + workers * _of_a_worker(settings)
    )
    return int(min(by_ram, _free_shared_memory() / (workers * _of_batches(settings))))


def _of_batches(settings: Training) -> int:
    return _BATCHES_OF_A_WORKER * settings.batch * 3 * settings.imgsz**2


def _of_a_worker(settings: Training) -> float:
    return _BYTES_FOR_A_WORKER + _of_batches(settings)


def _free_shared_memory() -> float:
    return shutil.disk_usage(_SHARED_MEMORY).free if _SHARED_MEMORY.is_dir() else math.inf
