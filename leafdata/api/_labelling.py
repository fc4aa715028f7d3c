"""`predict --format`: ranks unlabelled photos, and writes them with a model's boxes for a labelling tool."""

import tempfile
from collections.abc import Mapping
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
from leafdata.formats.model_labels import Proposal, lasting_name
from leafdata.formats.source.filenames import lineage_of
from leafdata.formats.write_images import write_pictures
from leafdata.metrics import usefulness
from leafdata.workspace.model_labels import remember
from leafdata.workspace.recognition import stored_images
from leafdata.workspace.store import Workspace

type LabelFormat = Literal["yolo", "voc", "coco", "labelme"]

WRITERS = {"yolo": yolo, "voc": voc, "coco": coco, "labelme": labelme}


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
    dataset = _dataset(ranked.head(top or len(ranked)), found, least, trained.study.record.classes)
    names = write_pictures(dataset, out / "to-label")
    WRITERS[format].write_labels(dataset, names, out / "to-label")
    proposals = _proposals(dataset, {image: out / "to-label" / name for image, name in names.items()})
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


def _dataset(photos: pd.DataFrame, found: Mapping[Path, Floats], least: float, classes: list[str]) -> Dataset:
    """In whole pixels, as the tools keep them."""
    rows = []
    for image, path, width, height in photos[["path", "width", "height"]].itertuples():
        for box in (boxes := found[Path(path)])[boxes[:, 4] >= least]:
            x1, y1, x2, y2 = np.round(box[:4].clip(0, 1) * ([width, height] * 2)).astype(int).tolist()
            rows += [(image, classes[int(box[5])], x1, y1, x2, y2)] if x1 < x2 and y1 < y2 else []
    table = pd.DataFrame(rows, columns=["image_id", "class", *CORNERS]).assign(outline="", difficult=False, crowd=False)
    return Dataset(photos[["name", "path", "sha256", "width", "height", "plain"]], table, tuple(classes))


def _proposals(dataset: Dataset, written: Mapping[str, Path]) -> list[Proposal]:
    """For the file that was written and, if that had to be saved anew, for its original too."""
    proposals = []
    for image, own in dataset.records():
        width, height = image["width"], image["height"]
        boxes = [(b["class"], b["x1"] / width, b["y1"] / height, b["x2"] / width, b["y2"] / height) for b in own]
        for path in [written[image["id"]], *([] if image["plain"] else [Path(image["path"])])]:
            pixels = images.pixel_digest(data := path.read_bytes(), images.inspect(data))
            proposals.append(Proposal(pixels, lasting_name(path.name), boxes))
    return proposals
