"""Builds, stores, measures and runs Ultralytics networks."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
import torch
import torchvision  # noqa: F401  Ultralytics uses its compiled NMS only if it is already imported.
from ultralytics.nn.tasks import DetectionModel, RTDETRDetectionModel, yaml_model_load
from ultralytics.utils.nms import non_max_suppression
from ultralytics.utils.ops import xywh2xyxy
from ultralytics.utils.torch_utils import get_flops

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels
from leafdata.detectors.base import LOWEST_SCORE, Cost

Configuration: TypeAlias = dict[str, Any]

WEIGHTS_FILE = "weights.pt"
_NMS_IOU = 0.7
_PADDING_GREY = 114


def configuration(name: str) -> Configuration:
    return dict(yaml_model_load(f"{name}.yaml"))


def is_transformer(config: Configuration) -> bool:
    return bool(config["head"][-1][2] == "RTDETRDecoder")


def build(config: Configuration, classes: int) -> Any:
    """A fresh network. One that was designed to need no NMS predicts with that head."""
    kind = RTDETRDetectionModel if is_transformer(config) else DetectionModel
    network = kind({**config, "nc": classes}, verbose=False)
    if getattr(network.model[-1], "one2one_cv2", None) is not None:
        network.end2end = True
    return network


def cost(config: Configuration, classes: int, imgsz: int) -> Cost:
    network = build(config, classes).eval().fuse(verbose=False)
    return Cost(sum(weights.numel() for weights in network.parameters()), round(get_flops(network, imgsz), 2))


def save(folder: Path, config: Configuration, state: dict[str, torch.Tensor], imgsz: int) -> None:
    """Store plain data, not pickled classes, so that it loads safely and in later versions."""
    torch.save({"configuration": config, "state": state, "imgsz": imgsz}, folder / WEIGHTS_FILE)


class TrainedNetwork:
    """A stored network, as a `Predictor`."""

    def __init__(self, folder: Path, device: str, most_boxes: int) -> None:
        stored = torch.load(folder / WEIGHTS_FILE, map_location="cpu", weights_only=True)
        network = build(stored["configuration"], stored["configuration"]["nc"])
        network.load_state_dict(stored["state"])
        network.model[-1].max_det = most_boxes
        self._network = network.eval().fuse(verbose=False).to(device)
        self._transformer = is_transformer(stored["configuration"])
        self._side: int = stored["imgsz"]
        self._device = device
        self._most_boxes = most_boxes

    @torch.inference_mode()
    def __call__(self, pictures: Sequence[Pixels]) -> list[Floats]:
        squares, placements = zip(*map(self._squared, pictures), strict=True)
        batch = torch.from_numpy(np.stack(squares)).to(self._device).permute(0, 3, 1, 2).float() / 255
        found = [boxes.cpu().numpy().astype(np.float64) for boxes in self._boxes(self._network(batch)[0])]
        for boxes, (scale, offset), picture in zip(found, placements, pictures, strict=True):
            height, width = picture.shape[:2]
            boxes[:, :4] = ((boxes[:, :4] - np.tile(offset, 2)) / np.tile(scale, 2)).clip(0, [width, height] * 2)
        return found

    def _squared(self, picture: Pixels) -> tuple[Pixels, tuple[Floats, Floats]]:
        """The picture as training saw it (RT-DETR stretches, YOLO pads), and the scale and offset that did it."""
        size = np.array(picture.shape[1::-1])
        fitted = (size * self._side / (size if self._transformer else size.max())).round().clip(1).astype(int)
        left, top = offset = (self._side - fitted) // 2
        square = np.full((self._side, self._side, 3), _PADDING_GREY, np.uint8)
        square[top : top + fitted[1], left : left + fitted[0]] = cv2.resize(picture, tuple(fitted))
        return square, (fitted / size, offset)

    def _boxes(self, output: torch.Tensor) -> list[torch.Tensor]:
        if self._transformer:
            output = torch.cat([xywh2xyxy(output[..., :4]) * self._side, output[..., 4:]], dim=-1)
        kept: list[torch.Tensor] = non_max_suppression(
            output,
            LOWEST_SCORE,
            _NMS_IOU,
            multi_label=True,
            max_det=self._most_boxes,
            end2end=self._transformer or self._network.end2end,
            max_time_img=math.inf,  # past its time limit it leaves the rest of the batch without boxes
        )
        return kept
