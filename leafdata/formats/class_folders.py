"""PlantVillage and its like: no label files, and a folder for each class."""

import posixpath
import re
from collections.abc import Iterator

from leafdata.core.classes import class_key
from leafdata.formats.annotations import Annotation, Shape
from leafdata.formats.lineage import is_plantvillage_name
from leafdata.formats.pairing import place_of
from leafdata.formats.scan import Scan

FORMAT = "class folders"

_NOT_A_CLASS = re.compile(r"train(ing)?|val(id|idation)?|test(ing)?|colou?r|raw|dcim|\d{3}[a-z_]{5}|unlabell?ed")
_REDRAWN_TREES = {"grayscale", "greyscale", "segmented"}
_WHOLE_PICTURE = (0.0, 0.0, 1.0, 1.0)


def class_of(path: str, source_name: str = "") -> str:
    """The name of the nearest folder above a photo that can be a class, or nothing."""
    for name in reversed([source_name, *path.split("/")[:-1]]):
        if place_of(name) and not _NOT_A_CLASS.fullmatch(" ".join(place_of(name))):
            return name.strip()
    return ""


def read(scan: Scan) -> Iterator[Annotation]:
    """A derived box for each photo. It covers the whole picture until the leaf has been found."""
    _ignore_other_trees(scan)
    photos = [path for path in scan.finder.images if path not in scan.tree.ignored]
    named_by_plantvillage = any(map(is_plantvillage_name, photos))
    classes = {path: class_of(path, scan.tree.name if named_by_plantvillage else "") for path in photos}
    # A folder that holds class folders is a wrapper, and the photos loose in it have no class.
    folders = {posixpath.dirname(path) for path in photos}
    wrappers = {posixpath.dirname(folder) for folder in folders if class_of(f"{posixpath.basename(folder)}/")}
    classes = {path: label for path, label in classes.items() if label and posixpath.dirname(path) not in wrappers}
    if named_by_plantvillage or len(set(classes.values())) > 1:
        for path, label in classes.items():
            yield Annotation(path, "", FORMAT, [Shape(label, _WHOLE_PICTURE, derived=True)], in_fractions=True)


def _ignore_other_trees(scan: Scan) -> None:
    """Colour only, and once."""
    images = scan.finder.images
    redrawn = {path for path in images if _REDRAWN_TREES & set(path.lower().split("/")[:-2])}
    if len(redrawn) < len(images):
        scan.tree.ignored.update(dict.fromkeys(redrawn, "greyscale or segmented version"))
    first_seen: dict[tuple[str, str, int], str] = {}
    for path in sorted(filter(is_plantvillage_name, set(images) - redrawn), key=lambda path: (path.count("/"), path)):
        first = first_seen.setdefault(
            (class_key(class_of(path)), posixpath.basename(path), scan.tree.files[path]), path
        )
        if first.count("/") < path.count("/"):
            scan.tree.ignored[path] = "nested copy of the tree"
