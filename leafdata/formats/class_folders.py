"""PlantVillage and its like: no label files, a folder for each class, and a box found around each leaf."""

import posixpath
import re
from collections.abc import Iterator

from leafdata.core import images
from leafdata.core.boxes import Box
from leafdata.core.classes import class_key
from leafdata.formats.source.annotations import Annotation, Shape
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.filenames import is_plantvillage_name
from leafdata.formats.source.paths import place_of

FORMAT = "class folders"

_NOT_A_CLASS = re.compile(r"train(ing)?|val(id|idation)?|test(ing)?|colou?r|raw|dcim|\d{3}[a-z_]{5}|unlabell?ed")
_REDRAWN_TREES = {"grayscale", "greyscale", "segmented"}
_WHOLE_PICTURE = (0.0, 0.0, 1.0, 1.0)

_SIDE = 128


def class_of(path: str, source_name: str = "") -> str:
    """The name of the nearest folder above a photo that can be a class, or nothing."""
    for name in reversed([source_name, *path.split("/")[:-1]]):
        if place_of(name) and not _NOT_A_CLASS.fullmatch(" ".join(place_of(name))):
            return name.strip()
    return ""


def read(source: SourceContext) -> Iterator[Annotation]:
    """A derived box for each photo. It covers the whole picture until the leaf has been found."""
    _ignore_other_trees(source)
    photos = [path for path in source.finder.images if path not in source.tree.ignored]
    named_by_plantvillage = any(map(is_plantvillage_name, photos))
    classes = {path: class_of(path, source.tree.name if named_by_plantvillage else "") for path in photos}
    # A folder that holds class folders is a wrapper, and the photos loose in it have no class.
    folders = {posixpath.dirname(path) for path in photos}
    wrappers = {posixpath.dirname(folder) for folder in folders if class_of(f"{posixpath.basename(folder)}/")}
    classes = {path: label for path, label in classes.items() if label and posixpath.dirname(path) not in wrappers}
    if named_by_plantvillage or len(set(classes.values())) > 1:
        for path, label in classes.items():
            shapes = [Shape(label, _WHOLE_PICTURE, derived=True)]
            yield Annotation(path, "", FORMAT, shapes, in_fractions=True, whole_photo=True)


def _ignore_other_trees(source: SourceContext) -> None:
    """Colour only, and once."""
    images = source.finder.images
    redrawn = {path for path in images if _REDRAWN_TREES & set(path.lower().split("/")[:-2])}
    if len(redrawn) < len(images):
        source.tree.ignored.update(dict.fromkeys(redrawn, "greyscale or segmented version"))
    first_seen: dict[tuple[str, str, int], str] = {}
    for path in sorted(filter(is_plantvillage_name, set(images) - redrawn), key=lambda path: (path.count("/"), path)):
        first = first_seen.setdefault(
            (class_key(class_of(path)), posixpath.basename(path), source.tree.files[path]), path
        )
        if first.count("/") < path.count("/"):
            source.tree.ignored[path] = "nested copy of the tree"


def find_leaf(data: bytes) -> tuple[Box, bool]:
    """A box around the leaf, in shares of the sides, and whether it is doubtful."""
    import cv2

    from leafdata.core.leaf_mask import leaf_mask, rim_of

    mask = leaf_mask(images.load(data, _SIDE))
    height, width = mask.shape
    count, _, blobs, _ = cv2.connectedComponentsWithStats(mask)
    if count < 2:
        return (0, 0, 1, 1), True
    x, y, blob_width, blob_height, area = blobs[1 + blobs[1:, cv2.CC_STAT_AREA].argmax()].tolist()
    doubtful = area < 0.05 * mask.size or area < 0.7 * mask.sum() or cv2.mean(mask, rim_of(mask.shape))[0] > 0.35
    return (x / width, y / height, (x + blob_width) / width, (y + blob_height) / height), bool(doubtful)
