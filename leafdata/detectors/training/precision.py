"""Trains in bfloat16 where the device has it natively. That needs no loss scaling, and no download."""

from collections.abc import Callable
from typing import Any

import torch

from leafdata.detectors.networks.base import Network
from leafdata.detectors.torch_compat import map_tensors


def has_bfloat16(device: str) -> bool:
    if device == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] >= 8


def use_best_precision(network: Network, device: str) -> str:
    """Change the network so, and return the name of its precision. What its heavy parts give stays float32."""
    if not has_bfloat16(device):
        return "float32"

    def in_bfloat16(part: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **keywords: Any) -> Any:
            with torch.autocast(torch.device(device).type, torch.bfloat16):
                return map_tensors(_widened, part(*arguments, **keywords))

        return run

    network.wrap_heavy_parts(in_bfloat16)
    for layer in network.modules() if device == "cpu" else ():
        if isinstance(layer, torch.nn.Conv2d) and layer.stride != (1, 1):
            layer.forward = _wide_on_one_pixel(layer.forward)  # type: ignore[assignment,method-assign]
    return "bfloat16"


def _wide_on_one_pixel(convolve: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[torch.Tensor], torch.Tensor]:
    """oneDNN's bfloat16 kernels give a strided convolution of a single pixel a gradient of uninitialised memory."""

    def run(maps: torch.Tensor) -> torch.Tensor:
        if min(maps.shape[2:]) > 1:
            return convolve(maps)
        with torch.autocast("cpu", enabled=False):
            return convolve(maps.float())

    return run


def _widened(values: torch.Tensor) -> torch.Tensor:
    return values.float() if values.is_floating_point() else values
