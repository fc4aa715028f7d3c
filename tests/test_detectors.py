import pickle
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from making import field, texture
from test_papers import batch, network

import leafdata
from leafdata import LeafdataError
from leafdata.core.recipe import Training
from leafdata.detectors import registry
from leafdata.detectors.base import TrainContext
from leafdata.detectors.networks import export, factory
from leafdata.detectors.networks.grad_cam import heat_map
from leafdata.detectors.networks.inference import NetworkPredictor
from leafdata.detectors.training import precision
from leafdata.detectors.training.dataloader import TrainLoader
from leafdata.detectors.training.optimiser import Optimiser
from leafdata.detectors.yolo_spec import FAMILY_OF

PICTURE = np.asarray(texture(1, (128, 96)))


def test_every_stock_name_has_a_configuration():
    assert all(registry.find(name).configuration(2, 64)["head"] for name in FAMILY_OF)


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


def weights(folder):
    return torch.load(f"{folder}/weights.pt", weights_only=True)["state"]


@pytest.mark.parametrize("name", ["yolov8n", "yolov10n", "rtdetr-l"])
def test_boxes_are_those_of_ultralytics_own_predictor(name):
    from ultralytics.models.rtdetr import RTDETRPredictor
    from ultralytics.models.yolo.detect import DetectionPredictor

    detector, pixels = registry.find(name), np.asarray(texture(1, (128, 128))) if name == "rtdetr-l" else PICTURE
    detector.train(train_context("model"))
    (ours,) = detector.load(Path("model"), "cpu", 300)([pixels])

    inner = factory.load(Path("model")).inner
    options = {"imgsz": 128, "conf": 0.001, "rect": False, "save": False, "nms": False if inner.end2end else None}
    predictor = (RTDETRPredictor if name.startswith("rtdetr") else DetectionPredictor)(overrides=options)
    theirs = predictor(pixels[..., ::-1].copy(), inner)[0].boxes.data.numpy()
    theirs[:, :4] = theirs[:, :4].clip(0, pixels.shape[1::-1] * 2)
    assert len(theirs)
    for box in theirs[:5]:
        assert np.abs(ours - box).max(axis=1).min() < 0.05


def calibrated(name):
    """An untrained network whose boxes depend on the picture, as a trained one's do."""
    made = network(name)
    for layer in made.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    pictures = [np.asarray(texture(seed, (128, 96))) for seed in range(12)]  # with fewer, rounding errors are amplified
    loss = made.loss(batch() | {"img": NetworkPredictor(made, "cpu", 300).squared(pictures)[0]}, 0)
    loss.backward()
    assert all(each.grad.isfinite().all() for each in made.parameters() if each.grad is not None)
    factory.save(made, Path())
    return registry.find(name).load(Path(), "cpu", 300)


@pytest.mark.parametrize(
    "name", ["cm-yolo", "cfnet-yolo", "bed-yolo", "yolo-sew", "faster-rcnn-mobile", "retinanet", "ssd", "detr"]
)
def test_each_family_reloads_explains_itself_and_exports(name):
    predictor = calibrated(name)
    expected = predictor([PICTURE])
    heat = heat_map(predictor, PICTURE, 0.5)
    assert (heat.shape, heat.min() >= 0, heat.max() <= 1) == ((96, 128), True, True)
    predictor.engine = export.onnx_engine(export.to_onnx(predictor, PICTURE[:, ::-1].copy(), ["rust", "scab"]))
    exported = predictor([PICTURE])
    assert export.largest_gaps(expected, exported)[0] > 0
    exported[0][:, 0] += 1
    with pytest.raises(LeafdataError, match="differ from PyTorch's"):
        export.largest_gaps(expected, exported)


@pytest.mark.parametrize("name", ["yolo-sew", "ssdlite"])
def test_a_seed_gives_the_same_weights_twice_even_if_interrupted(name):
    def interrupt(epochs):
        if epochs > 1.2:
            raise KeyboardInterrupt

    settings, detector = (
        {"epochs": 3, "imgsz": 64, "close_mosaic": 1, "batch": 3, "nbs": 12, "warmup_epochs": 1},
        registry.find(name),
    )
    detector.train(train_context("whole", **settings))
    with pytest.raises(KeyboardInterrupt):
        detector.train(replace(train_context("broken", **settings), on_progress=interrupt))
    assert detector.train(train_context("broken", **settings))["resumed_after_epoch"] == 1
    torch.testing.assert_close(weights("whole"), weights("broken"), rtol=0, atol=0)
    detector.train(replace(train_context("other", **settings), seed=1))
    assert not torch.equal(*(next(iter(weights(folder).values())) for folder in ("whole", "other")))


def test_loading_in_other_processes_gives_the_same_batches():
    """As it is done for a GPU. On Windows and macOS the samples reach those processes pickled."""
    alone, helped = (TrainLoader(train_context("model", epochs=2, imgsz=64, close_mosaic=1)) for _ in range(2))
    helped._workers, helped._samples = 2, pickle.loads(pickle.dumps(helped._samples))
    torch.testing.assert_close(list(alone.batches(0)), list(helped.batches(0)), rtol=0, atol=0)


def test_val_alone_picks_the_epoch_and_ends_the_training():
    detector, settings = registry.find("yolov8n"), {"epochs": 9, "imgsz": 64}
    facts = detector.train(train_context("patient", [0.1, 0.5, 0.2, 0.4, 0.9], patience=2, **settings))
    assert (facts["epochs"], facts["best_epoch"]) == (4, 2)
    detector.train(train_context("hasty", [0.1, 0.5, 0.2], patience=1, **settings))
    torch.testing.assert_close(weights("patient"), weights("hasty"), rtol=0, atol=0)


