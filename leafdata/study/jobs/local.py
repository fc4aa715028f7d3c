"""This machine's devices as a backend for jobs.

Jobs side by side use a processor's cores, or a card that a small model leaves idle, far better than one job can.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from leafdata.core.parallel import cores
from leafdata.core.progress import Progress
from leafdata.core.recipe import Training
from leafdata.core.words import listed
from leafdata.detectors.devices import CPU, Device, free_memory
from leafdata.study.jobs.decoded import decoded_store
from leafdata.study.jobs.pictures import BYTES_KEPT_BY_A_JOB
from leafdata.study.jobs.plan import Job
from leafdata.study.jobs.process import Event, Listener, WorkerProcess

_BYTES_FOR_A_PROCESS = 1.5e9
_BYTES_FOR_A_PIXEL = 1200  # of a batch in training; enough for a small model
_MARGIN = 1.25
_MOST_ON_A_CARD = 5
_RAM_BESIDE_A_CARD = 2.5e9 + BYTES_KEPT_BY_A_JOB


def guessed_memory(settings: Training) -> float:
    """Until a job of the model has told what it takes."""
    return _BYTES_FOR_A_PROCESS + _BYTES_FOR_A_PIXEL * settings.batch * settings.imgsz**2


@dataclass
class _Slot:
    device: Device
    model: str
    shared: bool
    process: WorkerProcess | None = None


class LocalBackend:
    """`jobs` counts the whole study: threads change a job's numbers, so they must not depend on what is left."""

    def __init__(self, devices: Sequence[Device], settings: Training, jobs: int, threads: int | None) -> None:
        if devices[0] == CPU:
            room = int(psutil.virtual_memory().total // guessed_memory(settings))
            each = min(jobs, cores() // threads if threads else min(cores(), room))
        elif devices[0].name == "mps":
            each = 1
        else:
            fed = cores() // (threads or 1)
            fit = int(psutil.virtual_memory().available // _RAM_BESIDE_A_CARD)
            each = min(_MOST_ON_A_CARD, -(-jobs // len(devices)), min(fed, fit) // len(devices))
        self._most_on_each, self._devices, self._guess = max(1, each), devices, guessed_memory(settings)
        self.most_at_once = self._most_on_each * len(devices)
        self._threads = threads or max(1, cores() // self.most_at_once)
        self.description = listed([device.description for device in devices], 8)
        self._room: dict[Device, int] = {}
        self._taken: dict[str, float] = {}  # by a job of each model
        self._slots: dict[str, _Slot] = {}
        self._alone: set[str] = set()
        self._lock, self._stopped = threading.Lock(), False
        self._store: Path | None = None

    @contextmanager
    def preparing(self, jobs: Sequence[Job], cache: Path, progress: Progress) -> Iterator[None]:
        """The decoded pictures may have the RAM that the jobs leave, since the temporary folder may be in RAM."""
        of_a_job = _RAM_BESIDE_A_CARD if self._devices[0].name.startswith("cuda") else self._guess
        room = psutil.virtual_memory().available - min(self.most_at_once, len(jobs)) * of_a_job
        with decoded_store(jobs, cache, room, progress) as self._store:
            yield

    def admit(self, job: Job) -> bool:
        for device in sorted(self._devices, key=lambda device: len(self._on(device))):
            others = self._on(device)
            if not others:
                self._room[device] = free_memory(device)
            elif len(others) >= self._most_on_each or not self._fits(job, others, device):
                continue
            for title in others:
                self._slots[title].shared = True
            self._slots[job.title] = _Slot(device, job.spec.model, bool(others))
            return True
        return False

    def _on(self, device: Device) -> list[str]:
        return [title for title, slot in self._slots.items() if slot.device == device]

    def _fits(self, job: Job, others: list[str], device: Device) -> bool:
        models = [job.spec.model, *(self._slots[title].model for title in others)]
        needed = sum(self._taken.get(model, self._guess) for model in models)
        return needed <= self._room[device] and self._alone.isdisjoint([job.title, *others])

    def execute(self, job: Job, listener: Listener) -> Event:
        def hear(event: Event) -> None:
            if "memory" in event:
                self._taken[job.spec.model] = max(self._taken.get(job.spec.model, 0), _MARGIN * event["memory"])
            listener(event)

        slot = self._slots[job.title]
        with self._lock:
            if self._stopped:
                return {"error": "stopped"}
            slot.process = WorkerProcess(job.folder, slot.device.name, self._threads, self._store)
        return slot.process.follow(hear)

    def release(self, job: Job, failure: Event) -> str:
        """A job that ran out of memory beside others gets the device to itself. Its batch is never changed."""
        again = self._slots.pop(job.title).shared and bool(failure.get("out_of_memory"))
        self._alone |= {job.title} if again else set()
        return "it ran out of memory beside other jobs" if again else ""

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for slot in self._slots.values():
                if slot.process:
                    slot.process.kill()
