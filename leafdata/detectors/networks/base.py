"""What the training loop, the predictor and the exporter need of a network."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from leafdata.detectors.base import LOWEST_SCORE, NetworkConfig

# `img` (pictures, 3, side, side) in RGB from 0 to 1; and for each box `batch_idx`, `cls` and `bboxes`, which is its
# centre and size in shares of the side.
type Batch = dict[str, Tensor]
type Wrapper = Callable[[Callable[..., Any]], Callable[..., Any]]


class Network(nn.Module, ABC):
    """`inner` is the library's own model, and alone has the weights that are stored."""

    inner: Any

    def __init__(self, configuration: NetworkConfig) -> None:
        super().__init__()
        self.configuration = configuration
        self.side: int = configuration["imgsz"]
        self._frozen: list[nn.Module] = []

    @abstractmethod
    def loss(self, batch: Batch, epoch: int) -> Tensor: ...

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


def per_picture(batch: Batch) -> Iterator[tuple[Tensor, Tensor]]:
    """Each picture's class ids and boxes."""
    for index in range(len(batch["img"])):
        own = batch["batch_idx"] == index
        yield batch["cls"][own].long().flatten(), batch["bboxes"][own]