@pytest.mark.parametrize("optimizer", ["SGD", "AdamW"])
def test_steps_are_those_of_ultralytics_own_trainer(optimizer, monkeypatch):
    """Both learn from the same batches in float32, and must end with the same averaged weights."""
    from ultralytics.models.yolo.detect import DetectionTrainer

    settings = {
        "epochs": 3,
        "imgsz": 64,
        "nbs": 8,
        "warmup_epochs": 1,
        "optimizer": optimizer,
        "lr0": 1e-4,
        "warmup_bias_lr": 1e-3,
    }
    given = train_context("ours", cos_lr=True, **settings)
    monkeypatch.setattr(precision, "has_bfloat16", lambda device: False)
    registry.find("yolov8n").train(given)
    batches = TrainLoader(given).batches(0)

    class Theirs(DetectionTrainer):
        def get_dataset(self):
            return {"names": dict(enumerate(given.classes)), "nc": 2, "channels": 3} | dict.fromkeys(
                ["train", "val"], "data/train/images"
            )

        def get_model(self, **_):
            return network("yolov8n").on("cpu").inner

        def preprocess_batch(self, _):
            return next(batches)

        validate, save_model, final_eval, run_callbacks = lambda _: ({}, 0.0), *[lambda *_: None] * 3

    fixed = {
        "model": "yolov8n.yaml",
        "data": "data/data.yaml",
        "save_dir": "theirs",
        "amp": False,
        "plots": False,
        "device": "cpu",
    }
    trainer = Theirs(overrides=given.settings.model_dump() | fixed)
    trainer.train()
    ours, theirs, start = weights("ours"), trainer.ema.ema.state_dict(), network("yolov8n").inner.state_dict()
    names = [name for name, _ in trainer.model.named_parameters()]
    moved, apart = (
        torch.cat([(theirs[name] - other[name]).flatten() for name in names]).norm() for other in (start, ours)
    )
    assert apart < 0.02 * moved


def test_the_scans_own_parameters_are_spared_weight_decay():
    made = network("cm-yolo")
    decayed = {
        id(each)
        for group in Optimiser(made, Training(), 1).inner.param_groups
        if group["weight_decay"]
        for each in group["params"]
    }
    names = {name for name, each in made.inner.model[2].named_parameters() if id(each) not in decayed}
    assert names == {"log_rates", "skip", "step_bias", "local.bias", "norm.weight", "norm.bias"}


def test_a_strided_convolution_of_one_pixel_has_sound_gradients():
    made = network("ssdlite").on("cpu")
    precision.use_best_precision(made, "cpu")
    layer = made.inner.backbone.extra[-1][1][0]
    with torch.autocast("cpu", torch.bfloat16, enabled=precision.has_bfloat16("cpu")):
        layer(torch.ones(16, layer.in_channels, 1, 1)).sum().backward()
    assert (layer.weight.grad == torch.tensor([[0, 0, 0], [0, 16, 0], [0, 0, 0]])).all()


def stock_checkpoint(name, file):
    """As Ultralytics publishes them, with weights that tell which layer they belong to."""
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel(f"{name}.yaml", verbose=False)
    for number, layer in enumerate(model.model):
        for each in layer.parameters():
            each.data.fill_(number / 1024)
    torch.save({"model": model.half(), "train_args": {}}, file)
    return Path(file)


def test_stock_weights_find_their_layers_in_a_modified_model(monkeypatch):
    monkeypatch.setenv("LEAFDATA_WEIGHTS", ".")
    stock_checkpoint("yolov8n", "yolov8n.pt")
    file, made = registry.find("cm-yolo").pretrained_weights(), network("cm-yolo", classes=5)
    own = made.inner.state_dict()
    assert sum(name in own and own[name].shape == values.shape for name, values in made.weights_in(file).items()) == 319
    assert factory.start_from(made, file) == pytest.approx(0.80, abs=0.01)
    firsts = {
        number: next(made.inner.model[number].parameters()).flatten()[0].item() * 1024 for number in (1, 3, 9, 11, 23)
    }
    assert firsts == {1: 1, 3: 2, 9: 8, 11: 9, 23: 21}


def test_torchvisions_published_weights_are_translated():
    """RetinaNet's file has the layer names of an older version."""
    from torchvision.models.detection import retinanet_resnet50_fpn

    state = retinanet_resnet50_fpn(weights_backbone=None).state_dict()
    older = {
        re.sub(r"(?<=_head\.conv\.)(\d)\.0", lambda found: str(2 * int(found[1])), name): values
        for name, values in state.items()
    }
    torch.save(older, "retinanet.pth")
    made = network("retinanet")
    assert 0.99 < factory.start_from(made, Path("retinanet.pth")) < 1
    assert (made.train().inner.head.training, made.inner.backbone.body.bn1.training) == (True, False)


def test_pretrained_detr_is_the_published_model():
    from transformers import DetrForObjectDetection

    try:
        file = registry.find("detr").pretrained_weights()
    except LeafdataError as error:
        pytest.skip(str(error))
    made, pixels = network("detr", classes=91), batch()["img"]
    assert factory.start_from(made, file) > 0.998
    theirs = DetrForObjectDetection.from_pretrained(file.parent).eval()((pixels - made.mean) / made.spread)
    factory.save(made, Path())
    for each in (made.eval(), factory.load(Path()).eval()):
        torch.testing.assert_close(
            each(pixels)[..., 4], theirs.logits.softmax(-1)[..., :-1].amax(-1), atol=1e-4, rtol=1e-3
        )
