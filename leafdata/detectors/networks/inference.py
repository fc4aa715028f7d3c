"""Runs a network on pictures of any shape."""

from collections.abc import Callable, Sequence
from itertools import batched

import cv2
import numpy as np
import torch
from torch import Tensor

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels
from leafdata.detectors.networks.base import GREY, Network, as_input

_PIXELS_ON_A_CPU = 2 * 640**2  # at a time; more outgrow its cache, and each picture takes a fifth longer


def fitted(picture: Pixels, side: int) -> Pixels:
    """With its longer side at `side`."""
    if (longer := max(picture.shape[:2])) == side:
        return picture
    return np.asarray(
        cv2.resize(picture, [max(1, round(each * side / longer)) for each in picture.shape[1::-1]]), np.uint8
    )


class NetworkPredictor:
    """A `Predictor`. Its `engine` is the network's own forward pass, until an exported copy is put there."""

    def __init__(self, network: Network, device: str, most_boxes: int) -> None:
        network.allow_boxes(most_boxes)
        self.network, self._device = network.on(device), device
        self.engine: Callable[[Tensor], Tensor] = network

    def __call__(self, pictures: Sequence[Pixels]) -> list[Floats]:
        at_once = _PIXELS_ON_A_CPU // self.network.side**2 if self._device == "cpu" else len(pictures)
        return [boxes for some in batched(pictures, max(1, at_once)) for boxes in self._together(some)]

    @torch.no_grad()  # not inference mode, whose cached anchors Grad-CAM could not use
    def _together(self, pictures: Sequence[Pixels]) -> list[Floats]:
        batch, placements = self.squared(pictures)
        found = [boxes.cpu().numpy().astype(np.float64) for boxes in self.network.boxes(self.engine(batch))]
        for boxes, (scale, offset), picture in zip(found, placements, pictures, strict=True):
            height, width = picture.shape[:2]
            boxes[:, :4] = ((boxes[:, :4] - np.tile(offset, 2)) / np.tile(scale, 2)).clip(0, [width, height] * 2)
        return found

    def squared(self, pictures: Sequence[Pixels]) -> tuple[Tensor, list[tuple[Floats, Floats]]]:
        """The pictures padded as training saw them, and for each the scale and offset that did it."""
        side, placements, on_card = self.network.side, [], self._device.startswith("cuda")
        squares = torch.empty(len(pictures), side, side, 3, dtype=torch.uint8, pin_memory=on_card)
        for square, picture in zip(squares.numpy(), pictures, strict=True):
            own = fitted(picture, side)
            width, height = size = np.array(own.shape[1::-1])
            left, top = offset = (side - size) // 2
            if width != height:
                square.fill(GREY)
            square[top : top + height, left : left + width] = own
            placements.append((size / picture.shape[1::-1], offset))
        return as_input(squares.to(self._device, non_blocking=on_card).permute(0, 3, 1, 2), self._device), placements
