"""Layers that join feature maps of different levels."""

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import C2f, Conv


class Merge(nn.Module):
    """Adds a coarse map to a fine one. Two in a row are CFNet's transition block."""

    def __init__(self, fine: int, coarse: int) -> None:
        super().__init__()
        self.enlarge = nn.Sequential(nn.Conv2d(coarse, fine, 1), nn.Upsample(scale_factor=2, mode="bilinear"))

    def forward(self, maps: list[Tensor]) -> Tensor:
        fine, coarse = maps
        return torch.add(fine, self.enlarge(coarse))


class BiFPN(nn.Module):
    """One node: a learnt, normalised sum of its inputs, the last of which comes from a neighbouring level."""

    def __init__(self, shapes: list[torch.Size]) -> None:
        super().__init__()
        (width, height, _), (last_width, last_height, _) = shapes[0], shapes[-1]
        self.resize = (
            nn.Sequential(Conv(last_width, width), nn.Upsample(scale_factor=2))
            if last_height < height
            else nn.Sequential(nn.MaxPool2d(3, 2, 1), Conv(last_width, width))
        )
        self.shares = nn.Parameter(torch.ones(len(shapes)))
        self.finish = C2f(width, width)

    def forward(self, maps: list[Tensor]) -> Tensor:
        shares = self.shares.relu()
        inputs, weights = [*maps[:-1], self.resize(maps[-1])], (shares / (shares.sum() + 1e-4)).unbind()
        weighted = (each * weight for each, weight in zip(inputs, weights, strict=True))
        finished: Tensor = self.finish(sum(weighted))
        return finished
