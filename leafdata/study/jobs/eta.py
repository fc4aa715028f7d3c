"""Tells how far each job has come, and how long it and the whole study will still take."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from leafdata.core.progress import Progress
from leafdata.core.words import duration
from leafdata.study.jobs.plan import Job
from leafdata.study.jobs.process import Event

_WARM_UP_SECONDS = 5


@dataclass
class _Pace:
    model: str
    began: float | None = None
    first_step: tuple[float, float] | None = None  # its time, and the share of the job that was done then
    share: float = 0
    seconds: float | None = None  # for the whole job
    score: float | None = None


class EtaTracker:
    def __init__(self, jobs: Sequence[Job], progress: Progress) -> None:
        self._paces = {job.title: _Pace(job.model) for job in jobs}
        self._progress, self._announced, self._lock = progress, False, threading.Lock()

    def start(self, job: Job) -> None:
        self._paces[job.title].began = time.monotonic()
        self._progress.update(job.title, 0, job.spec.settings.epochs, "starting")

    def hear(self, job: Job, event: Event) -> None:
        pace, epochs, now = self._paces[job.title], job.spec.settings.epochs, time.monotonic()
        if "said" in event:
            self._progress.say(f"{job.title}: {event['said']}")
        pace.score = event.get("score", pace.score)
        if "epochs" not in event:
            return
        with self._lock:
            pace.share = min(event["epochs"] / epochs, 0.999)
            since, share_then = pace.first_step = pace.first_step or (now, pace.share)
            if now - since > _WARM_UP_SECONDS and pace.share > share_then:
                pace.seconds = since - (pace.began or since) + (now - since) / (pace.share - share_then)
            details = [f"epoch {int(pace.share * epochs) + 1} of {epochs}", *_score(pace)]
            details += [f"{duration(pace.seconds * (1 - pace.share))} left"] if pace.seconds else []
            self._progress.update(job.title, pace.share * epochs, epochs, ", ".join(details))
            self._tell()

    def finish(self, job: Job, failure: str) -> None:
        pace = self._paces[job.title]
        with self._lock:
            pace.share, took = 1, duration(time.monotonic() - (pace.began or 0))
            self._progress.update(job.title, 1, 1, f"FAILED after {took}: {failure}" if failure else f"done in {took}")
            self._tell()

    def _tell(self) -> None:
        paces = self._paces.values()
        detail = f"{sum(pace.share == 1 for pace in paces)} of {len(paces)} jobs ended"
        timed = {pace.model: pace.seconds for pace in paces if pace.seconds}
        if timed and (unfinished := [pace for pace in paces if pace.share < 1]):
            usual = sum(timed.values()) / len(timed)
            left = [(1 - pace.share) * (pace.seconds or timed.get(pace.model, usual)) for pace in unfinished]
            seconds = max(sum(left) / max(1, sum(pace.began is not None for pace in unfinished)), *left)
            detail += f", about {duration(seconds)} left"
            if not self._announced:
                self._announced = True
                self._progress.say(f"At this pace, training will take about {duration(seconds)}.")
        self._progress.update("Training", sum(pace.share for pace in paces), len(paces), detail)


def _score(pace: _Pace) -> list[str]:
    return [] if pace.score is None else [f"val mAP50-95 {pace.score:.3f}"]
