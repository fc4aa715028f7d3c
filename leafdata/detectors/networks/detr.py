"""DETR, RT-DETRv2, D-FINE and RF-DETR, through transformers."""

import math
from abc import abstractmethod
from pathlib import Path
from types import MethodType
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_convert

from leafdata.detectors.base import NetworkConfig
from leafdata.detectors.networks.base import Batch, Network, Wrapper, per_picture

_QUERIES = 300
_SMALL_RT_DETR = {"decoder_layers": 3, "hidden_expansion": 0.5, "freeze_backbone_batch_norms": False}
_RESNET_18 = {"layer_type": "basic", "depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512]}
_HGNET_B0 = {
    "stem_channels": [3, 16, 16], "embedding_size": 32, "hidden_sizes": [64, 256, 512, 1024],
    "stage_in_channels": [16, 64, 256, 512], "stage_mid_channels": [16, 32, 64, 128],
    "stage_out_channels": [64, 256, 512, 1024], "stage_num_blocks": [1, 1, 2, 1], "stage_numb_of_layers": [3, 3, 3, 3],
    "use_learnable_affine_block": True,
}  # fmt: skip


def build(configuration: NetworkConfig) -> Network:
    kinds = {"detr": Detr, "rtdetrv2-s": RtDetrV2, "d-fine-s": DFine, "rf-detr-n": RfDetr}
    return kinds[configuration.get("model", "detr")](configuration)  # type: ignore[abstract]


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


class _Transformers(Network):
    """The one adapter. Each model says how it is configured, and which of its parts may run in low precision."""

    _heavy_parts: tuple[str, ...]
    _normalises = True

    def __init__(self, configuration: NetworkConfig) -> None:
        super().__init__(configuration)
        self.inner = transformers.AutoModelForObjectDetection.from_config(self._settings(configuration["nc"]))
        mean, spread = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]) if self._normalises else ([0.0] * 3, [1.0] * 3)
        self.mean, self.spread = (
            nn.Buffer(torch.tensor(each).view(3, 1, 1), persistent=False) for each in (mean, spread)
        )
        self._most_boxes = _QUERIES

    @abstractmethod
    def _settings(self, classes: int) -> Any: ...

    def _queries(self, *strides: int) -> int:
        """They are chosen among the cells of the maps, of which a small picture has too few."""
        return min(_QUERIES, sum((self.side // stride) ** 2 for stride in strides))

    def _run(self, images: Tensor, **more: object) -> Any:
        return self.inner((images - self.mean) / self.spread, **more)

    def loss(self, batch: Batch) -> Tensor:
        labels = [
            {"class_labels": classes, "boxes": box_convert(boxes, "xyxy", "cxcywh") / self.side}
            for classes, boxes in per_picture(batch)
        ]
        total: Tensor = self._run(batch.images, labels=labels).loss
        return total

    def forward(self, images: Tensor) -> Tensor:
        """(pictures, boxes, 6): the likeliest pairs of a query and a class."""
        output, classes = self._run(images), self.configuration["nc"]
        most = min(self._most_boxes, self.inner.config.num_queries * classes)
        scores, pairs = (each[..., None] for each in output.logits.sigmoid().flatten(1).topk(most))
        boxes = output.pred_boxes.gather(1, (pairs // classes).expand(-1, -1, 4))
        return torch.cat([box_convert(boxes, "cxcywh", "xyxy") * self.side, scores, (pairs % classes).float()], -1)

    def wrap_heavy_parts(self, wrapper: Wrapper) -> None:
        for part in map(self.inner.get_submodule, self._heavy_parts):
            part.forward = wrapper(part.forward)

    def weights_in(self, file: Path) -> dict[str, Tensor]:
        weights: dict[str, Tensor] = type(self.inner).from_pretrained(file.parent).state_dict()
        return weights

    def backbone(self) -> nn.Module:
        part: nn.Module = self.inner.model.backbone
        return part

    def allow_boxes(self, most: int) -> None:
        self._most_boxes = most


class Detr(_Transformers):
    _heavy_parts = ("model",)

    def __init__(self, configuration: NetworkConfig) -> None:
        super().__init__(configuration)
        _thaw(self.inner)
        _initialise_as_published(self.inner.model)

    def _settings(self, classes: int) -> Any:
        return transformers.DetrConfig(num_labels=classes)

    def _run(self, images: Tensor, **more: object) -> Any:
        """From scratch the queries are also the decoder's input. With zeros there, they stay alike for many epochs."""
        published = self.configuration.get("as_published", False)
        # With the auxiliary loss, transformers also normalises between layers, which spoils the published weights.
        self.inner.config.auxiliary_loss = not published
        queries = self.inner.model.query_position_embeddings.weight.expand(len(images), -1, -1)
        return super()._run(images, decoder_inputs_embeds=None if published else queries, **more)

    def forward(self, images: Tensor) -> Tensor:
        """(pictures, 100, 6): each query with its likeliest class."""
        output = self._run(images)
        scores, classes = output.logits.softmax(-1)[..., :-1].max(-1, keepdim=True)
        return torch.cat([box_convert(output.pred_boxes, "cxcywh", "xyxy") * self.side, scores, classes.float()], -1)

    def feature_layers(self) -> list[nn.Module]:
        return [self.inner.model.input_projection]

    def continue_as_published(self) -> None:
        self.configuration = self.configuration | {"as_published": True}
        self.freeze_norms(self.inner.model.backbone)


class RtDetrV2(_Transformers):
    _heavy_parts, _normalises = ("model.backbone", "model.encoder"), False

    def _settings(self, classes: int) -> Any:
        return transformers.RTDetrV2Config(
            backbone_config=transformers.RTDetrResNetConfig(**_RESNET_18, out_indices=[2, 3, 4]),
            encoder_in_channels=[128, 256, 512],
            num_labels=classes,
            num_queries=self._queries(8, 16, 32),
            **_SMALL_RT_DETR,
        )

    def feature_layers(self) -> list[nn.Module]:
        return list(self.inner.model.decoder_input_proj)


class DFine(RtDetrV2):
    def _settings(self, classes: int) -> Any:
        return transformers.DFineConfig(
            backbone_config=transformers.HGNetV2Config(**_HGNET_B0, out_indices=[2, 3, 4]),
            encoder_in_channels=[256, 512, 1024],
            depth_mult=0.34,
            decoder_n_points=[3, 6, 3],
            num_labels=classes,
            num_queries=self._queries(8, 16, 32),
            **_SMALL_RT_DETR,
        )


class RfDetr(_Transformers):
    _heavy_parts = ("model.backbone",)
    _POSITIONS = "model.backbone.backbone.embeddings.position_embeddings"

    def __init__(self, configuration: NetworkConfig) -> None:
        super().__init__(configuration)
        # They are made for this size. In a trace it would resize them even so, in a way that ONNX lacks.
        embeddings = self.inner.model.backbone.backbone.embeddings
        embeddings.interpolate_pos_encoding = MethodType(lambda own, *_: own.position_embeddings, embeddings)

    def _settings(self, classes: int) -> Any:
        sizes = {"hidden_size": 384, "num_attention_heads": 6, "patch_size": 16, "num_windows": 2}
        return transformers.RfDetrConfig(
            backbone_config=transformers.RfDetrDinov2Config(**sizes, image_size=self.side, out_indices=[3, 6, 9, 12]),
            decoder_layers=2,
            decoder_n_points=2,
            dropout=0.0,
            num_labels=classes,
            num_queries=self._queries(16),
        )

    def weights_in(self, file: Path) -> dict[str, Tensor]:
        weights = super().weights_in(file)
        whole, cells = weights[self._POSITIONS][:, :1], weights[self._POSITIONS][:, 1:].transpose(1, 2)
        grid = cells.reshape(1, len(cells[0]), math.isqrt(cells.shape[2]), -1)
        resized = functional.interpolate(grid, self.side // 16, mode="bicubic", antialias=True)
        return weights | {self._POSITIONS: torch.cat([whole, resized.flatten(2).transpose(1, 2)], 1)}

    def backbone(self) -> nn.Module:
        part: nn.Module = self.inner.model.backbone.backbone
        return part

    def feature_layers(self) -> list[nn.Module]:
        return [self.inner.model.backbone.projector]
