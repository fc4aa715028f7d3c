"""A folder of YOLO text files with a confidence on each row, for `score`, which can forgive no fault."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from leafdata.core.boxes import CORNERS, Floats
from leafdata.core.errors import LeafdataError
from leafdata.core.text import read_text
from leafdata.formats.source.class_lists import list_beside
from leafdata.formats.source.truth_ids import TruthIds
from leafdata.formats.source.yolo_rows import RowLayout, UnknownColumnError, layout_of, parse_row


def read_predictions(folder: Path, texts: Mapping[Path, str], ids: TruthIds, encoding: str | None) -> pd.DataFrame:
    """A class list in the folder, or beside the files, outranks the truth's."""
    images = ids.images_named((path.stem for path in texts), folder)
    places = list(dict.fromkeys([*(path.parent for path in texts), folder]))
    places += [folder.resolve().parent] * (folder.resolve().name == "labels")
    described = (read_text(path, encoding) for place in places for path in sorted(place.glob("[!.]*.y*ml")))
    layout = layout_of(texts.values(), described)
    found = {path: _rows(path, text, layout) for path, text in texts.items()}
    rows, images = np.concatenate([np.zeros((0, 7)), *found.values()]), images.repeat(list(map(len, found.values())))
    numbers, codes = np.unique(rows[:, 0], return_inverse=True)
    used = [f"{number:.0f}" for number in numbers]
    if (own := list_beside(places, encoding)).origin and not ids.in_users_order:
        names = own.for_ids(used, Path())
    else:
        names = {str(number): name for number, name in enumerate(ids.classes) if name}
    if used and not names and not own.origin:
        raise ids.lacks_order(folder)
    last = max(map(int, names), default=0)
    faults = {
        "the box and the score are to lie between 0 and 1": (abs(rows[:, 1:6] - 0.5) > 1.5).any(1)
        | (rows[:, 5] < 0)
        | (rows[:, 3:5] < rows[:, 1:3]).any(1),
        f"{own.origin or 'the truth'} has no such class id; its ids are 0 to {last}": np.isin(
            codes, [code for code, number in enumerate(used) if number not in names]
        ),
    }
    for cause, faulty in faults.items():
        if faulty.any():
            path = np.repeat(np.array(list(found), object), list(map(len, found.values())))[faulty.argmax()]
            raise LeafdataError(f"{path}, line {rows[faulty.argmax(), 6]:.0f}: {cause}.")
    sides = ids.images[["width", "height"] * 2].to_numpy(np.float64)[images]
    if not (sides > 0).all():
        raise LeafdataError(f"{folder} is in shares of each picture's sides, and the truth does not give their sizes.")
    classes = pd.Index(ids.classes_named([names[number] for number in used], Path(own.origin or folder)), dtype="str")
    return pd.DataFrame(rows[:, 1:5] * sides, columns=CORNERS).assign(
        image_id=ids.images.index[images], score=rows[:, 5], **{"class": classes[codes]}
    )


def _rows(path: Path, text: str, layout: RowLayout) -> Floats:
    """Class id, corners, score and line."""
    lines = {number: words for number, line in enumerate(text.splitlines(), 1) if (words := line.split())}
    if layout == RowLayout():
        with suppress(ValueError):  # the usual rows, many times faster
            rows = np.array(list(lines.values()), np.float64).reshape(len(lines), 6)
            if np.isfinite(rows).all() and (rows[:, 0] == abs(rows[:, 0]).round()).all():
                centre, half = rows[:, 1:3], rows[:, 3:5] / 2
                return np.column_stack([rows[:, 0], centre - half, centre + half, rows[:, 5], list(lines)])
    return np.array([_row(path, number, words, layout) for number, words in lines.items()], float).reshape(-1, 7)


def _row(path: Path, number: int, words: list[str], layout: RowLayout) -> tuple[float, ...]:
    try:
        shape = parse_row(words, layout)
    except (ValueError, UnknownColumnError) as error:
        raise LeafdataError(f"{path}, line {number}: {error}.") from error
    if shape.score is None:
        raise LeafdataError(
            f"{path}, line {number}: a row is class, centre x, centre y, width, height and score, or has a polygon "
            "for the box (Ultralytics: save_conf=True)."
        )
    return float(shape.label), *shape.box, shape.score, number
