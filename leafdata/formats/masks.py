"""Segmentation masks as pictures. Each patch of one value is a box, and that or the mask's path tells its class."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from leafdata.core import images, limits
from leafdata.core.boxes import Box
from leafdata.core.parallel import in_threads
from leafdata.formats.source import shapes
from leafdata.formats.source.annotations import Annotation, Shape
from leafdata.formats.source.context import SourceContext, attached
from leafdata.formats.source.files import UnreadableFileError
from leafdata.formats.source.mask_pictures import (
    MASK_WORDS,
    bare,
    has_soft_edges,
    is_crisp,
    packed,
    run_starts,
    shortened,
    two_levels,
)
from leafdata.formats.source.mask_values import BLACK, Value, classes_of, value_of
from leafdata.formats.source.paths import ImageFinder, fold, own_words, part_of, stem_of, suffix_of, without_suffix

_LOSSY = (".jpg", ".jpeg", ".jpe", ".jfif", ".avif", ".heic")


@dataclass
class _Mask:
    """`objects` is the mask that gives each object its own value, if there is one. It may be this one."""

    path: str
    photos: list[str]
    hint: str
    objects: str = ""
    size: tuple[int, int] = (1, 1)
    patches: list[tuple[Value, Box]] = field(default_factory=list)
    rim: Counter[Value] = field(default_factory=Counter)
    fault: str = ""


def read(source: SourceContext) -> Iterator[Annotation]:
    found = _paired(source) if source.masks else []
    source.consulted.update(source.masks)
    # Beside drawn labels, masks were nearly always made from them, and need no names.
    spare = [mask for mask in found if not mask.hint and source.drawn.issuperset(mask.photos or [""])]
    for mask in spare:
        yield Annotation(mask.photos[0], mask.path, "masks", yields=True)
    spare_paths = {mask.path for mask in spare}
    if not (masks := [mask for mask in found if mask.path not in spare_paths]):
        return
    list(in_threads(lambda mask: _measure(source, mask), masks))
    # LabelMe writes a folder for each photo, each with a list in its own order.
    by_list = defaultdict[str, list[_Mask]](list)
    for mask in masks:
        by_list[source.class_lists.nearest(posixpath.dirname(mask.path), any_kind=True).origin].append(mask)
    for own in by_list.values():
        yield from _named(source, own)


def _named(source: SourceContext, masks: list[_Mask]) -> Iterator[Annotation]:
    rim, values_of = Counter[Value](), defaultdict[str, dict[Value, str]](dict)
    for mask in masks:
        rim.update(mask.rim)
        if mask.objects != mask.path:
            values_of[mask.hint] |= {value: mask.path for value, _ in mask.patches}
    classes, backdrop = classes_of(source, values_of, rim)
    merged: dict[object, tuple[Annotation, list[str]]] = {}
    for mask in masks:  # a photo may have a file for each object
        new = Annotation(None, mask.path, "masks", [], True, mask.size, hint=mask.hint, yields=True)
        annotation, _ = merged.setdefault(
            (*mask.photos, posixpath.dirname(mask.path), mask.hint) if mask.photos else mask.path, (new, mask.photos)
        )
        annotation.faults += [f"{mask.path}: {mask.fault}"] if mask.fault else []
        if (
            (own := {value for value, _ in mask.patches} - backdrop)
            and mask.objects != mask.path
            and own.isdisjoint(classes)
        ):
            annotation.faults.append(
                f"{mask.path}: its only value is {min(own)}, which the other masks leave unlabelled"
            )
        for value, box in mask.patches:
            label = ("" if value not in backdrop else None) if mask.objects == mask.path else classes.get(value)
            if label is not None:
                x1, y1, x2, y2 = (box[at] / mask.size[at % 2] for at in range(4))
                annotation.shapes.append(Shape(label, (x1, y1, x2, y2), f"the patch at {box[0]:g}, {box[1]:g}"))
    for annotation, photos in merged.values():
        yield from attached(annotation, photos)


def _paired(source: SourceContext) -> list[_Mask]:
    """Where a photo has a mask of classes and one of objects, the second only parts the patches of the first."""
    finder = ImageFinder(source.finder.images, lambda path: bare(stem_of(path)))
    masks = [_with_photo(path, finder) for path in source.masks]
    of_objects = {mask.path: mask for mask in masks if _is_of_objects(mask.path)}
    objects_of = {tuple(mask.photos): mask.path for mask in of_objects.values() if mask.photos}
    classed = {tuple(mask.photos) for mask in masks if mask.path not in of_objects}
    for mask in masks:
        mask.objects = mask.path if mask.path in of_objects else objects_of.get(tuple(mask.photos), "")
    return [mask for mask in masks if mask.path not in of_objects or tuple(mask.photos) not in classed]


def _is_of_objects(path: str) -> bool:
    return any(found[0].lower().endswith(("object", "instance", "instances")) for found in MASK_WORDS.finditer(path))


def _with_photo(path: str, finder: ImageFinder) -> _Mask:
    """Its photo has its name, or the start of that, or the name of a folder above it."""
    steps = [MASK_WORDS.sub("", step).strip(" _-.") for step in path.split("/")[:-1]]
    folder, name = "/".join(steps), MASK_WORDS.sub("", posixpath.splitext(posixpath.basename(path))[0])
    for stem, rest in (*shortened(name), *((step, "") for step in reversed(steps[-2:]) if step)):
        if photos := finder.near(folder, bare(fold(without_suffix(stem))), part_of(folder)):
            shared = {fold(own_words(step)) for step in photos[0].split("/")} | {stem_of(photos[0])}
            told = [own_words(each).strip(" _-.0123456789") and own_words(each) for each in (*steps, rest)]
            return _Mask(path, photos, next((each for each in reversed(told) if each and fold(each) not in shared), ""))
    return _Mask(path, [], "")


def _measure(source: SourceContext, mask: _Mask) -> None:
    try:
        data = source.tree.read(mask.path, limits.IMAGE_FILE_BYTES)
        stored = images.stored_values(data)
        flat, palette, objects = packed(stored), images.palette_of(data), None
        if suffix_of(mask.path) in _LOSSY or not (palette or (is_crisp(flat) and not has_soft_edges(stored, flat))):
            if (bright := two_levels(stored)) is None:
                raise ValueError("its values are blurred, so its classes cannot be told apart. Save it as PNG")
            flat, palette = bright * np.uint8(255), []
        if mask.objects:
            objects = packed(images.stored_values(source.tree.read(mask.objects, limits.IMAGE_FILE_BYTES)))
            if objects.shape != flat.shape:
                raise ValueError(f"{mask.objects} has another size")
        in_colour = stored.ndim == 3 and flat.dtype != np.uint8 and not (stored[..., 0] == flat).all()
        numbers, counts = np.unique(np.r_[flat[0], flat[-1], flat[:, 0], flat[:, -1]], return_counts=True)
        mask.size = flat.shape[1], flat.shape[0]
        mask.rim.update(
            {
                value_of(n, palette, in_colour): int(share)
                for n, share in zip(numbers.tolist(), counts * 1000 / counts.sum(), strict=True)
            }
        )
        for number, top, bottom in _extents(flat):
            value = value_of(number, palette, in_colour)
            if value.colour != BLACK.colour or mask.rim[value] < 500:
                patch = flat[top:bottom] == number
                found = shapes.regions_of(patch, top) if objects is None else _objects(patch, objects[top:bottom], top)
                mask.patches += [(value, box) for box in found[: limits.BOXES_PER_IMAGE + 1]]
    except (UnreadableFileError, images.UnreadableImageError, ValueError) as error:
        mask.fault, mask.patches = str(error), []


def _extents(flat: NDArray[np.integer]) -> Iterator[tuple[int, int, int]]:
    """Each value, and the rows in which it occurs, so that a mask of many values is not searched whole for each."""
    starts = run_starts(flat)
    values, ends = flat.ravel()[starts], np.r_[starts[1:], flat.size] - 1
    distinct, first = np.unique(values, return_index=True)
    if len(distinct) > limits.BOXES_PER_IMAGE:
        raise ValueError(f"over the limit of {limits.BOXES_PER_IMAGE:,} boxes on one image")
    last = len(values) - 1 - np.unique(values[::-1], return_index=True)[1]
    return zip(
        distinct.tolist(),
        (starts[first] // flat.shape[1]).tolist(),
        (ends[last] // flat.shape[1] + 1).tolist(),
        strict=True,
    )


def _objects(patch: NDArray[np.bool_], objects: NDArray[np.integer], top: int) -> list[Box]:
    """One box for each object, however many pieces it is in."""
    own = np.where(patch, objects.astype(np.int32) + 1, 0)
    found: list[Box] = []
    for number, first, end in _extents(own):
        if number:
            columns = np.flatnonzero((own[first:end] == number).any(0))
            found.append((float(columns[0]), top + first, float(columns[-1] + 1), top + end))
    return found
