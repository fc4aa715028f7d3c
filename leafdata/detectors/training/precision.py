"""Trains in bfloat16 where the device has it natively, and on older cards in float16."""

import re
from collections.abc import Callable
from typing import Any

import torch

from leafdata.detectors.networks.base import Network
from leafdata.detectors.torch_compat import map_tensors

_WITHOUT_SOUND_FLOAT16 = re.compile(r"\b(GTX 16\d\d|T\d{3,4})\b")  # Turing's cards that lack tensor cores


def has_bfloat16(device: str) -> bool:
    if device == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] >= 8


def best_precision(device: str) -> str:
    if has_bfloat16(device):
        return "bfloat16"
    has_tensor_cores = device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] >= 7
    return (
        "float16"
        if has_tensor_cores and not _WITHOUT_SOUND_FLOAT16.search(torch.cuda.get_device_name(device))
        else "float32"
    )


def use_best_precision(network: Network, device: str) -> str:
    """Change the network so, and return the name of its precision. What its heavy parts give stays float32."""
    if (name := best_precision(device)) == "float32":
        return name

    def in_16_bits(part: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **keywords: Any) -> Any:
            with torch.autocast(
                torch.device(device).type, getattr(torch, name), cache_enabled=False
            ):  # a graph cannot cache
                return map_tensors(_widened, part(*arguments, **keywords))

        return run

    network.wrap_heavy_parts(in_16_bits)
    for layer in network.modules() if device == "cpu" else ():
        if isinstance(layer, torch.nn.Conv2d) and layer.stride != (1, 1):
            layer.forward = _wide_on_one_pixel(layer.forward)  # type: ignore[assignment,method-assign]
    return name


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
