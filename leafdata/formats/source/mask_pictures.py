"""Tells the photos of a source from its segmentation masks, by their names and then by their pixels."""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafdata.core import images, limits
from leafdata.formats.source.files import SourceTree, UnreadableFileError
from leafdata.formats.source.paths import IMAGE_SUFFIXES, stem_of, suffix_of

MASK_WORDS = re.compile(
    r"(?<![^\W\d_])(binary[ _-]?)?(masks?|labels?|annotations?|annots?|anns?|gt|ground[ _-]?truths?|trimaps?|"
    r"segs?|segmentations?(class|object)?|semantics?|instances?)([ _-]?png)?(?![^\W\d_])",
    re.IGNORECASE,
)
_PHOTO_WORDS = re.compile(r"(?<![^\W\d_])(images?|imgs?|photos?|rgb|raw)(?![^\W\d_])", re.IGNORECASE)
_LOSSLESS = {".png", ".bmp", ".tif", ".tiff", ".gif"}
_SAMPLES = 4
_FEW_VALUES = 16


def photos_and_masks(tree: SourceTree) -> tuple[list[str], list[str]]:
    """Pictures of one kind in one folder are all photos or all masks, so only a few of them are opened."""
    pictures = [path for path in tree.files if suffix_of(path) in IMAGE_SUFFIXES]
    top = len(posixpath.commonpath({posixpath.dirname(path) for path in pictures})) if pictures else 0
    says_mask = functools.cache(lambda folder: bool(MASK_WORDS.search(folder, top)))
    kinds = defaultdict[tuple[str, str, bool], list[str]](list)
    for path in pictures:
        folder, _, name = path.rpartition("/")
        kinds[folder, suffix_of(name), says_mask(folder) or bool(MASK_WORDS.search(name))].append(path)
    namesakes = functools.cache(lambda: _by_stem(pictures))
    masks = set[str]()
    for (_, suffix, named_so), paths in kinds.items() if len(pictures) > 1 else ():
        if named_so:
            masks.update(paths if len(kinds) > 1 and _all_look_so(tree, paths, lossy_too=True) else ())
        elif suffix in _LOSSLESS:
            masks.update(_beside_their_photos(tree, paths, namesakes()))
    return [path for path in pictures if path not in masks], sorted(masks)


def _by_stem(pictures: list[str]) -> dict[str, list[str]]:
    by_stem = defaultdict(list)
    for path in pictures:
        by_stem[stem_of(path)].append(path)
    return by_stem


def _beside_their_photos(tree: SourceTree, paths: list[str], by_stem: dict[str, list[str]]) -> list[str]:
    """Masks that no name calls so: `a.png` or `a_rust.png`, where there is a photo `a.jpg`."""
    photo_of = {}
    for path in paths:
        others = (other for stem, _ in shortened(stem_of(path)) for other in by_stem.get(stem, ()) if other != path)
        if other := next(others, None):
            photo_of[path] = other
    if not photo_of or not _all_look_so(tree, list(photo_of), lossy_too=False):
        return []
    if _all_look_so(tree, list(photo_of.values()), lossy_too=False):
        return []  # they are all drawings
    rest = [path for path in paths if path not in photo_of]
    return [*photo_of, *(rest if rest and _all_look_so(tree, rest, lossy_too=False) else ())]


def shortened(stem: str) -> Iterator[tuple[str, str]]:
    """The stem, and then its start without its last words, with those."""
    yield stem, ""
    for found in reversed(list(re.finditer(r"[ _.-]+", stem))):
        yield stem[: found.start()], stem[found.end() :]


def bare(stem: str) -> str:
    """What `mask_07` and `image_07` share."""
    return re.sub(r"[ _.-]+", "_", _PHOTO_WORDS.sub("", MASK_WORDS.sub("", stem))).strip("_")


