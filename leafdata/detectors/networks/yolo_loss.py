"""Ultralytics' detection loss, in shapes that depend on no value. So it never waits for a card, and can be replayed."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.utils import DEFAULT_CFG
from ultralytics.utils.loss import DFLoss
from ultralytics.utils.metrics import bbox_iou
from ultralytics.utils.tal import TaskAlignedAssigner, bbox2dist, dist2bbox, make_anchors

from leafdata.detectors.networks.box_losses import BoxLoss
from leafdata.detectors.parts import Part

_PAIRS_AT_ONCE = 2**24  # of a true box and an anchor, which take some 60 bytes each


class _DenseAssigner(TaskAlignedAssigner):  # type: ignore[misc]
    """It measures every pair, where Ultralytics' first finds out which are needed."""

    def forward(self, scores: Tensor, predicted: Tensor, anchors: Tensor, *truth_and_strides: Tensor) -> Any:
        """Ultralytics' would count the boxes of a crowded batch, to cut it into pieces."""
        classes, boxes, is_box, self.anc_strides = truth_and_strides
        self.bs, self.n_max_boxes = boxes.shape[:2]
        return self._forward(scores, predicted, anchors, classes, boxes, is_box)

    def get_box_metrics(
        self, scores: Tensor, predicted: Tensor, classes: Tensor, boxes: Tensor, inside: Tensor
    ) -> tuple[Tensor, Tensor]:
        overlaps = torch.where(inside, self.iou_calculation(boxes[:, :, None], predicted[:, None]), 0)
        of_class = scores.transpose(1, 2).gather(1, classes.long().expand_as(overlaps))
        return of_class.pow_(self.alpha).mul_(overlaps.pow(self.beta)), overlaps


class DetectionLoss(nn.Module):
    """Of one branch of a head. A true box is given its `best` anchors, and keeps `kept` of them."""

    def __init__(self, head: Any, box_loss: Part | None, best: int, kept: int | None = None) -> None:
        super().__init__()
        self._strides, self._bins, self._best = head.stride.tolist(), head.reg_max, best
        settings = {
            "topk": best,
            "topk2": kept,
            "num_classes": head.nc,
            "alpha": 0.5,
            "beta": 6.0,
            "reg_max": self._bins,
        }
        self._sparse, self._dense = (
            kind(stride=self._strides, **settings) for kind in (TaskAlignedAssigner, _DenseAssigner)
        )
        self.box_loss, self._of_bins = BoxLoss(box_loss) if box_loss else None, DFLoss(self._bins)
        self._grid: tuple[Tensor, Tensor] | None = None

    def forward(self, output: dict[str, Any], boxes: Tensor, side: int) -> Tensor:
        """`output` is the branch's, and `boxes` are a `Batch`'s."""
        anchors, strides = self._grid = self._grid or make_anchors(output["feats"], self._strides)
        logits, bins = output["scores"].transpose(1, 2), output["boxes"].unflatten(1, (4, -1))
        with torch.no_grad():
            predicted = dist2bbox(self._distances(bins).transpose(1, 2), anchors, xywh=False) * strides
            targets, scores, is_object = self._assigned(
                logits.sigmoid(), predicted, boxes, anchors * strides, strides[:, 0]
            )
            # No more anchors than these can have an object. Any of them that has none gets no weight.
            most = min(len(anchors), boxes.shape[1] * self._best)
            chosen = is_object.float().topk(most, sorted=False).indices
            weights, is_object = scores.sum(-1).gather(1, chosen), is_object.gather(1, chosen)
            anchors, strides = anchors[chosen], strides[chosen]
            targets = targets.gather(1, chosen[..., None].expand(-1, -1, 4)) / strides
        bins = bins.gather(3, chosen[:, None, None].expand(*bins.shape[:3], -1))
        distances, wanted = self._distances(bins).transpose(1, 2), bbox2dist(anchors, targets)
        if self._bins > 1:
            of_sides = self._of_bins(bins.permute(0, 3, 1, 2).reshape(-1, self._bins), wanted)[..., 0]
        else:
            of_sides = ((distances - wanted).abs() * strides).mean(-1) / side
        of_boxes = self._of_boxes(dist2bbox(distances, anchors, xywh=False), targets, is_object, anchors)
        total = (weights * (DEFAULT_CFG.box * of_boxes + DEFAULT_CFG.dfl * of_sides)).sum()
        total = total + DEFAULT_CFG.cls * functional.binary_cross_entropy_with_logits(logits, scores, reduction="sum")
        loss: Tensor = total * len(boxes) / scores.sum().clamp(min=1)
        return loss

    def _distances(self, bins: Tensor) -> Tensor:
        """(pictures, 4, anchors): from each anchor to the sides of its box, in strides."""
        if self._bins == 1:
            return bins[:, :, 0]
        return (bins.softmax(2) * torch.arange(self._bins, device=bins.device)[:, None]).sum(2)

    def _assigned(
        self, scores: Tensor, predicted: Tensor, boxes: Tensor, anchors: Tensor, strides: Tensor
    ) -> list[Tensor]:
        """For each anchor its true box, its target for each class, and whether it has an object."""
        assigner = self._dense if boxes.is_cuda else self._sparse
        pictures = max(1, _PAIRS_AT_ONCE // (boxes.shape[1] * len(anchors)))
        pieces = []
        for *own, true in zip(scores.split(pictures), predicted.split(pictures), boxes.split(pictures), strict=True):
            classes, corners, is_box = true[..., 4:], true[..., :4].contiguous(), true[..., 2:3] > 0
            pieces.append(assigner(*own, anchors, classes, corners, is_box, strides)[1:4])
        return [torch.cat(each) for each in zip(*pieces, strict=True)]

    def _of_boxes(self, predicted: Tensor, targets: Tensor, is_object: Tensor, anchors: Tensor) -> Tensor:
        # Where there is no object, both get a sound box, since a weight of zero would not cancel a NaN.
        sound = torch.cat([anchors, anchors + 1], -1)
        predicted, targets = (torch.where(is_object[..., None], each, sound) for each in (predicted, targets))
        losses: Tensor = (
            self.box_loss(predicted, targets, is_object)
            if self.box_loss
            else 1 - bbox_iou(predicted, targets, xywh=False, CIoU=True)[..., 0]
        )
        return losses
