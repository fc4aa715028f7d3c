"""Where a photo stands in its source: the part of the published split, and what its name tells."""

import posixpath
import re
from contextlib import suppress

import pandas as pd
from pydantic import TypeAdapter

from leafdata.core import limits
from leafdata.core.errors import LeafdataError
from leafdata.formats.class_folders import class_of
from leafdata.formats.read.detect import context_of, require_photos
from leafdata.formats.read.label_files import annotations_in
from leafdata.formats.read.stated_split import stated_parts
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.filenames import Lineage, lineage_of
from leafdata.formats.source.files import SourceTree, UnreadableFileError
from leafdata.formats.source.paths import part_of, stem_of

ORIGIN = ["published_part", *Lineage._fields]

_AUGMENTED = re.compile(rb"following (augmentation was|transformations were) applied")
_JUST_A_PART = re.compile(r"train(ing)?|val(id|idation)?|test(ing)?", re.IGNORECASE)


class Provenance:
    def __init__(self, source: SourceContext) -> None:
        self._leaf_map, self.stated = _leaf_map(source), stated_parts(source)
        self._train_is_augmented = _says_it_is_augmented(source)
        self._own_part = part_of(source.tree.name) if _JUST_A_PART.fullmatch(source.tree.name) else ""

    def part(self, path: str, labels: Annotation | None = None) -> str:
        """By `data.yaml` or a list, by the photo's folder, or by what its label file says or is called."""
        by_folder, stated = part_of(posixpath.dirname(path)), self.stated.get(path)
        # To score on the test folder, people name it as `val`.
        if stated and ("train" in stated or by_folder in ("", "train")):
            return stated[0]
        label_file, said = (labels.file, labels.part) if labels else ("", "")
        if stated := self.stated.get(label_file):
            return stated[0]
        shared_file = label_file if stem_of(label_file) != stem_of(path) else posixpath.dirname(label_file)
        return by_folder or part_of(said) or part_of(shared_file) or self._own_part

    def row(self, path: str, labels: Annotation | None = None) -> tuple[object, ...]:
        """Of `ORIGIN`."""
        part, lineage = self.part(path, labels), lineage_of(path, class_of(path), self._leaf_map)
        return part, *lineage._replace(augmented=lineage.augmented or (self._train_is_augmented and part == "train"))


def _says_it_is_augmented(source: SourceContext) -> bool:
    """Roboflow augments only the train part, and tells so in its README, not in the files' names."""
    readmes = (path for path in source.files(".txt") if posixpath.basename(path) == "README.roboflow.txt")
    with suppress(UnreadableFileError):
        return any(_AUGMENTED.search(source.tree.read(path, limits.LABEL_FILE_BYTES)) for path in readmes)
    return False


def _leaf_map(source: SourceContext) -> dict[str, list[str]]:
    """PlantVillage's own record of which shots show one leaf."""
    for path in source.files(".json"):
        if posixpath.basename(path).lower() == "leaf-map.json":
            source.consulted.add(path)
            try:
                return TypeAdapter(dict[str, list[str]]).validate_json(source.tree.vital_text(path))
            except ValueError as error:
                raise LeafdataError(f"{source.tree.root / path} is not a map from names to lists of leaves.") from error
    return {}


def survey(tree: SourceTree) -> tuple[pd.DataFrame, list[str]]:
    """A row for each photo, and a second for one that is listed both in train and in a held-out part.

    With them come the lists that name no photo, if there are photos that they may have been meant to name.
    """
    source = context_of(tree)
    require_photos(source)
    origin, paths, also = Provenance(source), source.finder.images, []
    rows = [(path, *origin.row(path)) for path in paths]
    if not all(row[1] for row in rows):  # only the labels can still tell the split
        # Boxes of no class, or of no known layout, still have their part.
        source.class_lists.spare, source.box_format = [str(number) for number in range(limits.CLASS_IDS)], "xywh"
        first: dict[str, Annotation] = {}
        with suppress(LeafdataError):
            for labels in (each for each in annotations_in(source) if each.image):
                labels.shapes = []
                if first.setdefault(labels.image or "", labels) is not labels:
                    also.append(labels)
        rows = [(path, *origin.row(path, first.get(path))) for path in paths]
    twice = {path: parts[1] for path, parts in origin.stated.items() if parts[0] == "train" and parts[1:]}
    part_of_photo = {path: part for path, part, *_ in rows}
    for labels in also:  # one file for each part, and the photo is in two of them
        path, part = labels.image or "", origin.part(labels.image or "", labels)
        if part and part_of_photo[path] and (part == "train") != (part_of_photo[path] == "train"):
            twice[path] = part
    rows += [(path, twice[path], *rest) for path, _, *rest in rows if path in twice]
    table = pd.DataFrame(rows, columns=["source_path", *ORIGIN])
    return table, sorted(set(source.idle_lists)) if (table["published_part"] == "").any() else []
