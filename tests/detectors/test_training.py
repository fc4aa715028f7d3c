from dataclasses import replace

import pytest
import torch
from helpers.networks import as_ultralytics, network, train_context

from leafdata.core.recipe import Training
from leafdata.detectors import registry
from leafdata.detectors.training import optimiser, precision
from leafdata.detectors.training.dataloader import TrainLoader
from leafdata.detectors.training.optimiser import Optimiser

pytestmark = pytest.mark.slow


def weights(folder):
    return torch.load(f"{folder}/weights.pt", weights_only=True)["state"]


@pytest.mark.parametrize("name", ["yolo-sew", "ssdlite"])
def test_a_seed_gives_the_same_weights_twice_even_if_interrupted(name, monkeypatch):
    monkeypatch.setattr(optimiser, "_LEAST_STEPS", 1)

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


def test_batches_do_not_depend_on_the_threads_or_on_where_a_job_resumes():
    context = train_context("model", epochs=3, imgsz=64, close_mosaic=1, mixup=0.5)
    alone, helped = (TrainLoader(replace(context, threads=threads)) for threads in (1, 3))
    whole = list(alone.batches(0))
    assert [len(each.images) for each in whole] == alone.sizes * 3
    torch.testing.assert_close(whole[len(alone.sizes) :], list(helped.batches(1)), rtol=0, atol=0)


def test_val_alone_picks_the_epoch_and_ends_the_training():
    detector, settings = registry.find("yolov8n"), {"epochs": 9, "imgsz": 64}
    facts = detector.train(train_context("patient", [0.1, 0.5, 0.2, 0.4, 0.9], patience=2, **settings))
    assert (facts["epochs"], facts["best_epoch"]) == (4, 2)
    detector.train(train_context("hasty", [0.1, 0.5, 0.2], patience=1, **settings))
    torch.testing.assert_close(weights("patient"), weights("hasty"), rtol=0, atol=0)


@pytest.mark.parametrize(("optimizer", "as_if_long"), [("SGD", True), ("AdamW", False)])
def test_steps_are_those_of_ultralytics_own_trainer(optimizer, as_if_long, monkeypatch):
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
    if as_if_long:  # only then are batches added up
        monkeypatch.setattr(optimiser, "_LEAST_STEPS", 1)
    registry.find("yolov8n").train(given)
    batches = TrainLoader(given).batches(0)

    class Theirs(DetectionTrainer):
        def get_dataset(self):
            return {"names": dict(enumerate(given.classes)), "nc": 2, "channels": 3} | dict.fromkeys(
                ["train", "val"], "data/train/images"
            )

        def get_model(self, **_):
            return network("yolov8n").on("cpu").inner

        def _build_train_pipeline(self):
            super()._build_train_pipeline()
            self.accumulate = 2 if as_if_long else self.accumulate

        def preprocess_batch(self, _):
            return as_ultralytics(next(batches))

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
    # AdamW takes a full step on a gradient that is only rounding error, so its runs drift further apart.
    assert apart < {"SGD": 0.02, "AdamW": 0.05}[optimizer] * moved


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


@pytest.mark.skipif(not precision.has_bfloat16("cpu"), reason="this processor has no bfloat16")
def test_a_strided_convolution_of_one_pixel_has_sound_gradients():
    made = network("ssdlite").on("cpu")
    precision.use_best_precision(made, "cpu")
    layer = made.inner.backbone.extra[-1][1][0]
    with torch.autocast("cpu", torch.bfloat16):
        layer(torch.ones(16, layer.in_channels, 1, 1)).sum().backward()
    assert (layer.weight.grad == torch.tensor([[0, 0, 0], [0, 16, 0], [0, 0, 0]])).all()
