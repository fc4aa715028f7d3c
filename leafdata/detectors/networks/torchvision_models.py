"""torchvision's Faster R-CNN, RetinaNet and SSD."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models import detection

from leafdata.detectors.base import LOWEST_SCORE, NetworkConfig
from leafdata.detectors.networks.base import Batch, Network, Wrapper, per_picture
from leafdata.detectors.torch_compat import scale_proposals

_SSD_OWN_SIDE = 300
_FULL_SIDE = 640


def build(configuration: NetworkConfig) -> Network:
    return Torchvision(configuration)


class Torchvision(Network):
    """Class 0 is the background in these models, so ours count from 1."""

    def __init__(self, configuration: NetworkConfig) -> None:
        super().__init__(configuration)
        builder = getattr(detection, configuration["builder"])
        self.inner = builder(weights=None, weights_backbone=None, num_classes=configuration["nc"] + 1)
        # Every model of a study sees the same pixels, so none resizes them again.
        transform = self.inner.transform
        transform.min_size, transform.max_size, transform.fixed_size = (self.side,), self.side, None
        self._judge.score_thresh = LOWEST_SCORE
        self.allow_boxes(300)
        if configuration["builder"] == "ssd300_vgg16":
            self._free_ssd_of_its_size()
        if hasattr(self.inner, "rpn"):
            self._fit_regions_to_size()

    @property
    def _judge(self) -> Any:
        """The part that turns scores into boxes."""
        return getattr(self.inner, "roi_heads", self.inner)

    def _free_ssd_of_its_size(self) -> None:
        self.inner.anchor_generator.steps = None
        if self.side < _SSD_OWN_SIDE:  # its last, unpadded layers would leave nothing
            for block in self.inner.backbone.extra[-2:]:
                block[2].padding = (1, 1)

    def _fit_regions_to_size(self) -> None:
        """A small picture has no room for the hundreds of regions that Faster R-CNN takes from a large one."""
        share = min(1.0, max((self.side / _FULL_SIDE) ** 2, 1 / 8))
        self.inner.roi_heads.fg_bg_sampler.batch_size_per_image = round(512 * share)
        scale_proposals(self.inner.rpn, share)

    def loss(self, batch: Batch) -> Tensor:
        targets = [{"labels": classes + 1, "boxes": boxes} for classes, boxes in per_picture(batch)]
        return torch.stack(list(self.inner(list(batch.images), targets).values())).sum()

    def forward(self, images: Tensor) -> Tensor:
        """(pictures, boxes, 6), filled up with rows of zeros."""
        padded = []
        for found in self.inner(list(images.unbind())):
            rows = torch.cat([found["boxes"], found["scores"][:, None], found["labels"][:, None] - 1.0], dim=1)
            rows = rows * (rows[:, 5:] >= 0)  # RetinaNet can name the background
            padded.append(torch.cat([rows, rows.new_zeros(self._most_boxes, 6)])[: self._most_boxes])
        return torch.stack(padded)

    def wrap_heavy_parts(self, wrapper: Wrapper) -> None:
        heads = ["rpn.head", "roi_heads.box_head"] if hasattr(self.inner, "rpn") else ["head"]
        for part in map(self.inner.get_submodule, ["backbone", *heads]):
            part.forward = wrapper(part.forward)

    def weights_in(self, file: Path) -> dict[str, Tensor]:
        """The published files use names of older versions, which only loading them into a model translates."""
        builder = getattr(detection, self.configuration["builder"])
        published, stored = builder(weights=None, weights_backbone=None), torch.load(file, weights_only=True)
        missing = published.load_state_dict(stored, strict=False).missing_keys
        return {name: values for name, values in published.state_dict().items() if name not in missing}

    def backbone(self) -> nn.Module:
        return self.inner.get_submodule("backbone.body" if hasattr(self.inner.backbone, "body") else "backbone")  # type: ignore[no-any-return]

    def feature_layers(self) -> list[nn.Module]:
        return [self.inner.backbone]

    def continue_as_published(self) -> None:
        if self.configuration["builder"].endswith("_fpn"):
            self.freeze_norms(self.inner.backbone)

    def allow_boxes(self, most: int) -> None:
        self._most_boxes = self._judge.detections_per_img = most
