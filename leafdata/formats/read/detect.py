"""Finds the format of a source, and the labels of each of its images."""

import fnmatch
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, combinations
from typing import Any

from leafdata.core import images, limits
from leafdata.core.classes import class_key
from leafdata.core.errors import LeafdataError
from leafdata.core.words import counted, listed
from leafdata.formats import class_folders, masks
from leafdata.formats.read.label_files import annotations_in
from leafdata.formats.read.labels import Labels
from leafdata.formats.read.spill import SpillDict
from leafdata.formats.read.unnamed import name_shapes
from leafdata.formats.read.unread import refuse_unread
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.filenames import is_plantvillage_name
from leafdata.formats.source.files import SourceTree, UnreadableFileError
from leafdata.formats.source.mask_pictures import photos_and_masks
from leafdata.formats.source.paths import ImageFinder, fold, place_of, suffix_of, with_slashes

_MARKS_A_DATASET = re.compile(r"(^|/)(data\.ya?ml|README\.roboflow\.txt)$")
_NO_DATA = {
    "a model's output": re.compile(
        r"(^|/)([^/]*submission[^/]*\.csv$|(best_)?predictions\.(json|csv)$|runs/(detect|segment|obb|pose|classify)/)",
        re.IGNORECASE,
    ),
    "LabelMe's preview": re.compile(r"(^|/)(label_viz\.png$|(Segmentation\w+|Annotations)Visualization/)"),
}


def context_of(tree: SourceTree, ignore: Sequence[str] = (), **given: Any) -> SourceContext:
    """A pattern to `ignore` fits the end of a file's path, or of a folder's. `given` are fields of the context."""

    def size_of(photo: str) -> tuple[int, int] | None:
        with suppress(UnreadableFileError, images.UnreadableImageError):
            facts = images.inspect(tree.read(photo, limits.IMAGE_FILE_BYTES))
            return facts.width, facts.height
        return None

    for pattern in (fold(with_slashes(each)).replace("[", "[[]") for each in ignore):
        fits = re.compile("|".join(fnmatch.translate(f"*/{pattern}{end}") for end in ("", "/*"))).match
        tree.ignore((path for path in tree.files if fits(f"/{fold(path)}")), "named by --ignore")
    for reason, named_so in _NO_DATA.items():
        tree.ignore(filter(named_so.search, tree.files), reason)
    photos, mask_pictures = photos_and_masks(tree)
    return SourceContext(tree, ImageFinder(photos), size_of, mask_pictures, **given)


def discover(source: SourceContext, annotations: SpillDict[list[Annotation]], all_backgrounds: bool = False) -> Labels:
    """Read every label file, or else the class folders. Refuses a source with no labels, or with two datasets."""
    root = source.tree.root
    require_photos(source)
    _refuse_several(source, {posixpath.dirname(path): "Roboflow or YOLO" for path in _marks(source)}, nested_too=True)
    labels = Labels(annotations)
    for annotation in chain(annotations_in(source), masks.read(source)):
        labels.add(annotation)
        if annotation.image:
            source.labelled.add(annotation.image)
            source.drawn.update([] if annotation.whole_photo else [annotation.image])
    refuse_unread(source)
    name_shapes(source, labels)
    if labels.format_of:
        _refuse_several(source, _roots(source, labels))
    elif labels.unused:
        raise LeafdataError(
            f"{root}: none of its labels, such as those in {labels.unused[0].path}, belongs to one of its photos, "
            f"such as {source.finder.images[0]}. They are paired by name, within the folder that you pass."
        )
    elif not all_backgrounds:
        for path in sorted(source.consulted):
            raise LeafdataError(
                f'{root / path} labels no photo. If the folders give the classes, pass --ignore "{path}".'
            )
        for annotation in class_folders.read(source):
            labels.add(annotation)
        if not labels.format_of:
            raise LeafdataError(
                f"{root} holds {counted(len(source.finder.images), 'photo')} but no labels and no class folders. "
                "Pass the folder that holds both, or --unlabelled background."
            )
    labels.settle()
    return labels


def require_photos(source: SourceContext) -> None:
    if not source.finder.images:
        kinds = Counter(suffix_of(path) or "no suffix" for path in source.tree.files)
        found = f"only {listed(f'{number:,} {kind}' for kind, number in kinds.most_common())}" if kinds else "no files"
        raise LeafdataError(
            f"{source.tree.root} holds no photos: found {found}. Pass a folder with photos and their labels."
        )


def _marks(source: SourceContext) -> list[str]:
    """The files that mark the top of a dataset, where there are photos below them."""
    marks = filter(_MARKS_A_DATASET.search, source.tree.files)
    return [mark for mark in marks if any(_within(path, posixpath.dirname(mark)) for path in source.finder.images)]


def _roots(source: SourceContext, labels: Labels) -> dict[str, str]:
    """The folder that holds the photos of each format."""
    photos_of = defaultdict(list)
    for path in source.finder.images:
        if path in labels.format_of:
            photos_of[labels.format_of[path]].append(path)
        elif is_plantvillage_name(path):
            photos_of[class_folders.FORMAT].append(path)
    if len({class_folders.class_of(path) for path in photos_of[class_folders.FORMAT]}) < 2:
        del photos_of[class_folders.FORMAT]
    roots = {root: name for name, paths in photos_of.items() if class_folders.class_of(f"{(root := _top(paths))}/")}
    if len(roots) < 2 or class_folders.FORMAT in roots.values() or any(map(posixpath.dirname, _marks(source))):
        return roots
    # The sites of one dataset may differ in format, but not in all their classes.
    classes = [
        {class_key(shape.label) for path in photos_of[name] for each in labels.all_of(path) for shape in each.shapes}
        for name in roots.values()
    ]
    return roots if any(a and b and a.isdisjoint(b) for a, b in combinations(classes, 2)) else {}


def _top(paths: Iterable[str]) -> str:
    top = posixpath.commonpath({posixpath.dirname(path) for path in paths})
    while top and not (place_of(posixpath.basename(top)) and class_folders.class_of(f"{posixpath.basename(top)}/")):
        top = posixpath.dirname(top)
    return top


def _within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(posixpath.join(folder, ""))


def _refuse_several(source: SourceContext, roots: dict[str, str], nested_too: bool = False) -> None:
    if any(nested_too or not (_within(a, b) or _within(b, a)) for a, b in combinations(roots, 2)):
        found = listed(f"{folder or '.'} ({name})" for folder, name in sorted(roots.items()))
        command = " ".join(f'"{source.tree.root / folder}"' for folder in sorted(roots)[:5])
        how = f"leafdata ingest {command}" if source.tree.root.is_dir() else "unpack it first"
        raise LeafdataError(f"{source.tree.root} holds several datasets: {found}. Pass each as a source: {how}")
