"""DOTA: a text file for each image, with four corners in pixels, a class name and a flag for difficult on each row."""

import re
from collections.abc import Iterator

from leafdata.formats.source import shapes
from leafdata.formats.source.annotations import Annotation, Shape, label_of, score_of
from leafdata.formats.source.context import SourceContext, TextFile, attached

_HEADING = re.compile(r"\s*(imagesource|gsd):")
_STARTS_LIKE_A_ROW = re.compile(r"\s*(-?[\d.]+[ \t,]+){8}[^\W\d]")


def recognises(text: str) -> bool:
    return bool(_STARTS_LIKE_A_ROW.match(text) or _HEADING.match(text))


def read(source: SourceContext, folder: str, files: list[TextFile]) -> Iterator[Annotation]:
    for file in files:
        annotation = Annotation(None, file.path, "DOTA")
        for number, row in enumerate(file.text.splitlines(), 1):
            if row.strip() and not _HEADING.match(row):
                annotation.add(f"line {number}", _shape, row, source.are_predictions)
        yield from attached(annotation, file.photos)


def _shape(row: str, are_predictions: bool) -> Shape:
    """A model's rows end in a confidence, where people's have the flag."""
    *corners, rest = re.split(r"[\s,]+", row.strip(), maxsplit=8)
    if len(corners) < 8:
        raise ValueError("a row is four corners and a class name")
    name, flag = found.groups() if (found := re.fullmatch(r"(.+?)[\s,]+([\d.]+(?:e-\d+)?)", rest)) else (rest, None)
    shape = shapes.polygon(label_of(name), corners)
    return shape._replace(score=score_of(flag), difficult=flag in ("1", "2") and not are_predictions)
