"""Runs a job on a Ray node. Its folder comes as bytes, and whatever changes there goes back as bytes."""

import queue
import shutil
import tempfile
import threading
from importlib.metadata import version
from pathlib import Path

from leafdata.core.files import write_bytes
from leafdata.study.jobs.process import Event, WorkerProcess
from leafdata.study.jobs.spec import JobFolder, JobSpec

type Files = dict[str, bytes]

BROUGHT = "brought"  # the folder of files that lay outside the job's: a model's own, and pretrained weights


class RayActor:
    """Runs as a Ray actor, but knows nothing of Ray."""

    def __init__(self) -> None:
        self._job = JobFolder(Path(tempfile.mkdtemp(prefix="leafdata-job-")))
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._failure: list[Event] = []
        self._sent: dict[Path, tuple[int, int, int]] = {}

    def version(self) -> str:
        return version("leafdata")

    def receive(self, files: Files) -> None:
        for name, data in files.items():
            write_bytes(self._job.path / name, data)

    def start(self, device: str, threads: int) -> None:
        spec, brought = JobSpec.model_validate_json(self._job.spec.read_bytes()), self._job.path / BROUGHT
        model = (
            spec.model.replace(f"{BROUGHT}/", f"{brought}/", 1) if spec.model.startswith(f"{BROUGHT}/") else spec.model
        )
        weights = spec.pretrained and self._job.path / spec.pretrained
        write_bytes(
            self._job.spec, spec.model_copy(update={"model": model, "pretrained": weights}).model_dump_json().encode()
        )
        self._changed()
        self._process = WorkerProcess(self._job, device, threads)
        threading.Thread(
            target=lambda: self._failure.append(self._process.follow(self._events.put)), daemon=True
        ).start()

    def report(self) -> tuple[list[Event], Files, Event | None]:
        """The events and files since the last call and, once it has ended, its failure, which is empty if none."""
        ended = next(iter(self._failure), None)
        events = [self._events.get() for _ in range(self._events.qsize())]
        return (
            events,
            {path.relative_to(self._job.path).as_posix(): path.read_bytes() for path in self._changed()},
            ended,
        )

    def _changed(self) -> list[Path]:
        """In the order of writing, so that a checkpoint never arrives before the weights that it counts on."""
        # The latest are looked at first: what was written before them is then sure to be seen.
        last = [*self._job.path.glob("predictions-*"), self._job.receipt, self._job.checkpoint]
        stamps = {path: _stamp(path) for path in last}
        stamps |= {path: _stamp(path) for path in (self._job.log, *self._job.model.rglob("*")) if path not in stamps}
        changed = {path: stamp for path, stamp in stamps.items() if stamp and stamp != self._sent.get(path)}
        self._sent |= changed
        return list(reversed(changed))

    def leave(self) -> None:
        if hasattr(self, "_process"):
            self._process.kill()
        shutil.rmtree(self._job.path, ignore_errors=True)


def _stamp(path: Path) -> tuple[int, int, int] | None:
    if path.suffix == ".partial" or not path.is_file():
        return None
    status = path.stat()
    return status.st_mtime_ns, status.st_size, status.st_ino
