"""`leafdata models`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from leafdata.core.errors import UsageError
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import Recipe
from leafdata.detectors import registry
from leafdata.detectors.builtin import NetworkDetector, Yolo
from leafdata.detectors.devices import choose_device
from leafdata.detectors.part_files import Plugins
from leafdata.detectors.speed import speed_of
from leafdata.workspace.lookup import as_names

_SMALLEST = "yolov8n"


@dataclass(frozen=True)
class Model:
    """A user's own class may not know its size."""

    name: str
    parameters: int | None
    gflops: float | None


@dataclass(frozen=True)
class TimedModel(Model):
    """`milliseconds` is for one picture alone, and `fps` in batches of `batch`."""

    megabytes: float | None
    milliseconds: float
    fps: float
    batch: int
    device: str


def models(
    names: Sequence[str] = (),
    *,
    classes: int = 80,
    imgsz: int = 640,
    speed: bool = False,
    batch: int = 16,
    device: str | None = None,
    plugins: str | Path | Sequence[str | Path] = (),
    progress: Progress = SILENT,
) -> list[Model]:
    """The registered detectors, or those named, with their size as they predict (fused).

    Args:
        speed: Also time each, untrained, on this `device` and `batch`. `evaluate` times trained ones.
        plugins: Files of your own parts. With no `names`, each part is measured on yolov8n.
    """
    if not 1 <= classes <= 10_000:
        raise UsageError(f"--classes {classes} is not between 1 and 10,000.")
    Recipe().with_settings({"imgsz": imgsz, "batch": batch})
    own = Plugins.named(as_names(plugins))
    if plugins and not names:  # each of the user's parts, beside the model that it is added to
        names = [_SMALLEST, *(f"{_SMALLEST}+{name}" for name in own.homes())]
    detectors = {name: registry.find(name, own) for name in as_names(names) or registry.names()}
    measured: list[Model] = []
    for name, detector in detectors.items():
        if isinstance(detector, Yolo):
            detector.check(imgsz)
        cost = detector.cost(classes, imgsz)
        if speed and isinstance(detector, NetworkDetector):
            chosen, grey = choose_device(device), np.full((imgsz, imgsz, 3), 128, np.uint8)
            timing = speed_of(detector.untrained(classes, imgsz, chosen.name), [grey], batch)
            measured.append(TimedModel(name, *cost, *timing, batch, chosen.description))
        else:
            measured.append(Model(name, cost.parameters, cost.gflops))
        progress.update("Measuring", len(measured), len(detectors))
    return measured
