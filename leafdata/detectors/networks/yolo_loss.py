"""Ultralytics' detection loss, in shapes that depend on no value. So it never waits for a card, and can be replayed."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.utils import DEFAULT_CFG
from ultralytics.utils.loss import DFLoss
from ultralytics.utils.metrics import bbox_iou
from ultralytics.utils.tal import TaskAlignedAssigner, bbox2dist, dist2bbox, make_anchors

from leafdata.detectors.papers.losses import BoxLoss

_PAIRS_AT_ONCE = 2**24  # of a true box and an anchor, which take some 60 bytes each


class _DenseAssigner(TaskAlignedAssigner):  # type: ignore[misc]
    """It measures every pair, where Ultralytics' first finds out which are needed."""

    def select_candidates_in_gts(self, anchors: Tensor, boxes: Tensor, is_box: Tensor) -> Tensor:
        low, high = boxes[:, :, None].chunk(2, -1)
        middle, reach = (low + high) / 2, (high - low).clamp(min=self.stride_val) / 2
        (left, top), (right, bottom), (x, y) = (each.unbind(-1) for each in (middle - reach, middle + reach, anchors))
        return (x > left) & (x < right) & (y > top) & (y < bottom)

    def get_box_metrics(
        self, scores: Tensor, predicted: Tensor, classes: Tensor, boxes: Tensor, inside: Tensor
    ) -> tuple[Tensor, Tensor]:
        overlaps = torch.where(inside, self.iou_calculation(boxes[:, :, None], predicted[:, None]), 0)
        of_class = scores.transpose(1, 2).gather(1, classes.long().expand_as(overlaps))
        return of_class.pow_(self.alpha).mul_(overlaps.pow(self.beta)), overlaps


class DetectionLoss(nn.Module):
    """Of one branch of a head. A true box is given its `best` anchors, and keeps `kept` of them."""

    def __init__(self, head: Any, box_loss: str | None, best: int, kept: int | None = None) -> None:
        super().__init__()
        self._strides, self._bins, self._best = head.stride.tolist(), head.reg_max, best
        settings = {"topk": best, "topk2": kept, "num_classes": head.nc, "alpha": 0.5, "beta": 6.0}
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
            targets, scores, is_object = self._assigned(logits.sigmoid(), predicted, anchors * strides, boxes)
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

    def _assigned(self, scores: Tensor, predicted: Tensor, anchors: Tensor, boxes: Tensor) -> list[Tensor]:
        """For each anchor its true box, its target for each class, and whether it has an object."""
        assigner = self._dense if boxes.is_cuda else self._sparse
        pictures = max(1, _PAIRS_AT_ONCE // (boxes.shape[1] * len(anchors)))
        pieces = [
            assigner(own_scores, own_boxes, anchors, true[..., 4:], true[..., :4].contiguous(), true[..., 2:3] > 0)[1:4]
            for own_scores, own_boxes, true in zip(
                scores.split(pictures), predicted.split(pictures), boxes.split(pictures), strict=True
            )
        ]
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
