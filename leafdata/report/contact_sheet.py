"""One picture of many, with their boxes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from leafdata.core import images
from leafdata.core.files import write_bytes
from leafdata.report.drawing import Mark, marked

_CELL, _GAP = 320, 6


def write_contact_sheet(path: Path, rows: Sequence[Sequence[tuple[images.Source, list[Mark]]]]) -> None:
    pitch = _CELL + _GAP
    sheet = Image.new("RGB", (max(map(len, rows)) * pitch + _GAP, len(rows) * pitch + _GAP), "white")
    for down, row in enumerate(rows):
        for across, (file, marks) in enumerate(row):
            cell = Image.fromarray(marked(images.load(file, 2 * _CELL), marks, side=_CELL))
            left, top = ((_CELL - side) // 2 + _GAP for side in cell.size)
            sheet.paste(cell, (across * pitch + left, down * pitch + top))
    write_bytes(path, images.encode(np.asarray(sheet), path.suffix.lower(), 90))
