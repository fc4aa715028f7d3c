"""Builds albumentations transforms from a recipe, refusing whatever would be ignored or would spoil the labels."""

import functools
import inspect
import random
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from leafdata.core.errors import LeafdataError, suggestion

_OURS_TO_SET = {"fill_mask": 0, "mask_interpolation": cv2.INTER_NEAREST, "rotate_method": None, "mask_drop_value": None}
_NEED_MORE_THAN_A_PHOTO = {
    "FDA", "HistogramMatching", "PixelDistributionAdaptation", "Mosaic", "OverlayElements", "TextImage",
    "RandomCropNearBBox", "Lambda",
}  # fmt: skip
_MOVE_BOXES_EXACTLY = {"HorizontalFlip", "VerticalFlip", "Transpose", "RandomRotate90", "D4", "SquareSymmetry"}
_NOISE_UNIT, _NOISE_STARTS = 32, 2**20


@functools.cache
def library() -> Any:
    # Its PyTorch part is optional, and would add three seconds to every process.
    sys.modules.setdefault("albumentations.pytorch", None)  # type: ignore[arg-type]
    try:
        import albumentations
    finally:
        if sys.modules["albumentations.pytorch"] is None:
            del sys.modules["albumentations.pytorch"]
    return albumentations


def build(entries: Sequence[Any]) -> list[Any]:
    """Each entry is a name, or a map from one name to its arguments."""
    named = ({entry: None} if isinstance(entry, str) else entry for entry in entries)
    return [_transform(name, arguments or {}) for entry in named for name, arguments in entry.items()]


def apply(steps: Sequence[Any], seed: int, data: dict[str, Any]) -> dict[str, Any]:
    """`data` has an `image`, a `mask` and `bboxes` in shares of the sides, with any further columns.

    In the result, `loose` says whether only the mask can tell where the shapes are.

    Not through `Compose`: seeded, it gives every step the same draws, so that all of them fire together or none does.
    """
    generators = np.random.default_rng(seed), random.Random(seed)
    data = data | {"loose": False}
    for step in steps:
        step.set_random_state(*generators)
        before, mask = data["bboxes"], data.get("mask")
        try:
            with warnings.catch_warnings(action="ignore"):
                data = step(**data)
        except Exception as error:  # each transform fails in its own way
            raise LeafdataError(f"the recipe's {type(step).__name__} failed: {_cause(error).rstrip('.')}") from error
        data["loose"] |= data.get("mask") is not mask and type(step).__name__ not in _MOVE_BOXES_EXACTLY
        if data["bboxes"] is not before:
            boxes = np.array(data["bboxes"], np.float64).reshape(-1, before.shape[1])
            boxes[:, :4] = boxes[:, :4].clip(0, 1)
            data["bboxes"] = boxes[(boxes[:, 2:4] > boxes[:, :2]).all(axis=1)]
    return data


def leaves(transforms: Sequence[Any]) -> Iterator[Any]:
    """The transforms inside `OneOf` and the like."""
    for transform in transforms:
        yield from leaves(transform.transforms) if isinstance(transform, library().BaseCompose) else [transform]


def _transform(name: str, arguments: Mapping[str, Any]) -> Any:
    kind = getattr(library(), name, None)
    if not (inspect.isclass(kind) and issubclass(kind, library().BasicTransform | library().BaseCompose)):
        raise LeafdataError(f"albumentations has no transform {name}.{suggestion(name, dir(library()))}")
    if name in _NEED_MORE_THAN_A_PHOTO or issubclass(kind, library().Transform3D | library().Compose):
        raise LeafdataError(
            f"{name} cannot be used: a variant is made from one photo alone, by one list of transforms."
        )
    known = inspect.signature(kind.__init__).parameters
    _check_arguments(name, arguments, known)
    ours = {key: value for key, value in _OURS_TO_SET.items() if key in known and value is not None}
    ours |= {"border_mode": cv2.BORDER_CONSTANT} if "border_mode" in known else {}
    try:
        inner = {"transforms": build(arguments["transforms"])} if "transforms" in arguments else {}
        with warnings.catch_warnings(record=True, action="always") as raised:
            made = (_quick_noise() if name == "GaussNoise" else kind)(**{**arguments, **ours, **inner})
    except (ValueError, TypeError, AttributeError) as error:
        raise LeafdataError(f"{name} refuses its arguments: {_cause(error)}.") from error
    for warning in raised:
        if any(argument in str(warning.message) for argument in arguments if argument != "p"):
            raise LeafdataError(f"{name} would not use its arguments as given: {warning.message}")
    return made


def _check_arguments(name: str, arguments: Mapping[str, Any], known: Mapping[str, object]) -> None:
    for argument, value in arguments.items():
        if argument not in known or argument == "self":
            raise LeafdataError(f"{name} takes no argument {argument}.{suggestion(str(argument), known)}")
        if argument in _OURS_TO_SET:
            raise LeafdataError(f"{name}: {argument} would be ignored, as leafdata moves the boxes. Remove it.")
        if argument == "border_mode" and value != cv2.BORDER_CONSTANT:
            raise LeafdataError(f"{name}: border_mode {value} would repeat lesions without their boxes. Remove it.")
        if name == "Affine" and isinstance(value, dict) and (stray := set(value) - {"x", "y"}):
            raise LeafdataError(f"Affine: {argument} has x and y, so {min(map(str, stray))} would be ignored.")


def _cause(error: BaseException) -> str:
    if details := getattr(error.__cause__ or error, "errors", None):
        first = details()[0]
        return f"{first['loc'][0]}: {first['msg']}" if first["loc"] else str(first["msg"])
    return " ".join(str(error).split())


@functools.lru_cache(maxsize=2)
def _noise(megabytes: int) -> NDArray[np.int8]:
    normal = np.random.default_rng(0).standard_normal(megabytes * 2**20 + _NOISE_STARTS, np.float32)
    return np.asarray((normal * _NOISE_UNIT).round().clip(-127, 127), np.int8)


@functools.cache
def _quick_noise() -> type:
    stock: Any = library().GaussNoise

    class GaussNoise(stock):  # type: ignore[misc]
        """Cuts its noise from a stock at a random place: drawing it anew takes longer than all other steps together."""

        def get_params_dependent_on_data(self, params: dict[str, Any], data: dict[str, Any]) -> Any:
            if not self.per_channel or self.noise_scale_factor != 1:
                return super().get_params_dependent_on_data(params, data)
            deviation, mean = (255 * self.py_random.uniform(*span) for span in (self.std_range, self.mean_range))
            return {"start": self.py_random.randrange(_NOISE_STARTS), "deviation": deviation, "mean": mean}

        def apply(self, image: NDArray[np.uint8], **params: Any) -> Any:
            if "start" not in params:
                return super().apply(image, **params)
            noise = _noise(2 ** (image.size >> 20).bit_length())[params["start"] :][: image.size].reshape(image.shape)
            return cv2.addWeighted(image, 1, noise, params["deviation"] / _NOISE_UNIT, params["mean"], dtype=cv2.CV_8U)

    return GaussNoise
