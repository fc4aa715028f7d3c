"""DETR with a ResNet-50, through transformers."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert
from transformers import DetrConfig, DetrForObjectDetection

from leafdata.detectors.base import NetworkConfig
from leafdata.detectors.networks.base import Batch, Network, Wrapper, per_picture


def build(configuration: NetworkConfig) -> Network:
    return Detr(configuration)


def _thaw(module: nn.Module) -> None:
    """Its backbone's normalisations come frozen, which from scratch leaves it with none."""
    for name, child in module.named_children():
        if type(child).__name__ == "DetrFrozenBatchNorm2d":
            setattr(module, name, nn.BatchNorm2d(len(child.get_buffer("weight"))))
        else:
            _thaw(child)


def _initialise_as_published(model: Any) -> None:
    """transformers starts all weights near zero, as for fine-tuning. The queries are then too alike to specialise."""
    nn.init.normal_(model.query_position_embeddings.weight)
    for weights in (*model.encoder.parameters(), *model.decoder.parameters()):
        if weights.ndim > 1:
            nn.init.xavier_uniform_(weights)
    for block in model.backbone.modules():
        if hasattr(block, "zero_init_last"):
            block.zero_init_last()


class Detr(Network):
    def __init__(self, configuration: NetworkConfig) -> None:
        super().__init__(configuration)
        self.inner = DetrForObjectDetection(DetrConfig(num_labels=configuration["nc"]))
        _thaw(self.inner)
        _initialise_as_published(self.inner.model)
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), persistent=False)
        self.register_buffer("spread", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1), persistent=False)

    def _run(self, images: Tensor, **more: object) -> Any:
        """From scratch the queries are also the decoder's input. With zeros there, they stay alike for many epochs."""
        published = self.configuration.get("as_published", False)
        # With the auxiliary loss, transformers also normalises between layers, which spoils the published weights.
        self.inner.config.auxiliary_loss = not published
        queries = self.inner.model.query_position_embeddings.weight.expand(len(images), -1, -1)
        start = None if published else queries
        pixels = (images - self.get_buffer("mean")) / self.get_buffer("spread")
        return self.inner(pixels, decoder_inputs_embeds=start, **more)

    def loss(self, batch: Batch) -> Tensor:
        labels = [
            {"class_labels": classes, "boxes": box_convert(boxes, "xyxy", "cxcywh") / self.side}
            for classes, boxes in per_picture(batch)
        ]
        total: Tensor = self._run(batch.images, labels=labels).loss
        return total

    def forward(self, images: Tensor) -> Tensor:
        """(pictures, queries, 6): each query with its likeliest class."""
        output = self._run(images)
        scores, classes = output.logits.softmax(-1)[..., :-1].max(-1, keepdim=True)
        return torch.cat([box_convert(output.pred_boxes, "cxcywh", "xyxy") * self.side, scores, classes.float()], -1)

    def wrap_heavy_parts(self, wrapper: Wrapper) -> None:
        self.inner.model.forward = wrapper(self.inner.model.forward)

    def weights_in(self, file: Path) -> dict[str, Tensor]:
        weights: dict[str, Tensor] = DetrForObjectDetection.from_pretrained(file.parent).state_dict()
        return weights

    def feature_layers(self) -> list[nn.Module]:
        return [self.inner.model.input_projection]

    def continue_as_published(self) -> None:
        self.configuration = self.configuration | {"as_published": True}
        self.freeze_norms(self.inner.model.backbone)

    def allow_boxes(self, most: int) -> None:
        """It has 100 queries, whatever is allowed."""
