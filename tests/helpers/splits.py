"""Published splits to ingest, and the parts that an export holds."""

import shutil
from pathlib import Path

import leafdata
from helpers.datasets import labelled


def version(stem, number):
    return f"{stem}_jpg.rf.{number:032x}"


def exported(fold=None):
    leafdata.export("out", "voc", fold=fold)
    parts = {part.name: {path.stem for path in part.rglob("*.jpg")} for part in Path("out").iterdir()}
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
