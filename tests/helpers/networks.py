"""Untrained networks, a batch for them, and what a training needs."""

from pathlib import Path

import torch

import leafdata
from helpers.datasets import field
from leafdata.core.recipe import Training
from leafdata.detectors import registry
from leafdata.detectors.base import TrainContext


def network(name, classes=2, side=64):
    from leafdata.detectors.networks import factory

    torch.manual_seed(0)
    return factory.build(registry.find(name).configuration(classes, side))


def batch(boxes=2):
    places = torch.tensor([[0.4, 0.5, 0.5, 0.6]]).repeat(boxes, 1)
    pixels = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    return {"img": pixels, "batch_idx": torch.arange(boxes).float(), "cls": torch.zeros(boxes, 1), "bboxes": places}


def train_context(folder, scores=(0.0,) * 9, **settings):
    if not Path("data").exists():
        leafdata.ingest(field(photos=10))
        leafdata.export("data", "yolo")
    Path(folder).mkdir(exist_ok=True)
    training, scores = Training(**{"epochs": 1, "imgsz": 128, "batch": 4} | settings), iter(scores)
    return TrainContext(
        Path("data").resolve(), ["rust", "scab"], Path(folder), training, 0, None, "cpu", 2, 300,
        on_progress=lambda epochs: None, score=lambda predictor: {"map50_95": next(scores)},
    )  # fmt: skip


def stock_checkpoint(name, file):
    """As Ultralytics publishes them, with weights that tell which layer they belong to."""
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel(f"{name}.yaml", verbose=False)
    for number, layer in enumerate(model.model):
        for each in layer.parameters():
            each.data.fill_(number / 1024)
    torch.save({"model": model.half(), "train_args": {}}, file)
    return Path(file)
