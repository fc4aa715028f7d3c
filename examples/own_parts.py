"""An attention, a block and a box loss of your own, trained by leafdata's loop like any built-in option.

leafdata eval --plugin own_parts.py --ablate yolov8n+gate@neck+separable+corners --kfold 5 --ttest
"""

import torch
from torch import nn

import leafdata


@leafdata.attention("gate")
class Gate(nn.Module):
    """It is made with its number of channels, and must keep its input's shape."""

    def __init__(self, channels):
        super().__init__()
        self.weigh = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(channels, channels, 1), nn.Sigmoid())

    def forward(self, x):
        return 2 * x * self.weigh(x)


def convolution(channels_in, channels_out, kernel, groups=1):
    layer = nn.Conv2d(channels_in, channels_out, kernel, padding=kernel // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(channels_out), nn.SiLU())


@leafdata.block("separable")
class Separable(nn.Module):
    """It takes the place of C2f, and must keep the height and the width."""

    def __init__(self, channels_in, channels_out, repeats):
        super().__init__()
        self.enter, width = convolution(channels_in, channels_out, 1), channels_out
        pairs = ([convolution(width, width, 5, groups=width), convolution(width, width, 1)] for _ in range(repeats))
        self.layers = nn.ModuleList(nn.Sequential(*pair) for pair in pairs)

    def forward(self, x):
        x = self.enter(x)
        for layer in self.layers:
            x = x + layer(x)
        return x


@leafdata.box_loss("corners")
def corners(predicted, true):
    """Both are N rows of x1, y1, x2, y2. It gives N losses: 1 - IoU, plus how far the corners are out."""
    size, true_size = predicted[:, 2:] - predicted[:, :2], true[:, 2:] - true[:, :2]
    low, high = torch.maximum(predicted[:, :2], true[:, :2]), torch.minimum(predicted[:, 2:], true[:, 2:])
    shared = (high - low).clamp(min=0)
    overlap = shared[:, 0] * shared[:, 1]
    union = size[:, 0] * size[:, 1] + true_size[:, 0] * true_size[:, 1] - overlap
    scale = true_size.square().sum(1) + size.detach().square().sum(1)
    return 1 - overlap / (union + 1e-7) + (predicted - true).square().sum(1) / (scale + 1e-7)
