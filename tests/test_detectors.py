from pathlib import Path

import numpy as np
import pytest
from making import field, texture

import leafdata
from leafdata import LeafdataError
from leafdata.core.recipe import Training
from leafdata.detectors import registry
from leafdata.detectors.base import Lesson


def test_yolov8n_has_its_published_size():
    (model,) = leafdata.models(["yolov8n"], classes=5)
    assert (model.parameters, round(model.gflops, 1)) == (3_006_623, 8.1)


def test_every_registered_name_has_a_configuration():
    from leafdata.detectors.ultralytics_network import configuration

    assert all(configuration(name)["head"] for name in registry.names())


def lesson(folder, **settings):
    if not Path("data").exists():
        leafdata.ingest(field(photos=10))
        leafdata.export("data", "yolo")
    Path(folder).mkdir()
    training = Training(epochs=1, imgsz=128, batch=4, **settings)
    return Lesson(Path("data").resolve(), Path(folder).resolve(), training, 0, "cpu", 1, lambda epochs: None)


@pytest.mark.parametrize("name", ["yolov8n", "yolov10n", "rtdetr-l"])
def test_boxes_are_those_of_ultralytics_own_predictor(name):
    import torch
    from ultralytics.models.rtdetr import RTDETRPredictor
    from ultralytics.models.yolo.detect import DetectionPredictor

    from leafdata.detectors import ultralytics_network

    detector = registry.find(name)
    detector.train(lesson("model"))
    pixels = np.asarray(texture(1, (128, 96)))
    (ours,) = detector.load(Path("model"), "cpu", 300)([pixels])

    stored = torch.load("model/weights.pt", weights_only=True)
    network = ultralytics_network.build(stored["configuration"], 2)
    network.load_state_dict(stored["state"])
    options = {"imgsz": 128, "conf": 0.001, "rect": False, "save": False, "nms": False if network.end2end else None}
    predictor = (RTDETRPredictor if name.startswith("rtdetr") else DetectionPredictor)(overrides=options)
    theirs = predictor(pixels[..., ::-1].copy(), network)[0].boxes.data.numpy()
    theirs[:, :4] = theirs[:, :4].clip(0, [128, 96, 128, 96])
    assert len(theirs)
    for box in theirs[:5]:
        assert np.abs(ours - box).max(axis=1).min() < 0.05


def test_a_seed_gives_the_same_weights_twice():
    import torch

    for folder in ("first", "second"):
        registry.find("yolov8n").train(lesson(folder))
    first, second = (torch.load(f"{folder}/weights.pt")["state"] for folder in ("first", "second"))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_running_out_of_memory_never_shrinks_the_batch(monkeypatch):
    from ultralytics.models.yolo.detect import DetectionTrainer

    def exhausted(*_):
        raise RuntimeError("CUDA out of memory")

    monkeypatch.setattr(DetectionTrainer, "preprocess_batch", exhausted)
    with pytest.raises(LeafdataError, match="A batch of 4 does not fit"):
        registry.find("yolov8n").train(lesson("model"))
