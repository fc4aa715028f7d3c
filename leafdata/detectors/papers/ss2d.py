"""CM-YOLO's two-dimensional selective scan block."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from leafdata.detectors.papers.blocks import depthwise
from leafdata.detectors.papers.scan import selective_scan
from leafdata.detectors.papers.scan.operands import DIRECTIONS, STATES, Operands

_SMALLEST_STEP, _LARGEST_STEP = 0.001, 0.1


class SS2D(nn.Module):
    undecayed = ("log_rates", "skip")

    def __init__(self, width: int) -> None:
        super().__init__()
        inner, rank = 2 * width, math.ceil(width / 16)
        self.enter, self.gate = nn.Linear(width, inner, bias=False), nn.Linear(width, inner, bias=False)
        self.local = depthwise(inner, 3)
        self.select = nn.Linear(inner, DIRECTIONS * (rank + 2 * STATES), bias=False)
        self.step_weight = nn.Parameter(torch.empty(DIRECTIONS, rank, inner).uniform_(-(rank**-0.5), rank**-0.5))
        steps = torch.empty(DIRECTIONS, inner).uniform_(math.log(_SMALLEST_STEP), math.log(_LARGEST_STEP)).exp()
        self.step_bias = nn.Parameter(steps.expm1().log())
        self.log_rates = nn.Parameter(torch.arange(1.0, STATES + 1).log()[:, None].repeat(DIRECTIONS, 1, inner))
        self.skip = nn.Parameter(torch.ones(DIRECTIONS, inner))
        self.norm = nn.LayerNorm(inner)
        self.leave = nn.Linear(inner, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.permute(0, 2, 3, 1)
        values = functional.silu(self.local(self.enter(pixels).permute(0, 3, 1, 2))).permute(0, 2, 3, 1)
        selection = self.select(values).unflatten(-1, (DIRECTIONS, -1))
        rates = -self.log_rates.exp()
        scanned = selective_scan(Operands(values, selection, self.step_weight, self.step_bias, rates, self.skip))
        return torch.add(x, self.leave(self.norm(scanned) * functional.silu(self.gate(pixels))).permute(0, 3, 1, 2))
