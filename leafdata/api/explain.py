"""`leafdata explain`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from leafdata.api._trained import Trained, find_trained, readable_photos
from leafdata.core import images
from leafdata.core.boxes import Floats
from leafdata.core.errors import UsageError
from leafdata.core.files import new_folder, safe_stem
from leafdata.core.images import Pixels
from leafdata.core.progress import SILENT, Progress
from leafdata.core.words import numbered_apart
from leafdata.detectors import tiles
from leafdata.detectors.devices import choose_device
from leafdata.formats.write_images import distinct_stems
from leafdata.report.drawing import Card, data_uri, heated, marked, prediction_marks
from leafdata.report.pages.render import render
from leafdata.workspace.lookup import as_names
from leafdata.workspace.store import Location, open_workspace

MOST_PHOTOS = 200
_SIDE, _SIDE_ON_PAGE = 800, 400


@dataclass(frozen=True)
class ExplainResult:
    """`pictures` has one file for each photo and model, and `page` shows them side by side."""

    models: list[str]
    pictures: list[Path]
    unreadable: list[str]
    page: Path


def explain(
    photos: Location | Sequence[Location],
    models: str | Sequence[str] = (),
    *,
    workspace: Location | None = None,
    fold: int | None = None,
    out: Location = "heat-maps",
    device: str | None = None,
    progress: Progress = SILENT,
) -> ExplainResult:
    """Draw Grad-CAM heat maps: where each model finds the evidence for its boxes. The rest is as for `predict`."""
    paths, unreadable = readable_photos(photos)
    if len(paths) > MOST_PHOTOS:
        raise UsageError(f"That is {len(paths):,} photos. Choose at most {MOST_PHOTOS} to explain.")
    chosen = [
        find_trained(open_workspace(workspace, progress, "read"), model, fold)
        for model in dict.fromkeys(as_names(models)) or [None]
    ]
    for trained in chosen:
        trained.announce(progress)
    stems = distinct_stems([path.name for path in paths], [str(number) for number in range(1, len(paths) + 1)])
    rows = [[Card(data_uri(marked(images.load(path, _SIDE_ON_PAGE), [])), "", path.as_posix())] for path in paths]
    names = []
    with new_folder(Path(out)) as folder:
        for trained, tail in zip(
            chosen, numbered_apart(safe_stem(Path(each.job.model).name)[:60] for each in chosen), strict=True
        ):
            for row, stem, picture in zip(rows, stems, _heat_maps(trained, paths, device), strict=True):
                names.append(f"{stem}-{tail}.jpg")
                (folder / names[-1]).write_bytes(images.encode(picture, quality=90))
                row.append(Card(data_uri(marked(picture, [], side=_SIDE_ON_PAGE)), trained.job.title, ""))
                progress.update("Explaining", len(names), len(paths) * len(chosen))
        (folder / "heat-maps.html").write_bytes(render("heat_maps.html", rows=rows))
    return ExplainResult(
        [each.job.title for each in chosen],
        [Path(out, name) for name in names],
        unreadable,
        Path(out, "heat-maps.html"),
    )


def _heat_maps(trained: Trained, paths: list[Path], device: str | None) -> Iterator[Pixels]:
    predictor, record = trained.network(choose_device(device).name), trained.study.record
    on_photos = trained.predictor(choose_device(device).name) if trained.tile else predictor
    from leafdata.detectors.networks.grad_cam import heat_map

    for path in paths:
        seen = images.load(path, None if trained.tile else record.recipe.train.imgsz)
        ((boxes, _),) = trained.on_files(on_photos, [path])
        boxes, side = boxes[boxes[:, 4] >= trained.threshold], record.recipe.train.imgsz
        heat = heat_map(predictor, tiles.shrunk_to(seen, side), trained.threshold)
        if trained.tile and len(boxes):
            heat = _over_tiles(
                partial(heat_map, predictor, threshold=trained.threshold), seen, boxes, trained.tile, side
            )
        yield marked(
            heated(images.load(path, _SIDE), heat), prediction_marks(boxes, record.classes, "white"), side=_SIDE
        )


def _over_tiles(heat_of: Callable[[Pixels], Floats], photo: Pixels, boxes: Floats, tile: int, side: int) -> Floats:
    """The maps of the tiles that hold the middle of a box, each scaled to its own peak."""
    import cv2

    sides = np.array(photo.shape[1::-1])
    heat, middles = np.zeros(photo.shape[:2], np.float32), (boxes[:, :2] + boxes[:, 2:4]) / 2 * sides
    for place in tiles.windows(photo.shape[1], photo.shape[0], tile).tolist() or [[0, 0, *sides]]:
        if ((middles >= place[:2]) & (middles < place[2:])).all(1).any():
            part = heat[place[1] : place[3], place[0] : place[2]]
            np.maximum(part, cv2.resize(heat_of(tiles.cut(photo, place, side)), part.shape[::-1]), out=part)
    return heat.astype(np.float64)
