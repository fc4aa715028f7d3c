"""`predict --format`: ranks unlabelled photos, and writes them with a model's boxes for a labelling tool."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from leafdata.api._trained import Trained
from leafdata.core import images
from leafdata.core.boxes import CORNERS, Floats
from leafdata.core.cache import DiskCache
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.fingerprint import content_hash
from leafdata.core.parallel import in_threads
from leafdata.core.progress import Progress
from leafdata.curate.duplicates.search import kin_among
from leafdata.formats import coco, labelme, model_labels, voc, yolo
from leafdata.formats.model_labels import Proposal
from leafdata.formats.source.filenames import lineage_of
from leafdata.formats.write_images import write_pictures
from leafdata.metrics import usefulness
from leafdata.workspace import classes
from leafdata.workspace.model_labels import remember
from leafdata.workspace.recognition import stored_images
from leafdata.workspace.store import Workspace

type LabelFormat = Literal["yolo", "voc", "coco", "labelme"]

WRITERS = {"yolo": yolo, "voc": voc, "coco": coco, "labelme": labelme}

_TAKEN = r"^(classes|model-labels)\."


def propose_labels(
    store: Workspace,
    trained: Trained,
    found: Mapping[Path, Floats],
    least: float,
    format: LabelFormat,
    top: int | None,
    out: Path,
    device: str,
    progress: Progress,
) -> pd.DataFrame:
    """`found` has each photo's boxes in shares, down to well below the `least` score. Returns the ranking."""
    with store.changing() as database:
        labelled = stored_images(store, database, progress).query("problem == ''")["pixels"]
        class_names = classes.as_now_named(database, trained.study.record.classes)
    photos = _described(list(found), progress)
    if (photos := photos[~photos["pixels"].isin(labelled)]).empty:
        raise LeafdataError("--format is for photos without labels, and the workspace has all of these already.")
    paths = list(map(Path, photos["path"]))
    with tempfile.TemporaryDirectory() as folder, DiskCache(Path(folder, "sketches")) as sketches:
        groups = kin_among(photos, sketches, lambda row: Path(row["path"]), progress).members["group"]
    ranked = usefulness.in_order(
        photos.assign(
            doubt=[usefulness.doubt(found[path], least) for path in paths],
            disagreement=_disagreements(trained, paths, device, progress),
            group=pd.factorize(groups[photos.index])[0] + 1,
        )
    )
    dataset = _dataset(ranked.head(top or len(ranked)), found, least, class_names)
    names = write_pictures(dataset, out / "to-label")
    WRITERS[format].write_labels(dataset, names, out / "to-label")
    proposals = list(_proposals(dataset, names, out / "to-label"))
    model_labels.write(proposals, out / "to-label")
    with store.changing() as database:
        remember(database, proposals)
    ranked = ranked.assign(file=ranked["path"], written_as=ranked.index.map(names).fillna(""))
    return ranked[["rank", "file", "doubt", "disagreement", "group", "written_as"]].round(4).reset_index(drop=True)


def _described(paths: list[Path], progress: Progress) -> pd.DataFrame:
    def describe(path: Path) -> dict[str, object]:
        facts = images.inspect(data := path.read_bytes())
        names = {"name": path.name, "path": str(path), "source": "", "source_path": path.as_posix()}
        hashes = {"sha256": content_hash(data), "pixels": images.pixel_digest(data, facts)}
        own = {key: getattr(facts, key) for key in ("width", "height", "plain", "taken_at")}
        return {**names, **hashes, **own, **lineage_of(path.as_posix())._asdict()}

    return pd.DataFrame(in_threads(describe, paths, "Reading", progress), [str(n) for n in range(1, len(paths) + 1)])


def _disagreements(trained: Trained, paths: list[Path], device: str, progress: Progress) -> list[float]:
    members, kept = trained.committee(), [list[Floats]() for _ in paths]
    for done, member in enumerate(members if members[1:] else ()):
        progress.update("Asking each fold's model", done, len(members))
        for own, (boxes, _) in zip(kept, member.on_files(member.predictor(device), paths), strict=True):
            own.append(boxes[boxes[:, 4] >= member.threshold])
    progress.update("Asking each fold's model", 1, 1)
    return list(map(usefulness.disagreement, kept))


def _dataset(photos: pd.DataFrame, found: Mapping[Path, Floats], least: float, names: list[str]) -> Dataset:
    """In whole pixels, as the tools keep them."""
    rows = []
    for image, path, width, height in photos[["path", "width", "height"]].itertuples():
        for box in (boxes := found[Path(path)])[boxes[:, 4] >= least]:
            x1, y1, x2, y2 = np.round(box[:4].clip(0, 1) * ([width, height] * 2)).astype(int).tolist()
            rows += [(image, names[int(box[5])], x1, y1, x2, y2)] if x1 < x2 and y1 < y2 else []
    table = pd.DataFrame(rows, columns=["image_id", "class", *CORNERS]).assign(outline="", difficult=False, crowd=False)
    # A label file is named after its photo, and must not take the place of one of these.
    photos = photos.assign(name=photos["name"].str.replace(_TAKEN, r"\1-photo.", case=False, regex=True))
    return Dataset(photos[["name", "path", "sha256", "width", "height", "plain"]], table, tuple(dict.fromkeys(names)))


def _proposals(dataset: Dataset, names: Mapping[str, str], folder: Path) -> Iterator[Proposal]:
    """For the file that was written and, if that had to be saved anew, for its original too."""
    for image, proposal in model_labels.proposals_of(dataset, names).items():
        own = dataset.images.loc[image]
        for path in [folder / names[image], *([] if own["plain"] else [Path(str(own["path"]))])]:
            yield proposal._replace(pixels=images.pixel_digest(data := path.read_bytes(), images.inspect(data)))
