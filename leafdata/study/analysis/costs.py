"""What each model of a study costs. Speeds are measured after all training, one model at a time, on one device."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from leafdata.core import images
from leafdata.core.progress import Progress
from leafdata.detectors.devices import Device, choose_device
from leafdata.detectors.speed import speed_of
from leafdata.detectors.tiles import windows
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
    paths = [Path(path) for path in jobs[0].parts["val"].images["path"].head(_PICTURES)]
    pictures = [images.load(path, settings.imgsz) for path in paths]
    for model, job in first.items():
        progress.update("Timing the models", len(costs), len(first))
        spec, device = job.spec, device or choose_device()
        predictor, size = (
            spec.predictor(job.folder.model, device.name),
            spec.detector().cost(len(spec.classes), settings.imgsz),
        )
        if spec.tile:  # for a whole photo, whose tiles make the batches
            photo = images.load(paths[0])
            speed, passes = speed_of(predictor, [photo], 1), 1 + len(windows(photo.shape[1], photo.shape[0], spec.tile))
            size = size._replace(gflops=size.gflops and round(size.gflops * passes, 2))
        else:
            speed = speed_of(predictor, pictures, settings.batch)
        costs[model] = CostRecord(**size._asdict(), **speed._asdict(), device=device.description)
    progress.update("Timing the models", 1, 1)
    return costs
