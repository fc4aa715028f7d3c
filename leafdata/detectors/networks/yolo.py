"""Ultralytics' networks, stock or with the papers' layers."""

import math
import re
from pathlib import Path
from typing import Self

import torch
import torchvision  # noqa: F401  Ultralytics uses its compiled NMS only if it is already imported.
from torch import Tensor, nn
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import DetectionModel, RTDETRDetectionModel
from ultralytics.utils.loss import E2EDetectLoss, E2ELoss, v8DetectionLoss
from ultralytics.utils.nms import non_max_suppression
from ultralytics.utils.ops import xywh2xyxy
from ultralytics.utils.torch_utils import get_flops

from leafdata.detectors.base import LOWEST_SCORE, NetworkConfig
from leafdata.detectors.networks import yolo_files
from leafdata.detectors.networks.base import Batch, Network, Wrapper
from leafdata.detectors.papers import layers
from leafdata.detectors.papers.losses import BoxLoss

_NMS_IOU = 0.7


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
        rows = self.configuration.get("stock_rows", range(len(self.inner.model)))
        here = {str(stock): own for own, stock in enumerate(rows)}
        return {
            re.sub(r"(?<=^model\.)\d+", lambda row: str(here.get(row[0])), name): values
            for name, values in yolo_files.checkpoint(file).state_dict().items()
        }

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
    def __init__(self, configuration: NetworkConfig) -> None:
        super().__init__(configuration, DetectionModel)
        # One that was designed to need no NMS predicts with that head.
        self.inner.end2end = getattr(self.inner.model[-1], "one2one_cv2", None) is not None
        name, bins = configuration.get("box_loss"), self.inner.model[-1].reg_max
        self.box_losses = nn.ModuleList(BoxLoss(name, bins) for _ in range(1 + self.inner.end2end) if name)
        self._criterion: object = None

    def loss(self, batch: Batch, epoch: int) -> Tensor:
        criterion = self._criterion = self._criterion or self._new_criterion()
        if isinstance(criterion, E2ELoss):  # its branches' weights follow the epoch
            criterion.updates = epoch - 1
            criterion.update()
        total: Tensor = criterion(self.inner(batch["img"]), batch)[0].sum()  # type: ignore[operator]
        return total

    def _new_criterion(self) -> object:
        """Made at first use, since it stays on the device that the network is then on."""
        self.inner.args = get_cfg(overrides={"epochs": self.configuration.get("epochs", 1)})  # with the losses' gains
        original_v10 = self.configuration["head"][-1][2] == "v10Detect"
        criterion = E2EDetectLoss(self.inner) if original_v10 else self.inner.init_criterion()
        branches = [criterion] if isinstance(criterion, v8DetectionLoss) else [criterion.one2many, criterion.one2one]
        for branch, box_loss in zip(branches, self.box_losses, strict=False):
            branch.bbox_loss = box_loss
        return criterion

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
            max_time_img=math.inf,  # past its time limit it leaves the rest of the batch without boxes
        )
        return kept


class RtDetr(_Ultralytics):
    def __init__(self, configuration: NetworkConfig) -> None:
        super().__init__(configuration, RTDETRDetectionModel)

    def loss(self, batch: Batch, epoch: int) -> Tensor:
        total: Tensor = self.inner.loss(batch)[0]
        return total

    def boxes(self, output: Tensor) -> list[Tensor]:
        return super().boxes(torch.cat([xywh2xyxy(output[..., :4]) * self.side, output[..., 4:]], dim=-1))
