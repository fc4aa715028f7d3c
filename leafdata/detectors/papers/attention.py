"""The attentions that the papers use and compare. Each keeps its input's shape."""

import functools

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import CBAM

from leafdata.detectors.parts import attention


def spatial_mean(x: Tensor) -> Tensor:
    return x.mean((2, 3), keepdim=True)


def _along_channels(convolution: nn.Conv1d, pooled: Tensor) -> Tensor:
    return torch.reshape(convolution(pooled.flatten(1)[:, None]), pooled.shape)


@attention("msda")
class MSDA(nn.Module):
    """Multi-scale dilated attention: each pixel attends to nine around it, two heads at each of four spacings."""

    _DILATIONS, _HEADS_EACH = (1, 2, 3, 4), 2

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv = nn.Conv2d(width, 3 * width, 1)
        self.project = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        (pictures, width, height, across), spacings, reach = x.shape, len(self._DILATIONS), max(self._DILATIONS)
        pixels, head_width = self.qkv(x).permute(0, 2, 3, 1), width // (spacings * self._HEADS_EACH)
        by_head = (pictures, height * across, -1, spacings * self._HEADS_EACH, head_width)
        padded = functional.pad(pixels[..., width:], (0, 0, reach, reach, reach, reach))
        rows = _rows_around(int(height), int(across), self._DILATIONS, x.device)
        keys, values = (
            padded.reshape(pictures, -1, width // spacings).index_select(1, each).reshape(by_head) for each in rows
        )
        weights = ((pixels[..., :width].reshape(by_head) * keys).sum(4, keepdim=True) * head_width**-0.5).softmax(2)
        attended = torch.sum(weights * values, 2).reshape(pictures, height, across, width)
        return torch.add(x, self.project(attended.permute(0, 3, 1, 2)))


@functools.cache
@torch.inference_mode(False)  # or a training could not use what a prediction left
def _rows_around(height: int, width: int, dilations: tuple[int, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    """Where the keys and the values lie for each pixel, neighbour and spacing, in a padded map's rows of channels."""
    reach, spacings = max(dilations), len(dilations)
    y, x, down, across, spacing = np.ix_(range(height), range(width), (-1, 0, 1), (-1, 0, 1), range(spacings))
    step = np.array(dilations)[spacing]
    pixel = (y + reach + down * step) * (width + 2 * reach) + x + reach + across * step
    keys = torch.from_numpy((2 * spacings * pixel + spacing).ravel()).to(device)
    return keys, keys + spacings


@attention("ema")
class EMA(nn.Module):
    """Efficient multi-scale attention: in each group of channels, a 1x1 and a 3x3 branch weigh each other."""

    def __init__(self, width: int, groups: int = 32) -> None:
        super().__init__()
        self.group_width = own = width // groups
        self.along_lines = nn.Conv2d(own, own, 1)
        self.norm = nn.GroupNorm(own, own)
        self.local = nn.Conv2d(own, own, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        groups = x.reshape(-1, self.group_width, *x.shape[2:])
        rows, columns = (self.along_lines(groups.mean(axis, keepdim=True)).sigmoid() for axis in (3, 2))
        wide, local = self.norm(groups * rows * columns), self.local(groups)
        mixed = spatial_mean(wide).softmax(1) * local + spatial_mean(local).softmax(1) * wide
        return torch.reshape(groups * mixed.sum(1, keepdim=True).sigmoid(), x.shape)


@attention("se")
class SE(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = width // 16
        self.gate = nn.Sequential(
            nn.Conv2d(width, narrow, 1, bias=False), nn.ReLU(), nn.Conv2d(narrow, width, 1, bias=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.gate(spatial_mean(x)))


@attention("eca")
class ECA(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Conv1d(1, 1, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * _along_channels(self.gate, spatial_mean(x)).sigmoid()


@attention("ca")
class CA(nn.Module):
    """Coordinate attention: one gate for each row, and one for each column."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = max(8, width // 32)
        self.squeeze = nn.Sequential(nn.Conv2d(width, narrow, 1), nn.BatchNorm2d(narrow), nn.Hardswish())
        self.row_gate, self.column_gate = nn.Conv2d(narrow, width, 1), nn.Conv2d(narrow, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = self.squeeze(torch.cat([x.mean(3), x.mean(2)], 2)[..., None]).split(list(x.shape[2:]), 2)
        return x * torch.sigmoid(self.row_gate(rows)) * torch.sigmoid(self.column_gate(columns)).transpose(2, 3)


@attention("gam")
class GAM(nn.Module):
    """Global attention: a gate over channels at each pixel, then one over space."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = width // 4
        self.channel_gate = nn.Sequential(nn.Conv2d(width, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, width, 1))
        self.spatial_gate = nn.Sequential(
            nn.Conv2d(width, narrow, 7, padding=3),
            nn.BatchNorm2d(narrow),
            nn.ReLU(),
            nn.Conv2d(narrow, width, 7, padding=3),
            nn.BatchNorm2d(width),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x * torch.sigmoid(self.channel_gate(x))
        return x * torch.sigmoid(self.spatial_gate(x))


@attention("simam")
class SimAM(nn.Module):
    """Weighs each value by how far it stands out from its channel. It has no parameters."""

    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        distance = (x - spatial_mean(x)).square()
        variance = distance.sum((2, 3), keepdim=True) / (x.shape[2:].numel() - 1)
        return x * (distance / (4 * (variance + 1e-4)) + 0.5).sigmoid()


@attention("ham")
class HAM(nn.Module):
    """Hybrid attention: channels are ranked, and the upper 60% and the rest each get a spatial gate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.upper = round(0.6 * width)
        self.pooling_weights = nn.Parameter(torch.full((2,), 0.5))
        self.channel_gate = nn.Conv1d(1, 1, 5, padding=2)
        self.spatial_gate = nn.Sequential(nn.Conv2d(2, 1, 7, padding=3, bias=False), nn.BatchNorm2d(1), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        of_mean, of_peak = 0.5 + self.pooling_weights
        pooled = of_mean * spatial_mean(x) + of_peak * x.amax((2, 3), keepdim=True)
        gate = _along_channels(self.channel_gate, pooled).sigmoid()
        is_upper = torch.zeros_like(gate).scatter(1, gate.topk(self.upper, 1).indices, 1.0)
        upper = self._gated(x * gate * is_upper, self.upper)
        return torch.relu(x + upper + self._gated(x * gate * (1 - is_upper), x.shape[1] - self.upper))

    def _gated(self, part: Tensor, channels: int) -> Tensor:
        summary = torch.cat([part.sum(1, keepdim=True) / channels, part.amax(1, keepdim=True)], 1)
        return part * torch.sigmoid(self.spatial_gate(summary))


@attention("cbam")
def cbam(width: int) -> nn.Module:
    return CBAM(width)
