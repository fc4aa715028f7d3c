"""The selective scan as a plain loop, and random operands for it. Run as a script, it checks Triton's interpreter."""

import torch
from torch.nn import functional

from leafdata.detectors.papers import scan
from leafdata.detectors.papers.scan.operands import Operands


def operands(pictures, height, width, channels, rank=2, device="cpu", step_bias=-2.0):
    generator = torch.Generator().manual_seed(height * width)

    def normal(*shape):
        return torch.randn(shape, generator=generator)

    tensors = Operands(
        normal(pictures, height, width, channels),
        normal(pictures, height, width, 4, rank + 32),
        normal(4, rank, channels),
        2 * normal(4, channels) + step_bias,
        -normal(4, 16, channels).exp(),
        normal(4, channels),
    )
    return Operands(*(each.to(device).requires_grad_() for each in tensors))


def plain_loop(given):
    values, selection, step_weight, step_bias, rates, skip = (each.double() for each in given)
    (_, height, width, _), rank = values.shape, step_weight.shape[1]
    by_rows = [(y, x) for y in range(height) for x in range(width)]
    by_columns = [(y, x) for x in range(width) for y in range(height)]
    outputs = dict.fromkeys(by_rows, 0)
    for direction, route in enumerate([by_rows, by_rows[::-1], by_columns, by_columns[::-1]]):
        state = 0
        for y, x in route:
            value, (d, b, c) = values[:, y, x], selection[:, y, x, direction].split([rank, 16, 16], -1)
            step = functional.softplus(d @ step_weight[direction] + step_bias[direction])[:, None]
            state = torch.exp(step * rates[direction]) * state + step * b[..., None] * value[:, None]
            outputs[y, x] = outputs[y, x] + (c[..., None] * state).sum(1) + skip[direction] * value
    return torch.stack(list(outputs.values()), 1).reshape(values.shape)


def check_against_the_loop(scanner, given):
    ours, theirs = scanner(given), plain_loop(given)
    asked = torch.randn(ours.shape, generator=torch.Generator().manual_seed(0)).to(ours.device)
    gradients = [torch.autograd.grad((each * asked).sum(), given) for each in (ours, theirs)]
    for name, own, true in zip(
        ["output", *Operands._fields], [ours, *gradients[0]], [theirs, *gradients[1]], strict=True
    ):
        error = float(((own - true).abs().max() / true.abs().max().clamp(min=1e-3)).detach())
        assert error < 2e-4, (name, error)


if __name__ == "__main__":
    check_against_the_loop(lambda given: scan.scan_with(scan.kernels("on_cuda"), given), operands(1, 7, 10, 128, 3))
    check_against_the_loop(lambda given: scan.scan_with(scan.kernels("on_cuda"), given), operands(2, 2, 3, 64))
