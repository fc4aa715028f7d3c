"""What each model of a study costs. Speeds are measured after all training, one model at a time, on one device."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from leafdata.core import images
from leafdata.core.progress import Progress
from leafdata.detectors.devices import Device, choose_device
from leafdata.detectors.speed import speed_of
from leafdata.study.jobs.plan import Job
from leafdata.study.record import CostRecord, stored_studies

_PICTURES = 8


def earlier_costs(runs: Path, jobs: Sequence[Job]) -> dict[str, CostRecord] | None:
    """Those of a study of the very same jobs."""
    own = {(job.model, job.folder.path.name) for job in jobs}
    for record in (study.record for study in stored_studies(runs)):
        if record.costs and own == {(job.model, job.folder) for job in record.jobs if not job.failure}:
            return record.costs
    return None


def needed_modules(jobs: Sequence[Job]) -> list[str]:
    """What timing the built-in models among them will spend seconds on importing."""
    return ["torchvision"] if any(not job.spec.code for job in jobs) else []


def measure_costs(
    jobs: Sequence[Job], failures: Mapping[str, str], device: Device | None, progress: Progress
) -> dict[str, CostRecord]:
    first = {job.model: job for job in reversed(jobs) if not job.outside and job.folder.path.name not in failures}
    settings, costs = jobs[0].spec.settings, dict[str, CostRecord]()
    pictures = [images.load(Path(path), settings.imgsz) for path in jobs[0].parts["val"].images["path"].head(_PICTURES)]
    for model, job in first.items():
        progress.update("Timing the models", len(costs), len(first))
        detector, device = job.spec.detector(), device or choose_device()
        speed = speed_of(detector.load(job.folder.model, device.name, job.spec.most_boxes), pictures, settings.batch)
        size = detector.cost(len(job.spec.classes), settings.imgsz)
        costs[model] = CostRecord(**size._asdict(), **speed._asdict(), device=device.description)
    progress.update("Timing the models", 1, 1)
    return costs
