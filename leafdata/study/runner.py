"""Runs jobs, each in its own process, and tells how long they will take."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from filelock import FileLock

from leafdata.core.parallel import cores
from leafdata.core.progress import Progress
from leafdata.core.recipe import Training
from leafdata.core.words import duration
from leafdata.detectors.devices import CPU, Device
from leafdata.study.plan import Job
from leafdata.study.staging import staged

_BYTES_FOR_A_PROCESS = 1.5e9
_BYTES_FOR_A_PIXEL = 2500  # of a batch in training; enough for a medium model
_WARM_UP_SECONDS = 5


def jobs_at_once(device: Device, settings: Training, jobs: int) -> int:
    """On a CPU, jobs side by side use the cores far better than one job's threads, as far as memory allows."""
    if device != CPU:
        return 1
    need = _BYTES_FOR_A_PROCESS + _BYTES_FOR_A_PIXEL * settings.batch * settings.imgsz**2
    return max(1, min(jobs, cores(), int(psutil.virtual_memory().available // need)))


def run_jobs(jobs: Sequence[Job], device: Device, at_once: int, cache: Path, progress: Progress) -> dict[str, str]:
    """Run them all, even if some fail, and return the cause of each failure by the name of the job's folder."""
    runner = _Runner(device, max(1, cores() // at_once), cache, _Clock(jobs, at_once, progress))
    with ThreadPoolExecutor(at_once) as pool:
        try:
            running = {job.folder.path.name: pool.submit(runner.run, job) for job in jobs}
            while not all(future.done() for future in running.values()):
                time.sleep(0.1)  # Windows delivers no Ctrl-C to a thread that waits on a lock
            return {name: cause for name, future in running.items() if (cause := future.result())}
        finally:
            runner.stop()


class _Clock:
    """Estimates the time left from the pace of the jobs so far."""

    def __init__(self, jobs: Sequence[Job], at_once: int, progress: Progress) -> None:
        self._done = {job.title: 0.0 for job in jobs}
        self._at_once, self._progress = at_once, progress
        self._first_step: dict[str, tuple[float, float]] = {}
        self._began: dict[str, float] = {}
        self._seconds_per_job: dict[str, float] = {}
        self._announced = False
        self._lock = threading.Lock()

    def start(self, job: Job) -> None:
        self._began[job.title] = time.monotonic()
        self._progress.update(job.title, 0, job.order.settings.epochs, "starting")

    def advance(self, job: Job, epochs_done: float) -> None:
        epochs, now = job.order.settings.epochs, time.monotonic()
        with self._lock:
            share = self._done[job.title] = min(epochs_done / epochs, 0.999)
            since, share_then = self._first_step.setdefault(job.title, (now, share))
            if now - since > _WARM_UP_SECONDS and share > share_then:
                self._seconds_per_job[job.title] = since - self._began[job.title] + (now - since) / (share - share_then)
            self._progress.update(job.title, share * epochs, epochs, f"epoch {int(share * epochs) + 1} of {epochs}")
            self._tell()

    def finish(self, job: Job, failed: bool) -> None:
        with self._lock:
            self._done[job.title] = 1
            took = time.monotonic() - self._began[job.title]
            self._progress.update(job.title, 1, 1, f"{'FAILED after' if failed else 'done in'} {duration(took)}")
            self._tell()

    def _tell(self) -> None:
        left = [1 - share for share in self._done.values()]
        detail = f"{left.count(0)} of {len(left)} jobs done"
        if self._seconds_per_job and any(left):
            per_job = sum(self._seconds_per_job.values()) / len(self._seconds_per_job)
            seconds = per_job * max(sum(left) / self._at_once, *left)
            detail += f", about {duration(seconds)} left"
            if not self._announced:
                self._announced = True
                self._progress.say(f"At this pace, training will take about {duration(seconds)}.")
        self._progress.update("Training", len(left) - sum(left), len(left), detail)


class _Runner:
    def __init__(self, device: Device, threads: int, cache: Path, clock: _Clock) -> None:
        self._device, self._threads, self._cache, self._clock = device, threads, cache, clock
        self._processes: list[subprocess.Popen[bytes]] = []
        self._stopped = False

    def run(self, job: Job) -> str:
        """The cause of the job's failure, or nothing."""
        if self._stopped:
            return "stopped"
        job.folder.path.mkdir(parents=True, exist_ok=True)
        self._clock.start(job)
        with FileLock(job.folder.path / "lock"):  # another command may be running the same job
            cause = ""
            if not job.finished:
                with staged(job, self._cache):
                    cause = self._run_process(job)
        if not self._stopped:
            self._clock.finish(job, bool(cause))
        return cause

    def _run_process(self, job: Job) -> str:
        arguments = [str(job.folder.path), self._device.name, str(self._threads)]
        environment = os.environ | {"OMP_NUM_THREADS": str(self._threads), "PYTHONUTF8": "1"}
        cause = ""
        with (
            job.folder.log.open("ab") as log,
            subprocess.Popen(
                [sys.executable, "-P", "-m", "leafdata.study.worker", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
            ) as process,
        ):
            self._processes.append(process)
            if self._stopped:
                process.kill()
            for news in map(json.loads, process.stdout or ()):
                cause = news.get("error", cause)
                if "epochs" in news:
                    self._clock.advance(job, news["epochs"])
        if job.finished:
            return ""
        return cause or f"its process ended with code {process.returncode}; it may have run out of memory"

    def stop(self) -> None:
        self._stopped = True
        for process in self._processes:
            process.kill()
