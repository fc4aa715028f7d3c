"""Runs jobs wherever there is room for them. One that fails never stops another."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from leafdata.core.errors import LeafdataError
from leafdata.core.progress import Progress
from leafdata.study.jobs import files
from leafdata.study.jobs.eta import EtaTracker
from leafdata.study.jobs.plan import Job
from leafdata.study.jobs.process import Event, Listener
from leafdata.study.jobs.staging import staged


class Backend(Protocol):
    """Where jobs run: this machine's devices, or a cluster."""

    description: str
    most_at_once: int

    def preparing(self, jobs: Sequence[Job], cache: Path, progress: Progress) -> AbstractContextManager[object]:
        """Make what these jobs share, for as long as they run."""

    def admit(self, job: Job) -> bool:
        """Set room aside for the job, if there is any now."""

    def execute(self, job: Job, listener: Listener) -> Event:
        """Run an admitted job, whose folder has been filled. Returns the event of its failure, if any."""

    def release(self, job: Job, failure: Event) -> str:
        """Take its room back, and say why it should be run again, if it should."""

    def stop(self) -> None:
        """End all jobs now."""


def run_jobs(jobs: Sequence[Job], backend: Backend, cache: Path, progress: Progress) -> dict[str, str]:
    """Run them all, and return the cause of each failure by the name of the job's folder."""
    with backend.preparing(jobs, cache, progress):
        return _run_all(jobs, backend, cache, progress)


def _run_all(jobs: Sequence[Job], backend: Backend, cache: Path, progress: Progress) -> dict[str, str]:
    eta, waiting, failures = EtaTracker(jobs, progress), list(jobs), dict[str, str]()
    running: dict[Future[Event], Job] = {}
    with ThreadPoolExecutor(backend.most_at_once) as pool:
        try:
            while waiting or running:
                for job in list(filter(backend.admit, waiting)):
                    waiting = [other for other in waiting if other is not job]
                    eta.start(job)
                    running[pool.submit(_run, job, backend, cache, partial(eta.hear, job))] = job
                time.sleep(0.05)  # Windows delivers no Ctrl-C to a thread that waits on a lock
                for future in [future for future in running if future.done()]:
                    job, failure = running.pop(future), future.result()
                    if cause := backend.release(job, failure):
                        progress.say(f"{job.title}: {cause}, so it will go on from its last checkpoint.")
                        waiting.insert(0, job)
                        continue
                    eta.finish(job, failure.get("error", ""))
                    failures |= {job.folder.path.name: failure["error"]} if failure else {}
        except BaseException:
            backend.stop()
            raise
    return failures


def _run(job: Job, backend: Backend, cache: Path, listener: Listener) -> Event:
    try:
        files.claim(job.folder, job.spec.predictions)
        job.folder.path.mkdir(parents=True, exist_ok=True)
        with FileLock(job.folder.lock, timeout=5):  # time for the worker of a killed command to end
            if job.finished:
                return {}
            with staged(job, cache):
                failure = backend.execute(job, listener)
            if job.spec.trial and job.finished:
                for weights in job.folder.model.glob("*.pt"):
                    weights.unlink()
            files.seal(job.folder)
    except Timeout:
        return {"error": "another command is running this very job"}
    except (OSError, LeafdataError) as error:
        return {"error": str(error)}
    return {} if job.finished else failure or {"error": "it ended without predictions"}
