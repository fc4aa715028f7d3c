"""What the training loop, the predictor and the exporter need of a network."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from leafdata.detectors.base import LOWEST_SCORE, NetworkConfig

GREY = 114  # where a picture does not reach

type Wrapper = Callable[[Callable[..., Any]], Callable[..., Any]]


class Batch(NamedTuple):
    images: Tensor  # (pictures, 3, side, side), in RGB from 0 to 1
    boxes: Tensor  # (pictures, most boxes, 5): corners in pixels and class, filled up with rows of zeros


class Network(nn.Module, ABC):
    """`inner` is the library's own model, and alone has the weights that are stored."""

    inner: Any
    never_waits = False  # whether its loss launches the same work whatever the values, without reading one

    def __init__(self, configuration: NetworkConfig) -> None:
        super().__init__()
        self.configuration = configuration
        self.side: int = configuration["imgsz"]
        self._frozen: list[nn.Module] = []

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """One tensor for the batch. It is what an exported model gives."""

    @abstractmethod
    def wrap_heavy_parts(self, wrapper: Wrapper) -> None:
        """Wrap the parts that may run in low precision, which box arithmetic may not."""

    @abstractmethod
    def weights_in(self, file: Path) -> dict[str, Tensor]:
        """The tensors of a pretrained model, by the names that they have here."""

    @abstractmethod
    def allow_boxes(self, most: int) -> None:
        """Let it give this many boxes a picture."""

    @abstractmethod
    def feature_layers(self) -> list[nn.Module]:
        """Those whose maps the head reads."""

    @abstractmethod
    def backbone(self) -> nn.Module:
        """What learns at `backbone_lr`."""

    def begin_epoch(self, epoch: int, epochs: int) -> None:
        """For a loss that changes over the training."""

    def continue_as_published(self) -> None:
        """Called once pretrained weights are in, to take on whatever else they depend on."""

    def freeze_norms(self, part: nn.Module) -> None:
        """Weights that were learnt with fixed statistics are spoilt by a batch's own."""
        self._frozen = [layer.requires_grad_(False) for layer in part.modules() if isinstance(layer, nn.BatchNorm2d)]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self._frozen:
            layer.eval()
        return self

    def scores(self, output: Tensor) -> Tensor:
        """(pictures, candidates): each candidate box's best score, from what `forward` gave."""
        return output[..., 4]

    def on(self, device: str) -> Self:
        self.to(device, memory_format=best_layout(device))  # type: ignore[call-overload]
        return self

    def boxes(self, output: Tensor) -> list[Tensor]:
        """For each picture its rows of x1, y1, x2, y2, score and class, from what `forward` gave."""
        return [rows[rows[:, 4] > LOWEST_SCORE] for rows in output]

    def for_prediction(self) -> Self:
        return self.eval()

    def gflops(self) -> float:
        """Twice the multiply-adds of its convolutions and matrix products, for one picture."""
        with FlopCounterMode(display=False) as counter, nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
            self(torch.rand(1, 3, self.side, self.side))
        return float(counter.get_total_flops()) / 1e9


def best_layout(device: str) -> torch.memory_format:
    """Channels-last gives wrong results on Apple's GPUs, and is slower on a card under Windows."""
    plain = device == "mps" or (device.startswith("cuda") and sys.platform == "win32")
    return torch.contiguous_format if plain else torch.channels_last


def to_device(values: NDArray[Any], device: str) -> Tensor:
    """By way of pinned memory, from which a card copies without the host waiting."""
    if not device.startswith("cuda"):
        return torch.from_numpy(values).to(device)
    pinned = torch.empty(values.shape, dtype=getattr(torch, values.dtype.name), pin_memory=True)
    np.copyto(pinned.numpy(), values)
    return pinned.to(device, non_blocking=True)


def as_input(pixels: Tensor, device: str) -> Tensor:
    """From (pictures, 3, side, side) of 0 to 255, in any type and layout."""
    images = torch.empty(pixels.shape, device=device, memory_format=best_layout(device))
    return images.copy_(pixels).div_(255)


def per_picture(batch: Batch) -> Iterator[tuple[Tensor, Tensor]]:
    """Each picture's class ids and corners."""
    for rows, count in zip(batch.boxes, (batch.boxes[..., 2] > 0).sum(1).tolist(), strict=True):
        yield rows[:count, 4].long(), rows[:count, :4]
