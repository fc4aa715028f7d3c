"""Runs one job in a process of its own: `python -m leafdata.study.jobs.worker FOLDER DEVICE THREADS PARENT [STORE]`.

Standard output carries a line of JSON for each event. Everything that libraries print goes to standard error.
"""

import gc
import json
import math
import os
import platform
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from leafdata.core.boxes import CORNERS, Floats
from leafdata.core.errors import LeafdataError
from leafdata.core.files import visible_files, write_json
from leafdata.core.processes import end_children, end_with
from leafdata.detectors.base import Detector, DivergedError, Facts, Predictor, TrainContext
from leafdata.detectors.builtin import NetworkDetector
from leafdata.detectors.devices import choose_device, memory_taken
from leafdata.detectors.predict import predict_files
from leafdata.metrics.average_precision import mean_average_precisions
from leafdata.metrics.matching import match
from leafdata.study.jobs.pictures import DecodedPictures
from leafdata.study.jobs.process import Event, Listener
from leafdata.study.jobs.spec import JobFolder, JobSpec, save_predictions

_STEPS_TO_FULL_MEMORY = 3
_SECONDS_BETWEEN_EVENTS = 0.25
_SECONDS_TO_LEAVE = 10


class Work:
    def __init__(self, job: JobFolder, device: str, threads: int, tell: Listener, store: Path | None = None) -> None:
        self._job, self._device, self._threads, self._tell = job, device, threads, tell
        self._spec = JobSpec.model_validate_json(job.spec.read_bytes())
        self._pictures = DecodedPictures(store)
        self._steps, self._epochs, self._last_event = 0, 0.0, 0.0

    def run(self) -> None:
        job, spec, detector = self._job, self._spec, self._spec.detector()
        print(
            f"{time.strftime('%F %T')} {spec.model}, seed {spec.seed}, on {self._device} of {platform.node()}",
            flush=True,
        )
        if not job.receipt.exists():
            self._train(detector)
        if spec.trial:
            return
        paths = visible_files(job.to_predict)
        found = self._predict(detector.load(job.model, self._device, spec.most_boxes), paths)
        save_predictions(
            job.predictions(spec.predictions),
            {path.stem: boxes for path, (boxes, _) in zip(paths, found, strict=True)},
        )

    def _predict(self, predictor: Predictor, paths: list[Path]) -> Iterator[tuple[Floats, tuple[int, int]]]:
        spec, load = self._spec, self._pictures.load_with_size
        return predict_files(spec.for_photos(predictor), paths, spec.settings, len(spec.classes), load, spec.tile > 0)

    @cached_property
    def _val(self) -> tuple[list[Path], pd.DataFrame]:
        truth = pd.DataFrame(json.loads(self._job.val_truth.read_bytes()))
        return visible_files(self._job.whole_val if self._spec.tile else self._job.data / "val" / "images"), truth

    def _train(self, detector: Detector) -> None:
        job, spec, started = self._job, self._spec, time.monotonic()
        job.model.mkdir(exist_ok=True)
        for path in job.model.glob("*.partial"):
            path.unlink()
        context = TrainContext(
            data=job.data,
            classes=spec.classes,
            out=job.model,
            settings=spec.settings,
            seed=spec.seed,
            pretrained=spec.pretrained,
            device=self._device,
            threads=self._threads,
            most_boxes=spec.most_boxes,
            on_progress=self._progress,
            score=self._score_on_val,
            load=self._pictures.load,
            say=self._say,
        )
        facts = self._tried(detector, context) if spec.trial else detector.train(context)
        versions = {name: version(name) for name in ("leafdata", "torch", "torchvision", "ultralytics")}
        run_on = {"device": self._device, "hardware": choose_device(self._device).description, "threads": self._threads}
        seconds = round(time.monotonic() - started, 1)
        write_json(
            job.receipt, {"seconds": seconds, **facts, **run_on, "python": platform.python_version(), **versions}
        )

    def _tried(self, detector: Detector, context: TrainContext) -> Facts:
        """A trial that diverges has shown what it was to show."""
        try:
            facts = detector.train(context)
            return facts | {
                "val": self._score_on_val(detector.load(context.out, self._device, context.most_boxes))["map50_95"]
            }
        except DivergedError:
            return {"val": 0.0, "diverged": 1}

    def _say(self, text: str) -> None:
        print(text, flush=True)
        self._tell({"said": text})

    def _progress(self, epochs: float) -> None:
        self._steps, self._epochs = self._steps + 1, float(epochs)
        if self._steps == 1 and epochs > 1 and self._job.checkpoint.exists():
            self._tell({"said": f"resumed after epoch {math.ceil(epochs) - 1}"})
        if time.monotonic() - self._last_event > _SECONDS_BETWEEN_EVENTS:
            self._last_event = time.monotonic()
            memory = {"memory": memory_taken(self._device)} if self._steps >= _STEPS_TO_FULL_MEMORY else {}
            self._tell({"epochs": self._epochs, **memory})

    def _score_on_val(self, predictor: Predictor) -> dict[str, float]:
        if self._spec.final and isinstance(self._spec.detector(), NetworkDetector):
            return {"map50": 0, "map50_95": 0}  # of equals, the loop keeps the last
        paths, truth = self._val
        found = [boxes * (*size, *size, 1, 1) for boxes, size in self._predict(predictor, paths)]
        predictions = pd.DataFrame(np.concatenate(found), columns=[*CORNERS, "score", "class"]).astype({"class": int})
        predictions["image_id"] = np.repeat([path.stem for path in paths], list(map(len, found)))
        scores = mean_average_precisions(match(truth, predictions))
        print(f"{time.strftime('%F %T')} epoch {self._epochs:g}: val {scores}", flush=True)
        self._tell({"score": scores["map50_95"]})
        return scores


def _failure_event(error: Exception) -> Event:
    if isinstance(error, MemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory")
    ):
        return {"error": "it ran out of memory; lower --batch or --imgsz", "out_of_memory": True}
    cause = str(error) if isinstance(error, LeafdataError | OSError) else f"{type(error).__name__}: {error}"
    return {"error": ", ".join([cause, *getattr(error, "__notes__", ())])}


def main(folder: str, device: str, threads: str, parent: str, store: str = "") -> int:
    end_with(int(parent))
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def tell(event: object) -> None:
        print(json.dumps(event), file=channel)

    try:
        Work(JobFolder(Path(folder)), device, int(threads), tell, Path(store) if store else None).run()
    except Exception as error:  # noqa: BLE001  whatever a detector raises is this job's failure, not the study's
        tell(_failure_event(error))
        traceback.print_exc()
        return 1
    finally:
        end_children()
    return 0


if __name__ == "__main__":
    gc.set_threshold(50_000)  # importing PyTorch makes a million objects, and no garbage
    status = main(*sys.argv[1:])
    gc.freeze()  # or leaving would search them all once more
    deadline = threading.Timer(
        _SECONDS_TO_LEAVE, os._exit, [status]
    )  # a user's detector may have left a thread running
    deadline.daemon = True
    deadline.start()
    sys.exit(status)
