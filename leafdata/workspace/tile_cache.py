"""The tiles that `+tiles` learns from, cut once for every model and fold."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from leafdata.core import images
from leafdata.core.boxes import CORNERS, corners
from leafdata.core.dataset import Dataset
from leafdata.core.files import write_bytes
from leafdata.core.fingerprint import content_hash, seed_from
from leafdata.core.own_files import OwnFiles
from leafdata.core.parallel import in_threads
from leafdata.core.progress import Progress
from leafdata.detectors import tiles
from leafdata.workspace.store import stored_path


def with_tiles(whole: Dataset, dataset: Dataset, tile: int, side: int, cache: Path, progress: Progress) -> Dataset:
    """`whole`, which is the `dataset` at the training size, and its tiles as further images."""
    boxes_of, all_corners = dataset.boxes.groupby("image_id").indices, corners(dataset.boxes)
    rows, sources, placed, missing = [], [], [], dict[str, list[tuple[list[int], Path]]]()
    for image, sha256, path, width, height in dataset.images[["sha256", "path", "width", "height"]].itertuples():
        own, places = np.asarray(boxes_of.get(image, []), int), tiles.windows(width, height, tile)
        for number, kept, inside in tiles.to_learn(all_corners[own], places, seed_from(sha256)):
            place = places[number].tolist()
            name, size = content_hash(f"{sha256} {place} {side}".encode()), (place[2] - place[0], place[3] - place[1])
            file, shrunk = stored_path(cache / "tiles", f"{name}.jpg"), images.shrunk(size, side)
            rows.append((f"{image}-{number}", name, str(file), *shrunk, True))
            sources += [(rows[-1][0], at) for at in own[kept]]
            placed.append(inside * np.tile(np.divide(shrunk, size), 2))
            if not file.exists():
                missing.setdefault(path, []).append((place, file))

    def cut(path: str) -> None:
        pixels = images.load(Path(path))
        for place, file in missing[path]:
            write_bytes(file, images.encode(tiles.cut(pixels, place, side)))

    OwnFiles.of_store(cache).claim(file.relative_to(cache).as_posix() for own in missing.values() for _, file in own)
    list(in_threads(cut, list(missing), "Cutting tiles", progress))
    if not rows:
        return whole
    table = pd.DataFrame(rows, columns=["id", "sha256", "path", "width", "height", "plain"]).set_index("id")
    boxes = whole.boxes.iloc[[at for _, at in sources]].assign(image_id=[image for image, _ in sources])
    boxes[CORNERS] = np.concatenate(placed)
    table, boxes = pd.concat([whole.images[table.columns], table]), pd.concat([whole.boxes, boxes], ignore_index=True)
    return replace(whole, images=table, boxes=boxes)
