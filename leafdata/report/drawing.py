"""Draws boxes on photos, singly or on a contact sheet."""

import base64
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from leafdata.core import images
from leafdata.core.boxes import CORNERS, Box, Floats
from leafdata.core.images import Pixels

# Told apart with any colour vision, and found on no leaf.
TRUTH, PREDICTION = "#00d5ff", "#ff2d9b"

_CELL, _GAP = 320, 6


class Mark(NamedTuple):
    box: Box  # in shares of the photo's sides
    colour: str
    bold: bool = True
    text: str = ""


class Card(NamedTuple):
    """A picture on a page: its data URI, its caption and the file that it shows."""

    picture: str
    title: str
    origin: str


def in_shares(box: dict[str, Any], photo: dict[str, Any]) -> Box:
    x1, y1, x2, y2 = (box[name] / photo["width" if name[0] == "x" else "height"] for name in CORNERS)
    return x1, y1, x2, y2


def prediction_marks(boxes: Floats, classes: Sequence[str], colour: str = PREDICTION) -> list[Mark]:
    """For rows of corners in shares, score and class. The surest is drawn last."""
    return [
        Mark((x1, y1, x2, y2), colour, text=f"{classes[int(kind)]} {score:.2f}")
        for x1, y1, x2, y2, score, kind in boxes[boxes[:, 4].argsort()].tolist()
    ]


def heated(pixels: Pixels, heat: Floats) -> Pixels:
    """The photo under a heat map of any size, which runs from 0 to 1."""
    from matplotlib import colormaps

    fitted = Image.fromarray(heat.astype(np.float32)).resize(pixels.shape[1::-1], Image.Resampling.BILINEAR)
    return np.asarray(pixels // 2 + colormaps["turbo"](np.asarray(fitted), bytes=True)[..., :3] // 2, np.uint8)


def marked(pixels: Pixels, marks: Iterable[Mark], window: Box = (0, 0, 1, 1), side: int | None = None) -> Pixels:
    """The `window` of a photo, scaled so that its longer side is `side`, with boxes drawn on it."""
    sides = np.array(pixels.shape[1::-1] * 2)
    left, top, right, bottom = np.array(window) * sides
    zoom = side / max(right - left, bottom - top) if side else 1
    size = max(1, round((right - left) * zoom)), max(1, round((bottom - top) * zoom))
    picture = Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom))
    pen, unit = ImageDraw.Draw(picture), max(1, max(size) // 500)
    for mark in marks:
        x1, y1, x2, y2 = ((np.array(mark.box) * sides - [left, top] * 2) * zoom).tolist()
        pen.rectangle((x1, y1, x2, y2), outline=mark.colour, width=unit * (4 if mark.bold else 2))
        if mark.text:
            font = ImageFont.load_default(14 * unit)
            pen.text((x1, max(0, y1 - 17 * unit)), mark.text, "white", font, stroke_width=2 * unit, stroke_fill="black")
    return np.asarray(picture)


def window_around(box: Box, width: int, height: int) -> Box:
    """A square view of a box and its surroundings, as far as the photo reaches. All in shares of the sides."""
    sides = np.array([width, height])
    low, high = np.array(box[:2]), np.array(box[2:])
    extent = (max(2.2 * ((high - low) * sides).max(), sides.max() / 5) / sides).clip(max=1)
    start = ((low + high - extent) / 2).clip(0, 1 - extent)
    left, top, right, bottom = np.r_[start, start + extent].clip(0, 1).tolist()
    return left, top, right, bottom


def data_uri(pixels: Pixels) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(images.encode(pixels, quality=75)).decode()


def contact_sheet(rows: Sequence[Sequence[tuple[images.Source, list[Mark]]]], suffix: str) -> bytes:
    pitch = _CELL + _GAP
    sheet = Image.new("RGB", (max(map(len, rows)) * pitch + _GAP, len(rows) * pitch + _GAP), "white")
    for down, row in enumerate(rows):
        for across, (file, marks) in enumerate(row):
            cell = Image.fromarray(marked(images.load(file, 2 * _CELL), marks, side=_CELL))
            left, top = ((_CELL - side) // 2 + _GAP for side in cell.size)
            sheet.paste(cell, (across * pitch + left, down * pitch + top))
    return images.encode(np.asarray(sheet), suffix, 90)
