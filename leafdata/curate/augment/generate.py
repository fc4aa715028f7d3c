"""Makes the variants of one photo."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from leafdata.core import images
from leafdata.core.boxes import Floats
from leafdata.core.errors import LeafdataError
from leafdata.core.fingerprint import seed_from
from leafdata.core.images import Pixels
from leafdata.core.recipe import Augmentation, load_recipe, shipped_recipes
from leafdata.curate.augment import transforms
from leafdata.curate.augment.box_masks import BoxMask, Found

_ATTEMPTS, _CHOOSY_ATTEMPTS = 50, 3


@dataclass(frozen=True)
class Photo:
    """`boxes` and `outlines` are in shares of its sides. `name` is for messages; `sha256` seeds its variants."""

    name: str
    sha256: str
    file: Path
    boxes: Floats
    outlines: list[Floats | None]


class Variant(NamedTuple):
    """A JPEG file. `origins` holds, for each box, the index of the original's box that it came from."""

    file: bytes
    width: int
    height: int
    boxes: Floats
    origins: list[int]


def make_variants(task: tuple[str, Photo, int]) -> list[Variant]:
    """Given an `Augmentation` as JSON, a photo and a number: that many variants."""
    settings, photo, count = task
    augmenter = _augmenter(settings)
    pixels = images.load(photo.file, augmenter.settings.longest_side)
    sides = np.array(pixels.shape[1::-1])
    outlines = [None if outline is None else outline * sides for outline in photo.outlines]
    try:
        variants = augmenter.variants(pixels, photo.boxes * np.tile(sides, 2), outlines, photo.sha256)
        return [next(variants) for _ in range(count)]
    except LeafdataError as error:
        raise LeafdataError(f"{photo.name}: {error}.") from error


@functools.lru_cache(maxsize=1)
def _augmenter(settings: str) -> Augmenter:
    return Augmenter(Augmentation.model_validate_json(settings))


class Augmenter:
    """Makes variants by one recipe, on one thread."""

    def __init__(self, settings: Augmentation) -> None:
        if not settings.transforms:
            raise LeafdataError("there are no transforms under `augment`.")
        self.settings, self._steps = settings, transforms.build(settings.transforms)
        shuffle = transforms.library().RandomGridShuffle
        self._tears = any(isinstance(step, shuffle) for step in transforms.leaves(self._steps))

    def variants(
        self, pixels: Pixels, boxes: Floats, outlines: Sequence[Floats | None], photo: str
    ) -> Iterator[Variant]:
        """Variants 1, 2 and so on. Each depends only on the photo, the recipe, its seed and that number."""
        box_mask, files = BoxMask(pixels.shape[:2], boxes, outlines), set[bytes]()
        while True:
            for attempt in range(_ATTEMPTS):
                moved, found, exact = self._apply(
                    pixels, boxes, box_mask, seed_from(photo, self.settings.seed, len(files) + 1, attempt)
                )
                doubtful = attempt < _CHOOSY_ATTEMPTS and any(each.is_mere_edge for each in found)
                if doubtful or (len(boxes) and not found) or _are_equal(moved, pixels):
                    continue
                if (file := _encoded(moved)) not in files:
                    files.add(file)
                    yield Variant(file, moved.shape[1], moved.shape[0], _boxes(found, exact), [f.origin for f in found])
                    break
            else:
                raise LeafdataError(
                    f"the recipe's transforms give no variant {len(files) + 1} that is new and keeps a box"
                )

    def _apply(
        self, pixels: Pixels, boxes: Floats, box_mask: BoxMask, seed: int
    ) -> tuple[Pixels, list[Found], dict[int, Floats]]:
        shares = np.c_[boxes / np.tile(pixels.shape[1::-1], 2), np.arange(len(boxes))]
        result = transforms.apply(self._steps, seed, {"image": pixels.copy(), "mask": box_mask.mask, "bboxes": shares})
        moved = np.ascontiguousarray(result["image"])
        if moved.dtype != np.uint8 or moved.shape[2:] != (3,):
            raise LeafdataError("the recipe's transforms give no 8-bit colour picture. Remove Normalize and the like")
        sides = np.tile(moved.shape[1::-1], 2)
        exact = {int(row[4]): row[:4] * sides for row in result["bboxes"]}
        if not result["loose"]:
            return moved, [Found(origin, tuple(box.round().tolist()), False) for origin, box in exact.items()], exact
        exact = {} if self._tears else exact
        found = box_mask.found_in(result["mask"], self._tears)
        return moved, sorted([*found, *_specks(found, exact, moved.shape[1::-1])]), exact


def _are_equal(one: Pixels, other: Pixels) -> bool:
    return one.shape == other.shape and not cv2.norm(one, other, cv2.NORM_INF)


def _encoded(pixels: Pixels) -> bytes:
    """With colour at half resolution, as cameras save it, which takes half the time."""
    return cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def _specks(found: list[Found], exact: dict[int, Floats], size: tuple[int, ...]) -> Iterator[Found]:
    """Boxes well inside the picture, and so thin that the mask's pixels missed them."""
    for origin in exact.keys() - {each.origin for each in found}:
        start, end = np.floor(exact[origin][:2]).astype(int), np.ceil(exact[origin][2:]).astype(int)
        if (end - start).min() <= 3 and start.min() > 0 and (end < size).all():
            yield Found(origin, (start[0], start[1], end[0], end[1]), False)


def _boxes(found: list[Found], exact: dict[int, Floats]) -> Floats:
    """The mask's whole pixels, or the library's fractions where those agree, as they do unless a box was turned."""
    traced = np.array([each.box for each in found], np.float64).reshape(-1, 4)
    moved = np.array([exact.get(each.origin, each.box) for each in found], np.float64).reshape(-1, 4)
    agrees = (abs(moved - traced) <= 1).all(axis=1) & (moved[:, 2:] > moved[:, :2] + 0.01).all(axis=1)
    return np.where(np.reshape(agrees, (-1, 1)), moved, traced).round(3)


def check(settings: Augmentation, origin: object) -> None:
    """Refuse transforms that could not be used, before any work is done."""
    # Importing albumentations takes a second, which a shipped recipe need not wait for.
    shipped = filter(None, (load_recipe(name).augment.transforms for name in shipped_recipes()))
    try:
        if settings.copies and settings.transforms not in shipped:
            Augmenter(settings)
    except LeafdataError as error:
        raise LeafdataError(f"{origin}: {error}") from error
