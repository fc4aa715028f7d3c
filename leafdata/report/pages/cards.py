"""Cards that show a workspace's images with their boxes."""

from pathlib import Path
from typing import Any

from leafdata.core import images
from leafdata.core.boxes import Floats, corners
from leafdata.core.dataset import Dataset
from leafdata.report.drawing import TRUTH, Card, Mark, data_uri, in_shares, marked, window_around
from leafdata.workspace import image_cache

SIDE = 240


class Painter:
    def __init__(self, dataset: Dataset, cache: Path) -> None:
        self._cache, self._corners = cache, corners(dataset.boxes)
        self._positions = dataset.boxes.groupby("image_id").indices
        self._facts = {name: dataset.images[name].to_dict() for name in ("path", "sha256", "width", "height", "file")}

    def card(self, image_id: str, title: str = "", box: dict[str, Any] | None = None, colour: str = TRUTH) -> Card:
        """The whole photo or, given one of its boxes, a crop around that."""
        photo, boxes = self._photo(image_id)
        marks, window = [Mark(tuple(own), TRUTH, bold=False) for own in boxes.tolist()], (0.0, 0.0, 1.0, 1.0)
        if box:
            marks.append(Mark(in_shares(box, photo), colour, bold=False))
            window = window_around(marks[-1].box, photo["width"], photo["height"])
        if max(window[2] - window[0], window[3] - window[1]) < 0.4:
            pixels = images.load(Path(photo["path"]), 4 * SIDE)
        else:
            pixels = images.load(image_cache.small_file(self._cache, photo), 4 * SIDE // 3)
        return Card(data_uri(marked(pixels, marks, window, SIDE)), title, photo["file"])

    def backdrop(self, image_id: str) -> Card:
        """The photo with its boxes blanked out."""
        photo, boxes = self._photo(image_id)
        pixels = images.load(image_cache.small_file(self._cache, photo), SIDE).copy()
        for x1, y1, x2, y2 in (boxes * (pixels.shape[1::-1] * 2)).round().astype(int).tolist():
            pixels[y1:y2, x1:x2] = 255
        return Card(data_uri(pixels), "", photo["file"])

    def _photo(self, image_id: str) -> tuple[dict[str, Any], Floats]:
        """Its facts, and its boxes in shares of the sides."""
        photo = {name: values[image_id] for name, values in self._facts.items()}
        return photo, self._corners[self._positions.get(image_id, [])] / ([photo["width"], photo["height"]] * 2)
