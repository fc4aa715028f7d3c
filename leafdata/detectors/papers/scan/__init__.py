"""The selective scan, by whichever fused kernels the device can run. None of them keeps the states."""

import functools
import importlib
import warnings
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from leafdata.detectors.papers.scan import for_export
from leafdata.detectors.papers.scan.operands import DIRECTIONS, STATES, Operands

_STATES_AT_ONCE = 2**27


def selective_scan(operands: Operands) -> Tensor:
    if torch.jit.is_tracing() or torch.compiler.is_exporting():  # type: ignore[attr-defined]
        return for_export.scan(operands)
    device = operands.values.device
    if device.type == "cuda":
        return scan_with(kernels("on_cuda"), operands) if triton_works(device) else _in_plain_operations(operands)
    return scan_with(kernels("on_cpu"), Operands(*(each.cpu() for each in operands))).to(device)


def _in_plain_operations(operands: Operands) -> Tensor:
    """Those keep every state, so they take a few pictures at a time, and run again for the gradients."""
    values, selection, *weights = (each.float() for each in operands)
    pictures = max(1, _STATES_AT_ONCE // (DIRECTIONS * STATES * values[0].numel()))
    pieces = [
        Operands._make((*own, *weights)) for own in zip(values.split(pictures), selection.split(pictures), strict=True)
    ]
    with torch.autocast(values.device.type, enabled=False):
        scanned = [checkpoint(for_export.scan, each, use_reentrant=False, preserve_rng_state=False) for each in pieces]
    return torch.cat(scanned).to(operands.values.dtype)


def kernels(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def scan_with(module: ModuleType, operands: Operands) -> Tensor:
    scanned: Tensor = _Scan.apply(module, *operands)
    return scanned


@functools.cache
def triton_works(device: torch.device) -> bool:
    """It may be missing, lack the C compiler that it needs to start, or not know the card."""
    shapes = [(1, 1, 1, 64), (1, 1, 1, DIRECTIONS, 2 + 2 * STATES), (DIRECTIONS, 2, 64), (DIRECTIONS, 64)]
    shapes += [(DIRECTIONS, STATES, 64), (DIRECTIONS, 64)]
    try:
        kernels("on_cuda").forward(Operands(*(torch.zeros(shape, device=device) for shape in shapes)))
    except Exception as error:  # noqa: BLE001  each of those causes raises something else
        warnings.warn(f"Triton cannot run here ({error}), so the selective scan takes a slower way.", stacklevel=1)
        return False
    return True


def _in_float32(operands: tuple[Tensor, ...]) -> Operands:
    return Operands(*(each.detach().float().contiguous() for each in operands))


class _Scan(torch.autograd.Function):
    """`forward` of a kernel module also gives the state at the start of each chunk, from which `backward` works."""

    @staticmethod
    def forward(context: Any, module: ModuleType, *operands: Tensor) -> Tensor:
        output, starts = module.forward(_in_float32(operands))
        context.module = module
        context.save_for_backward(starts, *operands)
        return torch.Tensor.to(output, operands[0].dtype)

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        starts, *operands = context.saved_tensors
        return None, *context.module.backward(
            _in_float32(tuple(operands)), starts, output_gradients[0].float().contiguous()
        )
