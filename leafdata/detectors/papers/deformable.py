"""Modulated deformable convolution."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import Conv

from leafdata.detectors.papers.blocks import c2f_with
from leafdata.detectors.parts import block

_TAPS = 9


@block("dcn")
def c2f_dcn(inputs: int, outputs: int, repeats: int, shortcut: bool) -> nn.Module:
    return c2f_with(lambda width: dcn(width, width, 1), inputs, outputs, repeats, shortcut)


def dcn(inputs: int, outputs: int, stride: int) -> nn.Module:
    """Ultralytics' Conv with a deformable kernel, so that fusing and pretrained weights treat it as any other."""
    layer: nn.Module = Conv(inputs, outputs, 3, stride)
    layer.conv = DeformableConv(inputs, outputs, stride)
    return layer


class DeformableConv(nn.Conv2d):
    """A 3x3 kernel whose taps move and fade as the input says. It starts as an ordinary convolution.

    It equals torchvision's `deform_conv2d`, but is built on `grid_sample`, which every device and exporter has.
    """

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__(inputs, outputs, 3, stride, 1, bias=False)
        self.steering = nn.Conv2d(inputs, 3 * _TAPS, 3, stride, 1)
        for weights in self.steering.parameters():
            nn.init.zeros_(weights)

    def forward(self, input: Tensor) -> Tensor:
        # A FLOP counter feeds in uninitialised memory.
        offsets, logits = self.steering(input).float().nan_to_num(0, 0, 0).split([2 * _TAPS, _TAPS], 1)
        pictures, _, rows, columns = logits.shape
        taps = functional.grid_sample(input.float(), self._grid(offsets, input), align_corners=False)
        taps = taps * (2 * logits.sigmoid()).reshape(pictures, 1, _TAPS * rows, columns)
        return functional.conv2d(
            taps.reshape(pictures, -1, rows, columns), self.weight.flatten(1)[..., None, None], self.bias
        )

    def _grid(self, offsets: Tensor, source: Tensor) -> Tensor:
        """Where each tap of each output pixel reads: (pictures, taps x rows, columns, 2), from -1 to 1."""
        rows, columns = (torch.arange(size, device=offsets.device) * self.stride[0] for size in offsets.shape[2:])
        tap = torch.arange(_TAPS, device=offsets.device)[:, None, None]
        y = offsets[:, 0::2] + (rows[:, None] + tap // 3 - 1)
        x = offsets[:, 1::2] + (columns + tap % 3 - 1)
        return torch.stack([(2 * x + 1) / source.shape[3] - 1, (2 * y + 1) / source.shape[2] - 1], -1).flatten(1, 2)
