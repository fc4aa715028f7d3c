"""Puts the papers' layers, and a user's, into an Ultralytics network without patching that library.

It has no registry of layers. So it builds a table in which stock layers of the same width and stride stand in for ours,
and ours then take their places.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn

from leafdata.detectors.base import NetworkConfig
from leafdata.detectors.papers import attention, blocks, deformable, fusion, losses, ss2d, timm_backbone
from leafdata.detectors.papers.layouts import OWN
from leafdata.detectors.parts import Part, registered_in

PARTS = registered_in(attention, blocks, deformable, losses)
_NORM_EPSILON, _NORM_MOMENTUM = 1e-3, 0.03  # as Ultralytics sets its own


class _Site(NamedTuple):
    """Where a layer goes: the stand-in that is there, and the channels, height and width of each input."""

    stand_in: Any
    inputs: list[torch.Size]
    sources: list[Any]
    arguments: list[Any]
    side: int

    @property
    def width(self) -> int:
        return self.inputs[0][0]


class _Layer(NamedTuple):
    make: Callable[[_Site], nn.Module]
    stand_in: str = "nn.Identity"


def _of_part(part: Part) -> _Layer:
    if part.kind == "attention":
        return _Layer(lambda site: part.make(site.width))

    def make(site: _Site) -> nn.Module:
        c2f = site.stand_in
        shortcut = {"shortcut": c2f.m[0].add} if part.takes("shortcut") else {}
        return part.make(site.width, c2f.cv2.conv.out_channels, len(c2f.m), **shortcut)

    return _Layer(make, "C2f")


# By the names that stored models and users' tables have.
_LAYERS = {
    "MSDA": _of_part(PARTS["msda"]),
    "EMA": _of_part(PARTS["ema"]),
    "SE": _of_part(PARTS["se"]),
    "ECA": _of_part(PARTS["eca"]),
    "CBAM": _of_part(PARTS["cbam"]),
    "CA": _of_part(PARTS["ca"]),
    "GAM": _of_part(PARTS["gam"]),
    "SimAM": _of_part(PARTS["simam"]),
    "HAM": _of_part(PARTS["ham"]),
    "C2fSC": _of_part(PARTS["scconv"]),
    "C2fDCN": _of_part(PARTS["dcn"]),
    "C2fEMA": _of_part(PARTS["c2f-ema"]),
    "Focal": _of_part(PARTS["focal"]),
    "VoV": _of_part(PARTS["vov"]),
    "SS2D": _Layer(lambda site: ss2d.SS2D(site.width)),
    "LSK": _Layer(lambda site: blocks.LSK(site.width)),
    "DCN": _Layer(lambda site: deformable.dcn(site.width, site.stand_in.conv.out_channels, 2), "Conv"),
    "Merge": _Layer(lambda site: fusion.Merge(site.width, site.inputs[1][0])),
    "BiFPN": _Layer(lambda site: fusion.BiFPN(site.inputs)),
    "Timm": _Layer(lambda site: timm_backbone.Timm(site.arguments[0], site.side)),
    "Level": _Layer(
        lambda site: timm_backbone.Level(site.sources[0], site.stand_in.conv.out_channels, site.arguments[2]), "Conv"
    ),
}


def _layers(configuration: NetworkConfig) -> dict[str, _Layer]:
    own = configuration.get("parts", {}).values()
    return _LAYERS | {OWN + part.name: _of_part(part) for part in own if part.kind != "box_loss"}


def _sources(given: int | list[int]) -> list[int]:
    return given if isinstance(given, list) else [given]


def with_stand_ins(configuration: NetworkConfig) -> NetworkConfig:
    layers = _layers(configuration)

    def stock(row: list[Any]) -> list[Any]:
        sources, repeats, module, arguments = row
        return [_sources(sources)[0], repeats, layers[module].stand_in, arguments] if module in layers else row

    return (
        configuration | {part: list(map(stock, configuration[part])) for part in ("backbone", "head")} | {"parts": {}}
    )


def swap_in(network: Any, configuration: NetworkConfig) -> None:
    rows, layers = configuration["backbone"] + configuration["head"], _layers(configuration)
    if not any(module in layers for _, _, module, _ in rows):
        return
    shapes = _output_shapes(network)
    for number, (given, _, module, arguments) in enumerate(rows):
        if module in layers:
            sources = [source % number for source in _sources(given) if number]
            inputs, before = [shapes[each] for each in sources], [network.model[each] for each in sources]
            layer: Any = layers[module].make(
                _Site(network.model[number], inputs, before, arguments, configuration["imgsz"])
            )
            # Its own attributes stay as they are: Ultralytics would make every activation work in place.
            for norm in layer.modules() if module != "Timm" else ():
                if type(norm) is nn.BatchNorm2d:
                    norm.eps, norm.momentum = _NORM_EPSILON, _NORM_MOMENTUM
            if module.startswith(OWN):  # it may have attributes of these very names
                layer = nn.Sequential(layer)
                layer.width = shapes[number][0]
            layer.i, layer.f, layer.type = number, given, module
            layer.np = sum(weights.numel() for weights in layer.parameters())
            network.model[number] = layer
            network.save = sorted({*network.save, *sources})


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
