"""The box losses that the papers use and compare. Only the IoU term of Ultralytics' loss changes."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from ultralytics.utils.loss import BboxLoss

_TINY = 1e-7
_WISE_ALPHA, _WISE_DELTA, _WISE_MOMENTUM = 1.9, 3.0, 0.01


class Pairs:
    """The geometry of predicted boxes and their targets, both (n, 4) corners. Sizes and gaps are (n, 2)."""

    def __init__(self, predicted: Tensor, target: Tensor) -> None:
        (low, high), (target_low, target_high) = predicted.float().chunk(2, -1), target.float().chunk(2, -1)
        self.size, self.target_size = high - low, target_high - target_low
        shared = _area((torch.minimum(high, target_high) - torch.maximum(low, target_low)).clamp(min=0))
        self.union = _area(self.size) + _area(self.target_size) - shared
        self.plain = 1 - shared / (self.union + _TINY)
        self.hull = torch.maximum(high, target_high) - torch.minimum(low, target_low)
        self.gap = (low + high - target_low - target_high) / 2
        self.squared_gap, self.squared_diagonal = self.gap.square().sum(-1), self.hull.square().sum(-1) + _TINY


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def giou(pairs: Pairs) -> Tensor:
    return pairs.plain + 1 - pairs.union / (_area(pairs.hull) + _TINY)


def diou(pairs: Pairs) -> Tensor:
    return pairs.plain + pairs.squared_gap / pairs.squared_diagonal


def _with_aspect(pairs: Pairs, squash: Callable[[Tensor], Tensor]) -> Tensor:
    own, wanted = (squash(size[..., 0] / (size[..., 1] + _TINY)) for size in (pairs.size, pairs.target_size))
    mismatch = (wanted - own).square()
    return diou(pairs) + (mismatch / (pairs.plain + mismatch + _TINY)).detach() * mismatch


def ciou(pairs: Pairs) -> Tensor:
    return _with_aspect(pairs, lambda aspect: aspect.atan() * 2 / math.pi)


def xiou(pairs: Pairs) -> Tensor:
    return _with_aspect(pairs, torch.sigmoid)


def eiou(pairs: Pairs) -> Tensor:
    return diou(pairs) + ((pairs.size - pairs.target_size).square() / (pairs.hull.square() + _TINY)).sum(-1)


def siou(pairs: Pairs) -> Tensor:
    angle = 2 - 2 * _area(pairs.gap).abs() / (pairs.squared_gap + _TINY)
    distance = 1 - torch.exp(-angle[..., None] * pairs.gap.square() / (pairs.hull.square() + _TINY))
    misfit = (pairs.size - pairs.target_size).abs() / (torch.maximum(pairs.size, pairs.target_size) + _TINY)
    return pairs.plain + (distance + (1 - torch.exp(-misfit)) ** 4).sum(-1) / 2


def wiou(pairs: Pairs, mean_plain: Tensor | float = 1.0) -> Tensor:
    """Wise-IoU v3, which turns down boxes that are far better or far worse than the running mean."""
    outlierness = pairs.plain.detach() / mean_plain
    focus = outlierness / (_WISE_DELTA * _WISE_ALPHA ** (outlierness - _WISE_DELTA))
    return torch.exp(pairs.squared_gap / pairs.squared_diagonal.detach()) * pairs.plain * focus


LOSSES: dict[str, Callable[..., Tensor]] = {
    "giou": giou,
    "diou": diou,
    "ciou": ciou,
    "xiou": xiou,
    "eiou": eiou,
    "siou": siou,
    "wiou": wiou,
}


class BoxLoss(BboxLoss):  # type: ignore[misc]
    def __init__(self, name: str, bins: int) -> None:
        super().__init__(bins)
        self.name = name
        self.register_buffer("mean_plain", torch.ones(()))

    def forward(self, *arguments: Any) -> tuple[Tensor, Tensor]:
        _, predicted, _, targets, scores, scores_sum, is_object = arguments[:7]
        objects = is_object.nonzero(as_tuple=True)
        pairs = Pairs(predicted[objects], targets[objects])
        if self.name != "wiou":
            losses = LOSSES[self.name](pairs)
        else:
            if self.training and len(pairs.plain):
                self.mean_plain.lerp_(pairs.plain.detach().mean(), _WISE_MOMENTUM)
            losses = LOSSES[self.name](pairs, self.mean_plain)
        return (losses * scores[objects].sum(-1)).sum() / scores_sum, super().forward(*arguments)[1]