def _all_look_so(tree: SourceTree, paths: list[str], lossy_too: bool) -> bool:
    seen = False
    for path in paths[:: len(paths) // _SAMPLES + 1]:
        with suppress(UnreadableFileError, images.UnreadableImageError):
            values = images.stored_values(tree.read(path, limits.IMAGE_FILE_BYTES))
            flat = packed(values)
            is_one_colour = not lossy_too and flat.min() == flat.max() != 0
            if is_one_colour or not (is_crisp(flat) or (lossy_too and two_levels(values) is not None)):
                return False
            seen = True
    return seen


def packed(values: NDArray[np.generic]) -> NDArray[np.integer]:
    """One number for each pixel: a grey level or an index, or `0xRRGGBB` if there is colour. Clear pixels are 0."""
    if values.dtype.kind == "f":
        values = np.nan_to_num(values.astype(np.float32)).clip(0, 2**16).round().astype(np.int32)
    if values.ndim == 2:
        return values  # type: ignore[return-value]
    red, green, blue = (values[..., min(band, values.shape[2] - 1)].astype(np.int32) for band in range(3))
    colours: NDArray[np.integer] = (
        red if (red == green).all() and (red == blue).all() else red << 16 | green << 8 | blue
    )
    if values.shape[2] == 4 and (clear := values[..., 3] == 0).any():  # strokes on a clear layer may be black
        return np.where(clear, 0, colours if colours[~clear].any() else 255)
    return colours


def run_starts(flat: NDArray[np.integer]) -> NDArray[np.intp]:
    """Where each run of one value begins, counted row by row."""
    line = flat.ravel()
    return np.insert(np.flatnonzero(line[1:] != line[:-1]) + 1, 0, 0)


def is_crisp(flat: NDArray[np.integer]) -> bool:
    """Whether it has few values, or many that each fill whole patches, as where every leaf has its own."""
    starts = run_starts(flat)
    if len(starts) > flat.size / 4 + 1:
        return False
    return len(np.unique(flat.ravel()[starts])) <= _FEW_VALUES or bool(np.mean(np.diff(starts) == 1) < 0.25)


def has_soft_edges(values: NDArray[np.generic], flat: NDArray[np.integer]) -> bool:
    """Whether some shade occurs only on slopes between a darker and a brighter one, as resizing leaves them."""
    if values.dtype != np.uint8 or len(np.unique(flat.ravel()[run_starts(flat)])) < 3:
        return False
    if (level := _brightness(values)).max() < 100:
        return False
    import cv2

    around = np.ones((5, 5), np.uint8)
    on_slopes = level[(cv2.erode(level, around) < level) & (level < cv2.dilate(level, around))]
    sloping, everywhere = np.bincount(on_slopes, minlength=256), np.bincount(level.ravel(), minlength=256)
    return bool((sloping > 0.8 * everywhere)[16:].any())


def _brightness(values: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(functools.reduce(np.maximum, np.moveaxis(np.atleast_3d(values)[..., :3], 2, 0)))


def two_levels(values: NDArray[np.generic]) -> NDArray[np.bool_] | None:
    """The bright part of a mask that JPEG or resizing has blurred. None unless it is one colour on black."""
    bands, level = np.atleast_3d(values)[..., :3], _brightness(values)
    bright: NDArray[np.bool_] = level > max(float(level.max()) / 2, 40)
    if not bright.any():
        return bright
    import cv2

    def core_of(part: NDArray[np.bool_]) -> NDArray[np.float32]:
        """Away from the edges, which blurring spoils."""
        return bands[cv2.erode(part.view(np.uint8), np.ones((5, 5), np.uint8)) > 0][::7].astype(np.float32)

    inside, outside = core_of(bright), core_of(~bright)
    spread = abs(inside - np.median(inside, 0)).max(1) if len(inside) else np.zeros(1)
    is_even = np.mean(spread > 40) < 0.01 and np.mean(spread) < 12
    return bright if is_even and (not len(outside) or np.mean(outside.max(1) > 32) < 0.001) else None
