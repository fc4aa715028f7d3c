"""How boxes are spread over classes, sizes and places, as figures that a page draws."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from leafdata.core.boxes import Floats, corners
from leafdata.core.dataset import Dataset

_CELLS = 20
_SIZE_EDGES = np.array([0, 1, 2, 4, 8, 16, 32, 64, 100.1])


@dataclass(frozen=True)
class Spread:
    """Bars are `(label, count)`. A heat map is a list of `(column, row, count)` for its cells that hold any."""

    classes: list[tuple[str, int]]
    sizes: list[tuple[str, int]]
    centres: list[tuple[int, int, int]]
    shapes: list[tuple[int, int, int]]
    cells: int = _CELLS


def of(dataset: Dataset) -> Spread:
    boxes = dataset.boxes
    shares = corners(boxes) / dataset.images.loc[boxes["image_id"], ["width", "height"] * 2].to_numpy()
    sides, centres = shares[:, 2:] - shares[:, :2], (shares[:, 2:] + shares[:, :2]) / 2
    sizes, _ = np.histogram(100 * np.sqrt(sides.prod(axis=1)), _SIZE_EDGES)
    ranges = [f"{low:.0f} to {high:.0f}%" for low, high in pairwise(_SIZE_EDGES)]
    return Spread(
        [(str(name), count) for name, count in boxes["class"].value_counts().items()],
        list(zip(ranges, sizes.tolist(), strict=True)),
        _heat(centres[:, 0], centres[:, 1]),
        _heat(sides[:, 0], 1 - sides[:, 1]),
    )


def _heat(across: Floats, down: Floats) -> list[tuple[int, int, int]]:
    counts = np.histogram2d(across.clip(0, 1), down.clip(0, 1), _CELLS, [(0, 1), (0, 1)])[0].astype(int)
    return [(column, row, int(counts[column, row])) for column, row in np.argwhere(counts).tolist()]
