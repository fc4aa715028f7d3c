"""Finds a trained model in a workspace, and the photos that a user names for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from leafdata.core import images, video
from leafdata.core.boxes import Floats
from leafdata.core.errors import LeafdataError
from leafdata.core.parallel import in_threads
from leafdata.core.progress import Progress
from leafdata.core.words import listed
from leafdata.detectors import tiles
from leafdata.detectors.base import Detector, Predictor
from leafdata.detectors.builtin import NetworkDetector
from leafdata.detectors.kept_code import as_trained
from leafdata.detectors.predict import predict_files
from leafdata.formats.source.files import SourceTree
from leafdata.formats.source.mask_pictures import photos_and_masks
from leafdata.metrics.matching import detection_cap
from leafdata.study.analysis.scoring import StoredPredictions
from leafdata.study.origin import changes_since, out_of_date
from leafdata.study.record import JobRecord, Study, stored_studies
from leafdata.workspace import view
from leafdata.workspace.lookup import as_names
from leafdata.workspace.store import Location, Workspace

if TYPE_CHECKING:
    from leafdata.detectors.networks.base import Network
    from leafdata.detectors.networks.inference import NetworkPredictor


@dataclass(frozen=True)
class Trained:
    study: Study
    job: JobRecord
    notes: list[str]

    @property
    def description(self) -> str:
        return f"{self.title}, from {self.study.description}"

    @property
    def title(self) -> str:
        return f"the final {self.job.title}" if self.study.record.final else self.job.title

    def announce(self, progress: Progress) -> None:
        for line in (f"Using {self.description}.", *self.notes):
            progress.say(line)

    @cached_property
    def threshold(self) -> float:
        """The confidence with the best mean F1 on val. A final model has its study's."""
        final = self.study.record.final
        return final.threshold if final else StoredPredictions(self.study, self.job).threshold()

    @property
    def tile(self) -> int:
        return tiles.tile_size(self.job.detector or self.job.model, self.study.record.recipe.train.imgsz)

    def committee(self) -> list[Trained]:
        """The same model from each fold and seed of its study, or of the one that a final model follows."""
        final, study = self.study.record.final, self.study
        if final:
            study = next((each for each in stored_studies(study.runs) if each.name == final.study), study)
        return [Trained(study, job, []) for job in study.record.jobs if job.model == self.job.model and not job.failure]

    def predictor(self, device: str) -> Predictor:
        """With tiles, it takes photos at their full size."""
        *_, most_boxes = stored = self._stored(device)
        plain, train = self._detector().load(*stored), self.study.record.recipe.train
        return tiles.tiled(plain, self.tile, train.imgsz, train.batch, most_boxes) if self.tile else plain

    def on_files(self, predictor: Predictor, paths: Sequence[Path]) -> Iterator[tuple[Floats, tuple[int, int]]]:
        record = self.study.record
        return predict_files(predictor, paths, record.recipe.train, len(record.classes), at_full_size=self.tile > 0)

    def as_trained(self) -> Network:
        """With its layers not yet fused."""
        from leafdata.detectors.networks import factory

        return factory.load(self.study.folder(self.job).model, self._network_detector().parts).eval()

    def network(self, device: str) -> NetworkPredictor:
        return self._network_detector().load(*self._stored(device))

    def _network_detector(self) -> NetworkDetector:
        if not isinstance(detector := self._detector(), NetworkDetector):
            raise LeafdataError(f"{self.job.model} is a class of your own, so leafdata cannot look inside it.")
        return detector

    def _detector(self) -> Detector:
        record, model = self.study.record, self.job.model
        return as_trained(self.job.detector or model, record.code.get(model), record.parts.get(model, ()))

    def _stored(self, device: str) -> tuple[Path, str, int]:
        return self.study.folder(self.job).model, device, detection_cap(self.study.dataset.boxes)


def find_trained(store: Workspace, model: str | None, fold: int | None) -> Trained:
    """That of the latest run which has it: the first fold's, if the run has folds."""
    store.require()
    studies = stored_studies(store.runs)
    done = [
        Trained(study, job, []) for study in studies for job in study.record.jobs if not (job.failure or job.outside)
    ]
    if not done:
        raise LeafdataError(f"{store.folder} holds no trained model. Run `leafdata train -m {model or 'MODEL'}` first.")
    own = [each for each in done if each.job.model.lower() == (model or _foremost(done).job.model).lower()]
    fitting = [each for each in own if each.job.fold == fold or not fold]
    if not fitting:
        have = listed(dict.fromkeys(each.job.title.replace(",", "") for each in done), 12)
        raise LeafdataError(
            f"{model or 'That model'} has not been trained{f' on fold {fold}' * bool(fold)}. There are {have}."
        )
    study, job = _foremost(fitting).study, _foremost(fitting).job
    with store.reading() as database:
        notes = out_of_date(study, changes_since(study, database, view.load(store, database)))
    if study.has_own_loop(job) and job.model not in study.record.code:
        notes.append(f"This run is older than leafdata's record of code, so {job.model} is run as its code now stands.")
    return Trained(study, job, notes)


def _foremost(latest_first: Sequence[Trained]) -> Trained:
    """A final model outranks the study that it follows, and any scoring on other data."""
    for at, each in enumerate(latest_first):
        if final := each.study.record.final:
            if all(later.study.record.on or later.study.name == final.study for later in latest_first[:at]):
                return each
            break
    return latest_first[0]


def readable_media(places: Location | Sequence[Location]) -> tuple[list[Path], list[video.Video], list[str]]:
    """As `readable_photos`, with the videos that are named, or that lie in a folder without photos."""
    films, others = list[Path](), list[Path]()
    for place in map(Path, as_names(places)):
        tree = SourceTree(place, None) if place.is_dir() else None
        inside = [place] if tree is None else [] if photos_and_masks(tree)[0] else [place / name for name in tree.files]
        films += (own := [path for path in inside if path.suffix.lower() in video.SUFFIXES and path.exists()])
        others += [] if own else [place]
    (paths, unreadable), videos = readable_photos(others) if others or not films else ([], []), []
    for path in dict.fromkeys(films):
        try:
            videos.append(video.Video(path))
        except LeafdataError as error:
            unreadable.append(str(error))
    if not paths and not videos:
        raise LeafdataError(f"{unreadable[0]}.")
    return paths, videos, unreadable


def readable_photos(places: Location | Sequence[Location]) -> tuple[list[Path], list[str]]:
    """The photos in these files and folders, and why each of any others cannot be read."""

    def fault(path: Path) -> str:
        try:
            images.load(path, 1)
        except images.UnreadableImageError as error:
            return str(error)
        return ""

    paths = _photo_files(as_names(places))
    faults = list(in_threads(fault, paths))
    if all(faults):
        raise LeafdataError(f"No photo can be read. {faults[0]}.")
    return [path for path, cause in zip(paths, faults, strict=True) if not cause], list(filter(None, faults))


def _photo_files(places: Sequence[Location]) -> list[Path]:
    files = []
    for place in map(Path, places):
        if not place.exists():
            raise LeafdataError(f"{place} does not exist.")
        files += [place / name for name in photos_and_masks(SourceTree(place, None))[0]] if place.is_dir() else [place]
    if not files:
        raise LeafdataError(f"There are no photos in {listed(places)}.")
    return list(dict.fromkeys(files))
