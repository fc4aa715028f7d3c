"""The selective scan in plain tensor operations, few enough to export, and for a card without Triton.

All chunks advance side by side, first from zero to find what each hands on, then from their true starts.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from leafdata.detectors.papers.scan.operands import DIRECTIONS, STATES, Operands

_LONGEST_CHUNK = 16


def scan(operands: Operands) -> Tensor:
    pictures, height, width, channels = map(int, operands.values.shape)
    length = math.gcd(height * width, _LONGEST_CHUNK)
    grid = torch.arange(height * width, device=operands.values.device).reshape(height, width)
    routes = [route for forward in (grid.flatten(), grid.T.flatten()) for route in (forward, forward.flip(0))]

    def chunked(by_direction: list[Tensor]) -> Tensor:
        """(step in its chunk, picture, direction, chunk, features)"""
        met = [each.flatten(1, 2)[:, route] for each, route in zip(by_direction, routes, strict=True)]
        return torch.stack(met, 1).reshape(pictures, DIRECTIONS, height * width // length, length, -1).movedim(3, 0)

    values, rank = chunked([operands.values] * DIRECTIONS), int(operands.step_weight.shape[1])
    drive, inputs, outputs = chunked(list(operands.selection.unbind(3))).split([rank, STATES, STATES], -1)
    steps = functional.softplus(drive @ operands.step_weight + operands.step_bias[:, None])
    rates, inflows = operands.rates[:, None], steps * values

    def advanced(state: Tensor | float, t: int) -> Tensor:
        return torch.add(
            (steps[t].unsqueeze(-2) * rates).exp() * state, inputs[t].unsqueeze(-1) * inflows[t].unsqueeze(-2)
        )

    state = advanced(0.0, 0)
    for t in range(1, length):
        state = advanced(state, t)
    state, results = _starts(state, steps.sum(0).unsqueeze(-2), rates), []
    for t in range(length):
        state = advanced(state, t)
        results.append((outputs[t].unsqueeze(-1) * state).sum(-2))
    met = torch.stack(results, 3).flatten(2, 3)
    total = sum((met[:, direction, route.argsort()] for direction, route in enumerate(routes)), torch.zeros(()))
    return total.reshape(pictures, height, width, channels) + operands.values * operands.skip.sum(0)


def _starts(ends: Tensor, steps: Tensor, rates: Tensor) -> Tensor:
    """Each chunk's incoming state, by doubling how far back is summed. Decays are never divided by: they underflow."""

    def earlier(by_chunk: Tensor, distance: int) -> Tensor:
        return torch.cat([torch.zeros_like(by_chunk[:, :, :distance]), by_chunk[:, :, :-distance]], 2)

    for doubling in range((int(ends.shape[2]) - 1).bit_length()):
        ends, steps = ends + (steps * rates).exp() * earlier(ends, 2**doubling), steps + earlier(steps, 2**doubling)
    return earlier(ends, 1)
