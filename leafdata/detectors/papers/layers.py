"""Puts the papers' layers into an Ultralytics network without patching that library.

It has no registry of layers. So it builds a table in which stock layers of the same width and stride stand in for ours,
and ours then take their places.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn
from ultralytics.utils.torch_utils import initialize_weights

from leafdata.detectors.base import NetworkConfig
from leafdata.detectors.papers import attention, blocks, deformable, fusion, ss2d


class _Site(NamedTuple):
    """Where a layer goes: the stand-in that is there, and the channels, height and width of each input."""

    stand_in: Any
    inputs: list[torch.Size]

    @property
    def width(self) -> int:
        return self.inputs[0][0]


class _Layer(NamedTuple):
    make: Callable[[_Site], nn.Module]
    stand_in: str = "nn.Identity"


def _keeping_width(kind: Callable[[int], nn.Module]) -> _Layer:
    return _Layer(lambda site: kind(site.width))


def _c2f_with(second: Callable[[int], nn.Module]) -> _Layer:
    def make(site: _Site) -> nn.Module:
        c2f: nn.Module = site.stand_in
        for bottleneck in site.stand_in.m:
            bottleneck.cv2 = second(site.stand_in.c)
        return c2f

    return _Layer(make, "C2f")


_LAYERS = {
    **{name: _keeping_width(kind) for name, kind in attention.KINDS.items()},
    "SS2D": _keeping_width(ss2d.SS2D),
    "LSK": _keeping_width(blocks.LSK),
    "C2fSC": _c2f_with(blocks.SCConv),
    "C2fDCN": _c2f_with(lambda width: deformable.dcn(width, width, 1)),
    "C2fEMA": _Layer(lambda site: blocks.C2fEMA(site.stand_in), "C2f"),
    "DCN": _Layer(lambda site: deformable.dcn(site.width, site.stand_in.conv.out_channels, 2), "Conv"),
    "Focal": _Layer(lambda site: nn.Sequential(*(blocks.Focal(site.width) for _ in site.stand_in.m)), "C2f"),
    "VoV": _Layer(lambda site: blocks.VoV(site.width, site.stand_in.cv2.conv.out_channels), "C2f"),
    "Merge": _Layer(lambda site: fusion.Merge(site.width, site.inputs[1][0])),
    "BiFPN": _Layer(lambda site: fusion.BiFPN(site.inputs)),
}


def _sources(given: int | list[int]) -> list[int]:
    return given if isinstance(given, list) else [given]


def with_stand_ins(configuration: NetworkConfig) -> NetworkConfig:
    def stock(row: list[Any]) -> list[Any]:
        sources, repeats, module, arguments = row
        return [_sources(sources)[0], repeats, _LAYERS[module].stand_in, arguments] if module in _LAYERS else row

    return configuration | {part: list(map(stock, configuration[part])) for part in ("backbone", "head")}


def swap_in(network: Any, configuration: NetworkConfig) -> None:
    rows = configuration["backbone"] + configuration["head"]
    if not any(module in _LAYERS for _, _, module, _ in rows):
        return
    shapes = _output_shapes(network)
    for number, (given, _, module, _) in enumerate(rows):
        if module in _LAYERS:
            sources = [source % number for source in _sources(given)]
            layer: Any = _LAYERS[module].make(_Site(network.model[number], [shapes[source] for source in sources]))
            layer.i, layer.f, layer.type = number, given, module
            layer.np = sum(weights.numel() for weights in layer.parameters())
            network.model[number] = layer
            network.save = sorted({*network.save, *sources})
    initialize_weights(network)


def _output_shapes(network: Any) -> list[torch.Size]:
    shapes: list[torch.Size] = []
    hooks = [
        layer.register_forward_hook(lambda _, __, output: shapes.append(output.shape[1:]))
        for layer in network.model[:-1]
    ]
    with torch.no_grad():
        network.eval()(torch.zeros(1, 3, 128, 128))
    network.train()
    for hook in hooks:
        hook.remove()
    return shapes
