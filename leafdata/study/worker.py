"""Runs one job in a process of its own: `python -m leafdata.study.worker FOLDER DEVICE THREADS`.

Standard output carries a line of JSON for each piece of news. Everything that libraries print goes to standard error.
"""

import io
import json
import os
import platform
import shutil
import sys
import time
import traceback
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np

from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_bytes, write_json
from leafdata.detectors import registry
from leafdata.detectors.base import Lesson
from leafdata.study.job import JobFolder, Order
from leafdata.study.predicting import predict_files


def run(job: JobFolder, device: str, threads: int, on_progress: Callable[[float], None]) -> None:
    order = Order.model_validate_json(job.order.read_bytes())
    detector = registry.find(order.model)
    if not job.receipt.exists():
        shutil.rmtree(job.model, ignore_errors=True)
        job.model.mkdir()
        started = time.monotonic()
        detector.train(Lesson(job.data, job.model, order.settings, order.seed, device, threads, on_progress))
        versions = {name: version(name) for name in ("leafdata", "torch", "ultralytics")}
        run_on = {"device": device, "threads": threads, "python": platform.python_version(), **versions}
        write_json(job.receipt, {"seconds": round(time.monotonic() - started, 1), **run_on})
    paths = sorted(job.questions.iterdir())
    predictor = detector.load(job.model, device, order.most_boxes)
    found = [boxes for boxes, _ in predict_files(predictor, paths, order.settings)]
    buffer = io.BytesIO()
    pictures = np.array([path.stem for path in paths])
    np.savez_compressed(buffer, pictures=pictures, counts=[len(each) for each in found], boxes=np.concatenate(found))
    write_bytes(job.predictions(order.predictions), buffer.getvalue())


def main(folder: str, device: str, threads: str) -> int:
    # If the parent dies, the next write here fails, and so this process ends too.
    news = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    try:
        run(JobFolder(Path(folder)), device, int(threads), lambda done: print(json.dumps({"epochs": done}), file=news))
    except Exception as error:  # noqa: BLE001  whatever a detector raises is this job's failure, not the study's
        traceback.print_exc()
        cause = str(error) if isinstance(error, LeafdataError) else f"{type(error).__name__}: {error}"
        print(json.dumps({"error": cause}), file=news)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
