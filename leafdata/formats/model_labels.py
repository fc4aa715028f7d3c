"""`model-labels.json`: the boxes that a model proposed, by which they are known again if they come back unchanged."""

import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.formats.source.filenames import name_before_export
from leafdata.formats.source.files import SourceTree
from leafdata.formats.source.paths import as_uploaded, before_upload
from leafdata.formats.write_images import exported_names

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_NAME = "model-labels.json"


class Proposal(NamedTuple):
    """For the photo with this digest of its `pixels`, or this `name`. Its boxes are a class and corners in shares."""

    pixels: str
    name: str
    boxes: list[tuple[str, float, float, float, float]]


def _schema() -> TypeAdapter[list[Proposal]]:
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(list[Proposal], config=ConfigDict(allow_inf_nan=False))


def lasting_name(path: str) -> str:
    """What is left of a file's name once a labelling tool has had it."""
    stem = name_before_export(path)
    return (before_upload(stem) or [as_uploaded(stem)])[-1].replace("-", "_")


def proposals_of(dataset: Dataset, names: Mapping[str, str]) -> dict[str, Proposal]:
    """The boxes of each image that has one of these file names. Its `pixels` are left empty."""
    proposals = {}
    for image, own in dataset.where(dataset.images.index.to_series().isin(list(names))).records():
        width, height = image["width"], image["height"]
        boxes = [(b["class"], b["x1"] / width, b["y1"] / height, b["x2"] / width, b["y2"] / height) for b in own]
        proposals[image["id"]] = Proposal("", lasting_name(names[image["id"]]), boxes)
    return proposals


def write_unconfirmed(parts: Mapping[str, Dataset], out: Path) -> None:
    """So that an export's are known in any workspace."""
    for part, dataset in parts.items():
        named = pd.Series(exported_names(dataset), dataset.images.index)[dataset.images["model_labelled"].eq(True)]
        if len(named):
            write(list(proposals_of(dataset, dict(zip(named.index, named, strict=True))).values()), out / part)


def write(proposals: Sequence[Proposal], folder: Path) -> None:
    (folder / _NAME).write_bytes(_schema().dump_json(list(proposals)))


def take_from(tree: SourceTree) -> list[Proposal]:
    """No format sees these files afterwards."""
    paths, proposals = [path for path in tree.files if posixpath.basename(path) == _NAME], list[Proposal]()
    for path in paths:
        try:
            proposals += _schema().validate_json(tree.vital_text(path))
        except ValueError as error:
            raise LeafdataError(
                f"{tree.root / path} is not as `predict` wrote it. Restore it, or delete it."
            ) from error
    tree.ignore(paths, "the record of what a model proposed")
    return proposals
