"""The one box convention: corners `x1, y1, x2, y2`, in pixels of the upright image, from its top left edge."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # worker processes start faster without it
    import pandas as pd

type Box = tuple[float, float, float, float]
type Floats = NDArray[np.float64]

CORNERS = ["x1", "y1", "x2", "y2"]


def from_centre(*, x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def around(outline: tuple[float, ...]) -> Box:
    """The tight box around `x, y, x, y, ...`."""
    xs, ys = outline[0::2], outline[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def corners(table: pd.DataFrame) -> Floats:
    """The boxes of a table, as an (n, 4) array."""
    return table[CORNERS].to_numpy(dtype=np.float64)


def areas(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_iou(boxes: Floats, others: Floats, crowd: NDArray[np.bool_] | None = None) -> Floats:
    """IoU of each box with each other, (n, m). Against a crowd it is the share of the box that lies inside."""
    sides = np.minimum(boxes[:, None, 2:], others[:, 2:]) - np.maximum(boxes[:, None, :2], others[:, :2])
    shared = sides.clip(0).prod(axis=2)
    own = areas(boxes)[:, None]
    whole = own + areas(others) - shared
    if crowd is not None:
        whole = np.where(crowd, own, whole)
    ratio: Floats = np.divide(shared, whole, out=np.zeros_like(shared), where=shared > 0)
    return ratio
