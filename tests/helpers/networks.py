"""Untrained networks, a batch for them, and what a training needs."""

from pathlib import Path

import torch
from torchvision.ops import box_convert

import leafdata
from helpers.datasets import field
from leafdata.core import images
from leafdata.core.recipe import Training
from leafdata.detectors import registry
from leafdata.detectors.base import TrainContext
from leafdata.detectors.networks.base import Batch
from leafdata.detectors.part_files import Plugins


def network(name, classes=2, side=64, plugins=()):
    from leafdata.detectors.networks import factory

    torch.manual_seed(0)
    return factory.build(registry.find(name, Plugins.named(plugins)).configuration(classes, side))


def batch(boxes=2):
    """Two pictures, of which this many have a box."""
    pixels, rows = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0)), torch.zeros(2, 1, 5)
    rows[:boxes] = torch.tensor([9.6, 12.8, 41.6, 51.2, 0])
    return Batch(pixels, rows)


def crowded_batch(counts, side=64, classes=2, seed=0):
    """With these numbers of boxes, from a few pixels to most of the picture."""
    random = torch.Generator().manual_seed(seed)
    rows = torch.zeros(len(counts), max(1, *counts), 5)
    for own, count in zip(rows, counts, strict=True):
        size = 2.5 + 0.8 * side * torch.rand(count, 2, generator=random) ** 2
        low = (side - size) * torch.rand(count, 2, generator=random)
        own[:count] = torch.cat([low, low + size, torch.randint(classes, (count, 1), generator=random)], 1)
    return Batch(torch.rand(len(counts), 3, side, side, generator=random), rows)


def as_ultralytics(given):
    picture, row = given.boxes[..., 2].nonzero(as_tuple=True)
    corners, classes = given.boxes[picture, row].split(4, 1)
    shares = box_convert(corners, "xyxy", "cxcywh") / given.images.shape[-1]
    return {"img": given.images, "batch_idx": picture.float(), "cls": classes, "bboxes": shares}


def train_context(folder, scores=(0.0,) * 9, **settings):
    if not Path("data").exists():
        leafdata.ingest(field(photos=10))
        leafdata.export("data", "yolo")
    Path(folder).mkdir(exist_ok=True)
    training, scores = Training(**{"epochs": 1, "imgsz": 128, "batch": 4} | settings), iter(scores)
    return TrainContext(
        Path("data").resolve(), ["rust", "scab"], Path(folder), training, 0, None, "cpu", 2, 300,
        on_progress=lambda epochs: None, score=lambda predictor: {"map50_95": next(scores)}, load=images.load,
        say=print,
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
