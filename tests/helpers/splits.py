"""Published splits to ingest, and the parts that an export holds."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

import leafdata
from helpers.datasets import encoded, jpeg, labelled, texture


def version(stem, number):
    return f"{stem}_jpg.rf.{number:032x}"


def exported(fold=None):
    leafdata.export("out", "voc", fold=fold)
    parts = {part.name: {path.stem for path in part.rglob("*.jpg")} for part in Path("out").glob("*/")}
    shutil.rmtree("out")
    return parts


def published(counts):
    """`{leaf: (versions in train, in valid, in test)}` as a Roboflow export."""
    names = (
        f"{part}/{version(f'leaf_{leaf}', 10 * index + n)}"
        for leaf, versions in counts.items()
        for index, (part, number) in enumerate(zip(("train", "valid", "test"), versions, strict=True))
        for n in range(number)
    )
    return labelled("export", {name: ["rust"] for name in names})


def farm(name="farm", fields=6, photos=60, start=0):
    """Photos in a folder for each field, which `path_pattern="{field}/*"` reads."""
    numbers = range(start, start + photos)
    return labelled(
        name, {f"F{n % fields}/IMG_{1000 + n}": (jpeg(n), [["rust", "scab"][n // fields % 2]]) for n in numbers}
    )


def pan(frames, step, name, side=160):
    """The frames of a camera that moves along a row. Frame n begins at `step * n`."""
    row = Image.fromarray(np.hstack([texture(n, (side, side)) for n in range(step * max(frames) // side + 2)]))
    crops = {name.format(1000 + n): row.crop((step * n, 0, step * n + side, side)) for n in frames}
    return labelled("pan", {stem: (encoded(crop), ["rust"]) for stem, crop in crops.items()})


def numbers_in(parts):
    return {part: [int(name[-4:]) - 1000 for name in names] for part, names in parts.items()}
