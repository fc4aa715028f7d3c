"""Runs a network on pictures of any shape."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels
from leafdata.detectors.networks.base import Network, best_layout

_PADDING_GREY = 114


class NetworkPredictor:
    """A `Predictor`. Its `engine` is the network's own forward pass, until an exported copy is put there."""

    def __init__(self, network: Network, device: str, most_boxes: int) -> None:
        network.allow_boxes(most_boxes)
        self.network, self._device = network.on(device), device
        self.engine: Callable[[Tensor], Tensor] = network

    @torch.no_grad()  # not inference mode, whose cached anchors Grad-CAM could not use
    def __call__(self, pictures: Sequence[Pixels]) -> list[Floats]:
        batch, placements = self.squared(pictures)
        found = [boxes.cpu().numpy().astype(np.float64) for boxes in self.network.boxes(self.engine(batch))]
        for boxes, (scale, offset), picture in zip(found, placements, pictures, strict=True):
            height, width = picture.shape[:2]
            boxes[:, :4] = ((boxes[:, :4] - np.tile(offset, 2)) / np.tile(scale, 2)).clip(0, [width, height] * 2)
        return found

    def squared(self, pictures: Sequence[Pixels]) -> tuple[Tensor, list[tuple[Floats, Floats]]]:
        """The pictures padded as training saw them, and for each the scale and offset that did it."""
        side, placements = self.network.side, []
        squares = np.full((len(pictures), side, side, 3), _PADDING_GREY, np.uint8)
        for square, picture in zip(squares, pictures, strict=True):
            size = np.array(picture.shape[1::-1])
            fitted = (size * side / size.max()).round().clip(1).astype(int)
            left, top = offset = (side - fitted) // 2
            square[top : top + fitted[1], left : left + fitted[0]] = cv2.resize(picture, tuple(fitted))
            placements.append((fitted / size, offset))
        batch = torch.from_numpy(squares).to(self._device).permute(0, 3, 1, 2)
        return batch.contiguous(memory_format=best_layout(self._device)).float() / 255, placements
