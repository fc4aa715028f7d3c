"""Any of timm's feature extractors as the backbone of a YOLO."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import Conv

STRIDES = (8, 16, 32)


def extractor(name: str, side: int, weights: Path | None = None) -> Any:
    import timm

    sized = {"img_size": side} if timm.get_pretrained_cfg(name).fixed_input_size else {}
    start = {"pretrained": True, "pretrained_cfg_overlay": {"file": str(weights)}} if weights else {}
    return timm.create_model(name, features_only=True, **sized, **start)


class Timm(nn.Module):
    """Gives for each of `STRIDES` the extractor's last map of the nearest stride."""

    def __init__(self, name: str, side: int) -> None:
        super().__init__()
        self.name, self.extractor = name, extractor(name, side)
        facts, own = self.extractor.feature_info, self.extractor.feature_info.reduction()
        # A plain transformer has one stride throughout. Its earlier layers then serve the finer maps.
        self._chosen = (
            list(range(-3, 0)) if len(set(own)) == 1 and own[2:] else [_nearest(own, each) for each in STRIDES]
        )
        self.widths = {stride: facts.channels()[number] for stride, number in zip(STRIDES, self._chosen, strict=True)}
        self._channels_come_last = str(getattr(self.extractor, "output_fmt", "")).endswith("NHWC")
        mean, spread = (torch.tensor(self.extractor.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
        self.mean, self.spread = nn.Buffer(mean), nn.Buffer(spread)

    def forward(self, images: Tensor) -> dict[int, Tensor]:
        maps, fitted = self.extractor((images - self.mean) / self.spread), {}
        for stride, number in zip(STRIDES, self._chosen, strict=True):
            own = maps[number].permute(0, 3, 1, 2) if self._channels_come_last else maps[number]
            size = tuple(each // stride for each in images.shape[2:])
            fitted[stride] = own if own.shape[2:] == size else functional.interpolate(own, size, mode="bilinear")
        return fitted


def _nearest(strides: list[int], wanted: int) -> int:
    return min(
        reversed(range(len(strides))), key=lambda number: max(strides[number] / wanted, wanted / strides[number])
    )


class Level(nn.Module):
    """One of those maps, at the width that the neck expects."""

    def __init__(self, source: Timm, width: int, stride: int) -> None:
        super().__init__()
        self.stride, self.fit = stride, Conv(source.widths[stride], width)

    def forward(self, maps: dict[int, Tensor]) -> Tensor:
        return self.fit(maps[self.stride])
