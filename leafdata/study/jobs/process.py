"""Starts the worker of one job folder, on whichever machine this is, and listens to it."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from leafdata.core.offline import switches
from leafdata.core.processes import end_children
from leafdata.study.jobs.spec import JobFolder

# `epochs` done, val `score`, `memory` taken, something `said`, or an `error` and whether it was `out_of_memory`.
type Event = dict[str, Any]
type Listener = Callable[[Event], None]

# Or glibc hands each step's large tensors back to the system, and the next step has to fault them in again.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


class WorkerProcess:
    def __init__(self, folder: JobFolder, device: str, threads: int, store: Path | None = None) -> None:
        arguments = [str(folder.path), device, str(threads), str(os.getpid()), str(store or "")]
        self._scratch = tempfile.TemporaryDirectory(prefix="leafdata-", ignore_cleanup_errors=True)
        environment = os.environ | switches(self._scratch.name) | {"OMP_NUM_THREADS": str(threads), "PYTHONUTF8": "1"}
        environment |= _KEEP_FREED_MEMORY if device == "cpu" else {}
        with folder.log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "leafdata.study.jobs.worker", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
            )

    def follow(self, listener: Listener) -> Event:
        """Pass on its events until it ends, and return that of its failure, if it failed."""
        failure: Event = {}
        with self._scratch, self._process as process:
            for event in map(json.loads, process.stdout or ()):
                failure = event if "error" in event else failure
                listener(event)
        if failure or not process.returncode:
            return failure
        how = (
            f"was killed by signal {-process.returncode}"
            if process.returncode < 0
            else f"ended with code {process.returncode}"
        )
        return {"error": f"its process {how}; it may have run out of memory"}

    def kill(self) -> None:
        if self._process.poll() is None:
            end_children(self._process.pid)
            self._process.kill()
