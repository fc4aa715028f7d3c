"""What only a real card can show."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers.datasets import texture
from helpers.networks import crowded_batch, network, train_context

from leafdata.detectors import registry
from leafdata.detectors.networks.grad_cam import heat_map
from leafdata.detectors.training import precision, step
from leafdata.detectors.training.dataloader import TrainLoader
from leafdata.detectors.training.optimiser import Optimiser

CARD = "cuda:0"
pytestmark = pytest.mark.gpu


def on_card(counts, seed=0):
    given = crowded_batch(counts, 128, seed=seed)
    return given._make(each.to(CARD) for each in given)


@pytest.mark.parametrize("name", ["yolov8n", "yolo26n", "cm-yolo", "yolo-sew", "cfnet-yolo", "bed-yolo"])
def test_replayed_steps_add_up_as_eager_ones_through_every_shape_and_epoch(name):
    batches = [on_card(counts, seed) for seed, counts in enumerate([(2, 1, 3), (0, 40, 9), (0, 0), (5, 1, 1), (9, 9)])]
    results = []
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        for make in (step.EagerStep, lambda made: step.ReplayedStep(made, batches[0], {2, 3})):
            made = network(name, side=128).on(CARD)
            own, losses = make(made), []
            for epoch, given in enumerate(batches):
                made.begin_epoch(epoch, 5)
                losses.append(float(own(given, torch.full((), 1.0 + epoch, device=CARD))))
            gradients = [each.grad for each in made.parameters() if each.grad is not None]
            results.append(
                [
                    torch.tensor(losses),
                    *(torch.cat([each.flatten().float() for each in some]) for some in (gradients, made.buffers())),
                ]
            )
    for eager, replayed in zip(*results, strict=True):
        assert (eager - replayed).norm() < 1e-3 * eager.norm()


@pytest.mark.parametrize(
    ("fault", "words"),
    [(lambda loss, _: loss * float(loss.detach() > 0), "synchroniz"), (lambda loss, calls: loss * calls, "differ")],
)
def test_a_step_that_cannot_be_replayed_falls_back_and_says_so(fault, words):
    made, said, calls = network("yolov8n", side=128).on(CARD), [], iter(range(1, 99))
    before, sound = [each.clone() for each in made.buffers()], made.loss
    made.loss = lambda given: fault(sound(given), next(calls))
    chosen = step.quickest_step(made, on_card((2, 3)), {2}, said.append)
    assert (chosen.name, words in said[0]) == ("eager", True)
    torch.testing.assert_close(list(made.buffers()), before)
    assert not any(each.grad.any() for each in made.parameters() if each.grad is not None)
    assert chosen(on_card((2, 3)), torch.ones((), device=CARD)).isfinite()


@pytest.mark.parametrize("scaled", [False, True])
def test_neither_the_feed_nor_the_optimiser_waits_for_the_card(scaled):
    context = replace(train_context("model", epochs=12, mixup=0.5), device=CARD)
    made, loader = network("yolov8n", side=128).on(CARD), TrainLoader(context)
    loader.room, batches = 150_000, loader.batches(0)
    own, optimiser = step.ReplayedStep(made, next(batches), loader.sizes), Optimiser(made, context.settings, 2, scaled)
    for shape in ((size, boxes) for size in set(loader.sizes) for boxes in (16, 32, 64)):
        own._recordings[shape] = own._record(*shape)
    before = made.inner.model[0].conv.weight.clone()
    with step._refusing_to_wait():
        for given in batches:
            own(given, optimiser.scaler.scale(torch.ones((), device=CARD)))
            optimiser.after_batch(9, 0)
    assert not torch.equal(made.inner.model[0].conv.weight, before)


def test_the_loader_gives_a_card_what_it_gives_a_processor():
    context = train_context("model", epochs=3, close_mosaic=1, mixup=0.5)
    loader = TrainLoader(replace(context, device=CARD))
    loader.room = 150_000
    for own, expected in zip(loader.batches(0), TrainLoader(context).batches(0), strict=True):
        assert torch.equal(own.boxes.cpu(), expected.boxes)
        assert (own.images.cpu() - expected.images).abs().mean() < 0.6 / 255
    assert 0 < len(loader._on_card) < len(loader._paths)


@pytest.mark.parametrize(
    ("name", "bits", "way"),
    [
        ("cm-yolo", "bfloat16", "replayed"), ("cm-yolo", "float16", "replayed"), ("yolov10n", "float16", "replayed"),
        ("yolo12n", "bfloat16", "replayed"), ("bed-yolo", "bfloat16", "replayed"), ("yolo-sew", "float16", "replayed"),
        ("cfnet-yolo", "bfloat16", "replayed"), ("rtdetr-l", "bfloat16", "eager"), ("ssdlite", "float16", "eager"),
        ("faster-rcnn-mobile", "bfloat16", "eager"), ("detr", "bfloat16", "eager"),
        ("rtdetrv2-s", "bfloat16", "eager"), ("d-fine-s", "float16", "eager"), ("rf-detr-n", "bfloat16", "eager"),
        ("yolov8n+timm/mobilenetv4_conv_small", "bfloat16", "replayed"),
    ],
)  # fmt: skip
def test_a_whole_job_with_a_resumption(name, bits, way, monkeypatch):
    def interrupt(epochs):
        if epochs > 1:
            raise KeyboardInterrupt

    def score(predictor):
        assert np.isfinite(np.concatenate(predictor(pictures))).all()
        return {"map50_95": 0.0}

    monkeypatch.setattr("leafdata.detectors.training.optimiser._LEAST_STEPS", 1)  # so that gradients await a step
    monkeypatch.setattr(precision, "best_precision", lambda _: bits)
    detector, pictures = registry.find(name), [np.asarray(texture(1, (64, 48)))] * 2
    context = replace(train_context("model", epochs=2, nbs=12, warmup_epochs=0, lr0=1e-4), device=CARD, score=score)
    with pytest.raises(KeyboardInterrupt):
        detector.train(replace(context, on_progress=interrupt))
    facts = detector.train(context)
    assert (facts["resumed_after_epoch"], facts["precision"], facts["step"]) == (1, bits, way)
    assert heat_map(detector.load(Path("model"), CARD, 300), pictures[0], 0.5).shape == (48, 64)
