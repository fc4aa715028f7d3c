"""`leafdata models`."""

from collections.abc import Sequence
from dataclasses import dataclass

from leafdata.core.errors import UsageError
from leafdata.core.progress import SILENT, Progress
from leafdata.detectors import registry

_MEASURED_AT = 640


@dataclass(frozen=True)
class Model:
    name: str
    parameters: int
    gflops: float


def models(names: Sequence[str] = (), *, classes: int = 80, progress: Progress = SILENT) -> list[Model]:
    """The registered detectors, or those named, with their size as they predict (fused) at 640 px."""
    if not 1 <= classes <= 10_000:
        raise UsageError(f"--classes {classes} is not between 1 and 10,000.")
    detectors = {
        name: registry.find(name) for name in ([names] if isinstance(names, str) else names) or registry.names()
    }
    measured = []
    for name, detector in detectors.items():
        measured.append(Model(name, *detector.cost(classes, _MEASURED_AT)))
        progress.update("Measuring", len(measured), len(detectors))
    return measured
