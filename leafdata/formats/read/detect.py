"""Finds the format of a source, and the labels of each of its images."""

import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

from leafdata.core import limits
from leafdata.core.errors import LeafdataError
from leafdata.core.words import counted, listed
from leafdata.formats import class_folders, coco, createml, leafdata_csv, tf_csv, voc, yolo
from leafdata.formats.read.labels import Labels, SpillDict
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.context import SourceContext, attached
from leafdata.formats.source.filenames import is_plantvillage_name
from leafdata.formats.source.files import UnreadableFileError
from leafdata.formats.source.paths import place_of, suffix_of

_MARKS_A_DATASET = re.compile(r"(^|/)(data\.ya?ml|README\.roboflow\.txt)$")

_NAMED_LIKE_LABELS = re.compile(r"(annot|coco|instances|label|train|val|test)[^/]*$", re.IGNORECASE)


def discover(source: SourceContext, annotations: SpillDict[Annotation], all_backgrounds: bool = False) -> Labels:
    """Read every label file, or else the class folders. Refuses a source with no labels, or with two datasets."""
    root = source.tree.root
    require_photos(source)
    _refuse_several(source, {posixpath.dirname(path): "Roboflow or YOLO" for path in _marks(source)}, nested_too=True)
    labels = Labels(annotations)
    for read in _READERS:
        for annotation in read(source):
            labels.add(annotation)
    if labels.format_of:
        _refuse_several(source, _roots(source, labels))
    elif labels.unused:
        raise LeafdataError(
            f"{root}: none of its labels, such as those in {labels.unused[0].path}, belongs to one of its photos, "
            f"such as {source.finder.images[0]}. Pass the folder that holds both."
        )
    elif not all_backgrounds:
        for annotation in class_folders.read(source):
            labels.add(annotation)
        if not labels.format_of:
            raise LeafdataError(
                f"{root} holds {counted(len(source.finder.images), 'photo')} but no labels (YOLO, COCO, VOC, CreateML "
                "or CSV) and no class folders. Pass the folder that holds both, or --unlabelled background."
            )
    return labels


def require_photos(source: SourceContext) -> None:
    if not source.finder.images:
        kinds = Counter(suffix_of(path) or "no suffix" for path in source.tree.files)
        found = f"only {listed(f'{number:,} {kind}' for kind, number in kinds.most_common())}" if kinds else "no files"
        raise LeafdataError(
            f"{source.tree.root} holds no photos: found {found}. Pass a folder or zip with photos and their labels."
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
    # The parts of one dataset may differ in format, as a LabelImg user's sittings do.
    return {root: name for name, paths in photos_of.items() if class_folders.class_of(f"{(root := _top(paths))}/")}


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
        how = f"leafdata ingest {command}" if source.tree.root.is_dir() else "unpack the zip first"
        raise LeafdataError(f"{source.tree.root} holds several datasets: {found}. Pass each as a source: {how}")


def _read_json(source: SourceContext) -> Iterator[Annotation]:
    """Opens each JSON file once, and hands it to the format that it is in."""
    for path in source.files(".json"):
        try:
            document = json.loads(source.tree.text(path, limits.DATASET_FILE_BYTES), object_hook=coco.compacted)
            if coco.recognises(document):
                yield from coco.read(source, path, document)
            elif createml.recognises(document):
                yield from createml.read(source, path, document)
        except (UnreadableFileError, ValueError, RecursionError) as error:
            yield from _unreadable(source, path, str(error))
        except (KeyError, TypeError, AttributeError) as error:
            yield from _unreadable(source, path, f"an entry is incomplete or of the wrong kind ({error})")


def _unreadable(source: SourceContext, path: str, cause: str) -> Iterator[Annotation]:
    if images := source.finder.for_label_file(path):
        yield from attached(Annotation(None, path, "CreateML", faults=[f"{path}: {cause}"]), images)
    elif _NAMED_LIKE_LABELS.search(path):
        raise LeafdataError(f"{source.tree.root / path} cannot be read: {cause}.")


# Where several files label one image, the earliest format here is read.
_READERS = (voc.read, _read_json, yolo.read, leafdata_csv.read, tf_csv.read)
