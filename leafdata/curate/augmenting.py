"""Offline variants of a photo, through albumentations, with boxes that follow the pixels."""

import inspect
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leafdata.core.boxes import Floats
from leafdata.core.errors import LeafdataError, suggestion
from leafdata.core.fingerprint import content_hash, seed_from
from leafdata.core.images import Pixels
from leafdata.core.offline import silence_dependencies
from leafdata.core.recipe import Augmentation

_ATTEMPTS = 50


@dataclass(frozen=True)
class Variant:
    """`origins` holds, for each box, the index of the original's box that it came from."""

    pixels: Pixels
    boxes: Floats
    origins: list[int]


class Augmenter:
    """Makes variants by one recipe. Threads may share it."""

    def __init__(self, settings: Augmentation) -> None:
        self._settings = settings
        self._local = threading.local()
        with warnings.catch_warnings(action="error", category=UserWarning):
            self._local.pipeline = _pipeline(settings)

    def variants(self, pixels: Pixels, boxes: Floats, photo: str) -> Iterator[Variant]:
        """Variants 1, 2 and so on. Each depends only on the photo, the recipe, its seed and that number."""
        if not hasattr(self._local, "pipeline"):
            self._local.pipeline = _pipeline(self._settings)
        seen = {content_hash(pixels.tobytes())}
        for number in range(1, self._settings.copies + 1):
            for attempt in range(_ATTEMPTS):
                variant = self._apply(pixels, boxes, seed_from(photo, self._settings.seed, number, attempt))
                digest = content_hash(variant.pixels.tobytes())
                if digest not in seen and (len(variant.boxes) or not len(boxes)):
                    seen.add(digest)
                    yield variant
                    break
            else:
                raise LeafdataError(f"the recipe's transforms give no variant {number} that is new and keeps a box")

    def _apply(self, pixels: Pixels, boxes: Floats, seed: int) -> Variant:
        self._local.pipeline.set_random_seed(seed)
        try:
            result = self._local.pipeline(image=pixels, bboxes=boxes, origins=list(range(len(boxes))))
        except Exception as error:  # each transform fails in its own way
            raise LeafdataError(f"a transform of the recipe failed: {error}") from error
        moved = np.asarray(result["bboxes"], np.float64).reshape(-1, 4)
        return Variant(np.ascontiguousarray(result["image"]), moved, [int(index) for index in result["origins"]])


def _pipeline(settings: Augmentation) -> Any:
    silence_dependencies()
    import albumentations

    if not settings.transforms:
        raise LeafdataError("The recipe has no transforms under `augment`.")
    boxes = albumentations.BboxParams("pascal_voc", ["origins"], clip=True, filter_invalid_bboxes=True)
    # NoOp handles boxes, so a recipe that changes only colours draws no warning.
    return albumentations.Compose([*_transforms(albumentations, settings.transforms), albumentations.NoOp()], boxes)


def _transforms(library: Any, entries: Sequence[dict[str, Any]]) -> list[Any]:
    return [_transform(library, name, arguments or {}) for entry in entries for name, arguments in entry.items()]


def _transform(library: Any, name: str, arguments: dict[str, Any]) -> Any:
    kind = getattr(library, name, None)
    if not (inspect.isclass(kind) and issubclass(kind, library.BasicTransform | library.BaseCompose)):
        raise LeafdataError(f"Recipe: albumentations has no transform {name}.{suggestion(name, dir(library))}")
    known = inspect.signature(kind.__init__).parameters
    for argument in arguments.keys() - known.keys():
        raise LeafdataError(f"Recipe: {name} takes no argument {argument}.{suggestion(argument, known)}")
    try:
        if "transforms" in arguments:
            arguments = arguments | {"transforms": _transforms(library, arguments["transforms"])}
        return kind(**arguments)
    except (ValueError, TypeError, AttributeError, UserWarning) as error:
        raise LeafdataError(f"Recipe: {name} refuses its arguments: {' '.join(str(error).split())}") from error
