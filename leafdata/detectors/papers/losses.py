"""The box losses that the papers use and compare. Only the IoU term of Ultralytics' loss changes."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from leafdata.detectors.parts import box_loss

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


@box_loss("giou")
def giou(predicted: Tensor, target: Tensor) -> Tensor:
    pairs = Pairs(predicted, target)
    return pairs.plain + 1 - pairs.union / (_area(pairs.hull) + _TINY)


@box_loss("diou")
def diou(predicted: Tensor, target: Tensor) -> Tensor:
    return _with_distance(Pairs(predicted, target))


def _with_distance(pairs: Pairs) -> Tensor:
    return pairs.plain + pairs.squared_gap / pairs.squared_diagonal


def _with_aspect(pairs: Pairs, squash: Callable[[Tensor], Tensor]) -> Tensor:
    own, wanted = (squash(size[..., 0] / (size[..., 1] + _TINY)) for size in (pairs.size, pairs.target_size))
    mismatch = (wanted - own).square()
    return _with_distance(pairs) + (mismatch / (pairs.plain + mismatch + _TINY)).detach() * mismatch


@box_loss("ciou")
def ciou(predicted: Tensor, target: Tensor) -> Tensor:
    return _with_aspect(Pairs(predicted, target), lambda aspect: aspect.atan() * 2 / math.pi)


@box_loss("xiou")
def xiou(predicted: Tensor, target: Tensor) -> Tensor:
    return _with_aspect(Pairs(predicted, target), torch.sigmoid)


@box_loss("eiou")
def eiou(predicted: Tensor, target: Tensor) -> Tensor:
    pairs = Pairs(predicted, target)
    return _with_distance(pairs) + ((pairs.size - pairs.target_size).square() / (pairs.hull.square() + _TINY)).sum(-1)


@box_loss("siou")
def siou(predicted: Tensor, target: Tensor) -> Tensor:
    pairs = Pairs(predicted, target)
    angle = 2 - 2 * _area(pairs.gap).abs() / (pairs.squared_gap + _TINY)
    distance = 1 - torch.exp(-angle[..., None] * pairs.gap.square() / (pairs.hull.square() + _TINY))
    misfit = (pairs.size - pairs.target_size).abs() / (torch.maximum(pairs.size, pairs.target_size) + _TINY)
    return pairs.plain + (distance + (1 - torch.exp(-misfit)) ** 4).sum(-1) / 2


@box_loss("wiou")
class WiseIoU(nn.Module):
    """Wise-IoU v3, which turns down boxes that are far better or far worse than the running mean."""

    def __init__(self) -> None:
        super().__init__()
        self.mean_plain = nn.Buffer(torch.ones(()))

    def forward(self, predicted: Tensor, target: Tensor, is_object: Tensor) -> Tensor:
        pairs, objects = Pairs(predicted, target), is_object.sum()
        if self.training:
            mean = (pairs.plain.detach() * is_object).sum() / objects.clamp(min=1)
            self.mean_plain.lerp_(mean, _WISE_MOMENTUM * (objects > 0))
        outlierness = pairs.plain.detach() / self.mean_plain
        focus = outlierness / (_WISE_DELTA * _WISE_ALPHA ** (outlierness - _WISE_DELTA))
        return torch.exp(pairs.squared_gap / pairs.squared_diagonal.detach()) * pairs.plain * focus
