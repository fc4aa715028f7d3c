"""Ultralytics' networks, stock or with the papers' layers."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import torch
import torchvision  # noqa: F401  Ultralytics uses its compiled NMS only if it is already imported.
from torch import Tensor, nn
from ultralytics.nn.tasks import DetectionModel, RTDETRDetectionModel
from ultralytics.utils.nms import non_max_suppression
from ultralytics.utils.ops import xywh2xyxy, xyxy2xywh
from ultralytics.utils.torch_utils import get_flops

from leafdata.detectors.base import LOWEST_SCORE, NetworkConfig
from leafdata.detectors.networks import yolo_files
from leafdata.detectors.networks.base import Batch, Network, Wrapper
from leafdata.detectors.networks.yolo_loss import DetectionLoss
from leafdata.detectors.papers import layers, timm_backbone
from leafdata.detectors.torch_compat import map_tensors, tensors_in

_NMS_IOU = 0.7
_ONE_TO_MANY_WEIGHTS = (0.8, 0.1)  # in the first epoch and the last


def build(configuration: NetworkConfig) -> Network:
    return RtDetr(configuration) if configuration["head"][-1][2] == "RTDETRDecoder" else Yolo(configuration)


class _Ultralytics(Network):
    def __init__(self, configuration: NetworkConfig, kind: type) -> None:
        super().__init__(configuration)
        with yolo_files.running_no_code():
            self.inner = kind(layers.with_stand_ins(configuration), verbose=False)
        layers.swap_in(self.inner, configuration)
        self.inner.nc = configuration["nc"]

    def forward(self, images: Tensor) -> Tensor:
        output: Tensor = self.inner(images)[0]
        return output

    def wrap_heavy_parts(self, wrapper: Wrapper) -> None:
        self.inner.predict = wrapper(self.inner.predict)

    def weights_in(self, file: Path) -> dict[str, Tensor]:
        """Inserted layers shift the numbers of those after them."""
        if isinstance(first := self.inner.model[0], timm_backbone.Timm):
            published = timm_backbone.extractor(first.name, self.side, file).state_dict()
            return {f"model.0.extractor.{name}": values for name, values in published.items()}
        rows = self.configuration.get("stock_rows", range(len(self.inner.model)))
        here = {str(stock): own for own, stock in enumerate(rows)}
        return {
            re.sub(r"(?<=^model\.)\d+", lambda row: str(here.get(row[0])), name): values
            for name, values in yolo_files.checkpoint(file).state_dict().items()
        }

    def backbone(self) -> nn.Module:
        """Under a neck that was made for it, timm's alone has anything to keep."""
        is_timm = isinstance(self.inner.model[0], timm_backbone.Timm)
        stages: nn.Module = self.inner.model[: 1 if is_timm else len(self.configuration["backbone"])]
        return stages

    def allow_boxes(self, most: int) -> None:
        self._most_boxes = self.inner.model[-1].max_det = most

    def feature_layers(self) -> list[nn.Module]:
        return [self.inner.model[number] for number in self.inner.model[-1].f]

    def for_prediction(self) -> Self:
        self.eval().inner.fuse(verbose=False)
        return self

    def gflops(self) -> float:
        return float(get_flops(self.inner, self.side)) or math.nan  # it answers any failure with 0


class Yolo(_Ultralytics):
    never_waits = True

    def __init__(self, configuration: NetworkConfig) -> None:
        super().__init__(configuration, DetectionModel)
        head, parts = self.inner.model[-1], layers.PARTS | configuration.get("parts", {})
        loss = parts[configuration["box_loss"]] if "box_loss" in configuration else None
        # One that was designed to need no NMS predicts with that head.
        self.inner.end2end = getattr(head, "one2one_cv2", None) is not None
        self._shifts_weight = self.inner.end2end and configuration["head"][-1][2] != "v10Detect"
        one_to_one = [DetectionLoss(head, loss, 7, 1) if self._shifts_weight else DetectionLoss(head, loss, 1)]
        self.branch_losses = nn.ModuleList([DetectionLoss(head, loss, 10), *one_to_one[: self.inner.end2end]])
        self.branch_weights = nn.Buffer(torch.ones(len(self.branch_losses)), persistent=False)
        self.begin_epoch(0, 1)

    def begin_epoch(self, epoch: int, epochs: int) -> None:
        """YOLO26 moves the weight from its one-to-many branch to the one that predicts."""
        if self._shifts_weight:
            first, last = _ONE_TO_MANY_WEIGHTS
            many = first + (last - first) * epoch / max(epochs - 1, 1)
            self.branch_weights[0].fill_(many)
            self.branch_weights[1].fill_(1 - many)

    def loss(self, batch: Batch) -> Tensor:
        output = self.inner(batch.images)
        branches = [output["one2many"], output["one2one"]] if self.inner.end2end else [output]
        losses = [loss(own, batch.boxes, self.side) for loss, own in zip(self.branch_losses, branches, strict=True)]
        return (torch.stack(losses) * self.branch_weights).sum()

    def wrap_heavy_parts(self, wrapper: Wrapper) -> None:
        super().wrap_heavy_parts(wrapper)
        head = self.inner.model[-1]
        head._inference = _in_float32(head._inference)

    def scores(self, output: Tensor) -> Tensor:
        return super().scores(output) if self.inner.end2end else output[:, 4:].amax(1)

    def boxes(self, output: Tensor) -> list[Tensor]:
        kept: list[Tensor] = non_max_suppression(
            output,
            LOWEST_SCORE,
            _NMS_IOU,
            multi_label=True,
            max_det=self._most_boxes,
            end2end=self.inner.end2end,
            max_time_img=math.inf,  # or it logs a warning
            host=True,
        )
        return kept


class RtDetr(_Ultralytics):
    def __init__(self, configuration: NetworkConfig) -> None:
        super().__init__(configuration, RTDETRDetectionModel)

    def loss(self, batch: Batch) -> Tensor:
        picture, row = batch.boxes[..., 2].nonzero(as_tuple=True)
        corners, classes = batch.boxes[picture, row, :4], batch.boxes[picture, row, 4]
        targets = {"batch_idx": picture, "cls": classes, "bboxes": xyxy2xywh(corners) / self.side}
        total: Tensor = self.inner.loss({"img": batch.images, **targets})[0]
        return total

    def wrap_heavy_parts(self, wrapper: Wrapper) -> None:
        super().wrap_heavy_parts(wrapper)
        if not self.training:  # its decoder computes the boxes themselves
            head = self.inner.model[-1]
            head.forward = _in_float32(head.forward)

    def boxes(self, output: Tensor) -> list[Tensor]:
        return super().boxes(torch.cat([xywh2xyxy(output[..., :4]) * self.side, output[..., 4:]], dim=-1))


def _in_float32(part: Callable[..., Any]) -> Callable[..., Any]:
    """In 16 bits, a corner at 600 px could be two pixels out."""

    def run(*arguments: Any) -> Any:
        with torch.autocast(tensors_in(arguments)[0].device.type, enabled=False):
            return part(*map_tensors(Tensor.float, arguments))

    return run
