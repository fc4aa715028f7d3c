"""The box losses that the papers use and compare. Only the IoU term of Ultralytics' loss changes."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

_TINY = 1e-7
_WISE_ALPHA, _WISE_DELTA, _WISE_MOMENTUM = 1.9, 3.0, 0.01


class Pairs:
    """The geometry of predicted boxes and their targets, both (..., 4) corners. Sizes and gaps are (..., 2)."""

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


class BoxLoss(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.mean_plain = nn.Buffer(torch.ones(()))

    def forward(self, predicted: Tensor, targets: Tensor, is_object: Tensor) -> Tensor:
        """A loss for each pair. Those that are no object only fill up the batch."""
        pairs = Pairs(predicted, targets)
        if self.name != "wiou":
            return LOSSES[self.name](pairs)
        if self.training:
            objects = is_object.sum()
            mean = (pairs.plain.detach() * is_object).sum() / objects.clamp(min=1)
            self.mean_plain.lerp_(mean, _WISE_MOMENTUM * (objects > 0))
        return LOSSES[self.name](pairs, self.mean_plain)
