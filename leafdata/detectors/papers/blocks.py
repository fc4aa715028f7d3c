"""Convolutional blocks: YOLO-SEW's SCConv, CFNet-YOLO's focal, VoV and LSK blocks, and BED-YOLO's C2f-EMA."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import C2f, Conv

from leafdata.detectors.papers.attention import EMA, spatial_mean
from leafdata.detectors.parts import block


def depthwise(width: int, kernel: int, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(width, width, kernel, padding=dilation * (kernel // 2), dilation=dilation, groups=width)


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of each pixel."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class SCConv(nn.Module):
    """Spatial and channel reconstruction: informative values are told from redundant ones, and convolved harder."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half, quarter = width // 2, width // 4
        self.norm = nn.GroupNorm(4, width)
        self.squeeze_upper = nn.Conv2d(half, quarter, 1, bias=False)
        self.squeeze_lower = nn.Conv2d(half, quarter, 1, bias=False)
        self.grouped = nn.Conv2d(quarter, width, 3, padding=1, groups=2)
        self.point_upper = nn.Conv2d(quarter, width, 1, bias=False)
        self.point_lower = nn.Conv2d(quarter, width - quarter, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        share = torch.sigmoid(self.norm(x) * (self.norm.weight / self.norm.weight.sum())[:, None, None])
        rich, poor = (torch.where(share > 0.5, fill, share).mul(x).chunk(2, 1) for fill in (1.0, 0.0))
        upper, lower = self.squeeze_upper(rich[0] + poor[1]), self.squeeze_lower(rich[1] + poor[0])
        both = torch.cat([self.grouped(upper) + self.point_upper(upper), self.point_lower(lower), lower], 1)
        first, second = (both * spatial_mean(both).softmax(1)).chunk(2, 1)
        return first + second


@block("scconv")
def c2f_sc(inputs: int, outputs: int, repeats: int, shortcut: bool) -> nn.Module:
    return c2f_with(SCConv, inputs, outputs, repeats, shortcut)


def c2f_with(second: Callable[[int], nn.Module], *arguments: Any) -> nn.Module:
    """C2f with another second layer in each bottleneck."""
    c2f = C2f(*arguments)
    for bottleneck in c2f.m:
        bottleneck.cv2 = second(c2f.c)
    return c2f


@block("focal")
def focal_stack(inputs: int, outputs: int, repeats: int) -> nn.Module:
    return nn.Sequential(*(Focal(inputs) for _ in range(repeats)))


class Focal(nn.Module):
    """A ConvNeXt block with a second, dilated depthwise layer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.near, self.far = (
            nn.Sequential(depthwise(width, 7, dilation), ChannelNorm(width, eps=1e-6), nn.GELU()) for dilation in (1, 3)
        )
        self.mix = nn.Sequential(nn.Conv2d(width, 4 * width, 1), nn.GELU(), nn.Conv2d(4 * width, width, 1))
        self.scale = nn.Parameter(torch.full((width, 1, 1), 1e-6))

    def forward(self, x: Tensor) -> Tensor:
        near = x + self.near(x)
        return torch.addcmul(x, self.scale, self.mix(near + self.far(near)))


class GSConv(nn.Module):
    """Half the outputs come from a dense convolution and half from a depthwise one of those; then they are shuffled."""

    def __init__(self, inputs: int, outputs: int, kernel: int, activated: bool = True) -> None:
        super().__init__()
        half = outputs // 2
        self.dense = Conv(inputs, half, kernel, act=activated)
        self.cheap = Conv(half, half, 5, g=half, act=activated)

    def forward(self, x: Tensor) -> Tensor:
        dense = self.dense(x)
        both = torch.cat([dense, self.cheap(dense)], 1)
        return torch.cat([both[:, 0::2], both[:, 1::2]], 1)


@block("vov")
class VoV(nn.Module):
    """VoV-GSCSP: a cross-stage block around one bottleneck of GSConvs."""

    def __init__(self, inputs: int, outputs: int, repeats: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.enter, self.bypass = Conv(inputs, half), Conv(inputs, half)
        self.bottleneck = nn.Sequential(GSConv(half, half // 2, 1), GSConv(half // 2, half, 3, activated=False))
        self.shortcut = Conv(half, half, act=False)
        self.join = Conv(outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        entered = self.enter(x)
        joined: Tensor = self.join(torch.cat([self.bypass(x), self.bottleneck(entered) + self.shortcut(entered)], 1))
        return joined


class LSK(nn.Module):
    """Large selective kernels: each pixel chooses between a near and a far view."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.enter, self.leave = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.near, self.far = depthwise(width, 5), depthwise(width, 7, 3)
        self.reduce_near, self.reduce_far = nn.Conv2d(width, half, 1), nn.Conv2d(width, half, 1)
        self.choose = nn.Conv2d(2, 2, 7, padding=3)
        self.expand = nn.Conv2d(half, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        entered = functional.gelu(self.enter(x))
        seen = self.near(entered)
        near, far = self.reduce_near(seen), self.reduce_far(self.far(seen))
        both = torch.cat([near, far], 1)
        choice = torch.sigmoid(self.choose(torch.cat([both.mean(1, keepdim=True), both.amax(1, keepdim=True)], 1)))
        return torch.add(x, self.leave(entered * self.expand(choice[:, :1] * near + choice[:, 1:] * far)))


@block("c2f-ema")
class C2fEMA(C2f):  # type: ignore[misc]
    """C2f, then EMA in eight groups. It keeps C2f's names, by which pretrained weights find their layers."""

    def __init__(self, inputs: int, outputs: int, repeats: int, shortcut: bool) -> None:
        super().__init__(inputs, outputs, repeats, shortcut)
        self.attention = EMA(outputs, groups=8)

    def forward(self, x: Tensor) -> Tensor:
        attended: Tensor = self.attention(super().forward(x))
        return attended
