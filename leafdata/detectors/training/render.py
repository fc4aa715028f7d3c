"""Makes the pixels of a planned batch: with OpenCV on a CPU, and in a few whole-batch operations on a card."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels
from leafdata.detectors.networks.base import GREY, to_device
from leafdata.detectors.training.augmentation import Integers, Plan

_HUES = 180  # as OpenCV counts them


def _paste(canvases: Any, pastes: Integers, pictures: Mapping[int, Any]) -> None:
    for view, picture, x, y, left, top, right, bottom in pastes.tolist():
        canvases[view][top:bottom, left:right] = pictures[picture][top - y : bottom - y, left - x : right - x]


def on_cpu(
    plan: Plan, pictures: Mapping[int, Pixels], side: int, each: Callable[..., Iterable[Pixels]] = map
) -> Pixels:
    """(samples, side, side, 3). `each` may be a pool's `map`."""
    second_views = {sample: number for number, sample in enumerate(plan.mixed.tolist())}

    def warped(view: int) -> Pixels:
        pastes, warp = plan.pastes[plan.pastes[:, 0] == view], plan.warps[view].copy()
        canvas = np.full((pastes[:, -1].max(), pastes[:, -2].max(), 3), GREY, np.uint8)
        _paste({view: canvas}, pastes, pictures)
        warp[:, 2] += (warp[:, :2].sum(1) - 1) / 2  # OpenCV has a pixel's centre at a whole number
        return np.asarray(cv2.warpAffine(canvas, warp, (side, side), borderValue=(GREY,) * 3), np.uint8)

    def sample(number: int) -> Pixels:
        pixels = warped(number)
        if (second := second_views.get(number)) is not None:
            share = plan.shares[second]
            cv2.addWeighted(pixels, 1 - share, warped(len(plan.gains) + second), share, 0, pixels)
        return _recoloured_on_cpu(pixels, plan.gains[number]) if _recolours(plan) else pixels

    return np.stack(list(each(sample, range(len(plan.gains)))))


def _recolours(plan: Plan) -> bool:
    """Even with no gain, the way through HSV would round the colours."""
    return bool((plan.gains != [0, 1, 1]).any())


def _recoloured_on_cpu(pixels: Pixels, gains: Floats) -> Pixels:
    levels = np.arange(256)
    table = np.column_stack([(levels + gains[0] * _HUES) % _HUES, np.outer(levels, gains[1:]).clip(0, 255)])
    changed = cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), table.astype(np.uint8)[None])
    return np.asarray(cv2.cvtColor(changed, cv2.COLOR_HSV2RGB), np.uint8)


def on_card(plan: Plan, pictures: Mapping[int, Tensor], side: int, device: str) -> Tensor:
    """(samples, 3, side, side), from 0 to 255. It rounds where OpenCV does, and never waits for the card."""

    def sent(values: Floats) -> Tensor:
        return to_device(values.astype(np.float32), device)

    # A grey rim, which `grid_sample` repeats outwards.
    span, samples = 2 * side + 2, len(plan.gains)
    canvases = torch.full((len(plan.warps), span, span, 3), GREY, dtype=torch.float32, device=device)
    _paste(canvases[:, 1:-1, 1:-1].unbind(), plan.pastes, pictures)
    back = np.linalg.inv(plan.warps[..., :2]) * 2 / span
    start = 2 / span - 1 - np.matvec(back, plan.warps[..., 2])
    across, down = (back[:, None, :, axis] * (np.arange(side)[:, None] + 0.5) for axis in (0, 1))
    grid = sent(across[:, None]) + sent((down + start[:, None])[:, :, None])
    views = functional.grid_sample(canvases.permute(0, 3, 1, 2), grid, "bilinear", "border", False).round_()
    for second, (sample, share) in enumerate(zip(plan.mixed.tolist(), plan.shares.tolist(), strict=True), samples):
        views[sample].lerp_(views[second], share).round_()
    if not _recolours(plan):
        return views[:samples]
    return _recoloured_on_card(views[:samples], sent(plan.gains[..., None, None]), sent(np.array([5.0, 3, 1])))


def _recoloured_on_card(pixels: Tensor, gains: Tensor, phases: Tensor) -> Tensor:
    """Hue is in sixths of a turn, but where it is rounded. `phases` say in which sixth red, green and blue fade."""
    (red, green, blue), (turn, of_saturation, of_value) = pixels.split(1, 1), gains.split(1, 1)
    value = pixels.amax(1, keepdim=True)
    chroma = value - pixels.amin(1, keepdim=True)
    hue = torch.where(value == green, torch.add(blue - red, chroma, alpha=2), torch.add(red - green, chroma, alpha=4))
    hue = torch.where(value == red, green - blue, hue).mul_(_HUES / 6).div_(chroma.clamp(min=1))
    hue = hue.add_(0.5).floor_().add_((turn * _HUES).floor_()).mul_(6 / _HUES)
    saturation = chroma.mul_(255).div_(value.clamp(min=1)).round_().mul_(of_saturation).clamp_(max=255).floor_()
    value = value.mul_(of_value).clamp_(max=255).floor_()
    inside = (hue + phases[:, None, None]).remainder_(6).sub_(2).abs_().sub_(2).clamp_(-1, 0)
    return torch.addcmul(value, inside, saturation.mul_(value).div_(255)).round_()
