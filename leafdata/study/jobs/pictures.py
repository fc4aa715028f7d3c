"""How a job gets its pictures' pixels."""

import json
from pathlib import Path

import numpy as np

from leafdata.core import images
from leafdata.core.images import Pixels

PIXELS, INDEX = "pixels", "index.json"  # the files of a study's store. The index has each picture's offset and shape.
BYTES_KEPT_BY_A_JOB = 2**30  # of the pictures that the store lacks


class DecodedPictures:
    """A job's pictures: from the store where it has them, and else from their files."""

    def __init__(self, store: Path | None) -> None:
        self._index: dict[str, list[int]] = json.loads((store / INDEX).read_bytes()) if store else {}
        if store and self._index:
            self._pixels = np.memmap(store / PIXELS, np.uint8, "r")
        self._kept: dict[str, Pixels] = {}
        self._room = BYTES_KEPT_BY_A_JOB

    def load(self, path: Path) -> Pixels:
        if entry := self._index.get(path.stem):
            return np.ndarray(entry[1:], np.uint8, self._pixels, entry[0])
        if (pixels := self._kept.get(path.stem)) is None:
            pixels = images.load(path)
            if pixels.nbytes <= self._room:
                self._room -= pixels.nbytes
                self._kept[path.stem] = pixels
        return pixels

    def load_with_size(self, path: Path, side: int) -> tuple[Pixels, tuple[int, int]]:
        """A job's pictures are no longer than `side` already."""
        pixels = self.load(path)
        return pixels, (pixels.shape[1], pixels.shape[0])
