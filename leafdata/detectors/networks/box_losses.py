"""Calls a registered box loss on a batch's pairs of boxes, some of which only fill it up to a fixed shape."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn

from leafdata.detectors.parts import Part


def some_pairs(count: int) -> tuple[Tensor, Tensor]:
    """Predicted and true corners. Some overlap, and some do not."""
    low, size = torch.rand(2, 2, count, 2, generator=torch.Generator().manual_seed(0))
    predicted, target = torch.cat([8 * low, 8 * low + 0.5 + 8 * size], -1)
    return predicted, target


def loss_of(part: Part) -> Any:
    """A class is made anew for each branch of a head, so it can keep a running mean."""
    return part.make() if inspect.isclass(part.make) else part.make


class BoxLoss(nn.Module):
    def __init__(self, part: Part) -> None:
        super().__init__()
        self.loss = loss_of(part)
        self._told = part.takes("is_object")
        self._bears_fillers = self._told or (not inspect.isclass(part.make) and self._takes_each_pair_alone())

    def _takes_each_pair_alone(self) -> bool:
        predicted, target = some_pairs(8)
        with torch.no_grad():
            return torch.allclose(self.loss(predicted, target)[:3], self.loss(predicted[:3], target[:3]))

    def forward(self, predicted: Tensor, target: Tensor, is_object: Tensor) -> Tensor:
        """One that weighs a pair by the others gets only the real ones, for which the host has to wait."""
        shape = is_object.shape
        predicted, target, is_object = predicted.flatten(0, -2), target.flatten(0, -2), is_object.flatten()
        if self._bears_fillers:
            losses = self.loss(predicted, target, **({"is_object": is_object} if self._told else {}))
            return torch.where(is_object, losses.flatten(), 0).view(shape)
        losses = predicted.new_zeros(len(predicted))
        if is_object.any():
            losses[is_object] = self.loss(predicted[is_object], target[is_object]).flatten()
        return losses.view(shape)
