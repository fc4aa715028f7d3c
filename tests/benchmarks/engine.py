"""The parts of the training engine: `engine` as far as they can be measured without a card, and `gpu` on one."""

import functools
import os
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

import leafdata
from benchmarks import sources
from benchmarks.steps import print_steps
from benchmarks.timing import scratch
from leafdata.core import images
from leafdata.core.recipe import Training
from leafdata.detectors import registry
from leafdata.detectors.speed import speed_of
from leafdata.detectors.yolo_spec import PAPERS

CARD = "cuda:0"


def engine():
    from detectors.test_yolo_loss import gaps
    from helpers.decodes import decodes_in_jobs

    with scratch():
        print(f"    a card's pixels against a processor's, in levels: {_pixel_gaps(_context(), 'cpu')}")
        print(f"    host CPU for a sample, less the graph's launch: {_host_time_without_a_card():.2f} ms", flush=True)
        _, counts = decodes_in_jobs("yolov8n", "yolo11n", kfold=5, epochs=2, imgsz=64, device="cpu")
        print(f"    most decodes of any of {len(counts)} photos, in ten jobs: {max(counts.values())}")
    worst = max(gap for name in ("yolov8n", "yolov10n", "yolo26n") for gap in gaps(name, "cpu", "a card's"))
    print(f"    largest gap to Ultralytics' loss and gradients: {worst:.1e}", flush=True)
    with scratch():
        command = [sys.executable, "-m", "helpers.pretend_card", "yolov8n", "yolo26n", *PAPERS, "ssdlite"]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}, check=True)


def gpu():
    with scratch():
        context = replace(_context(), device=CARD)
        print(f"    the card's pixels against the processor's, in levels: {_pixel_gaps(context, CARD)}", flush=True)
        pictures = [context.load(path) for path in sorted(context.data.glob("val/images/*"))]
        predictors = {}
        for name in ("yolov8n", "cm-yolo"):
            print(f"    {name}: {_host_time(name, context):.2f} ms of the host's CPU for each sample", flush=True)
            predictors[name] = registry.find(name).load(Path(name), CARD, 300)
        rounds = [[speed_of(each, pictures, 16) for each in predictors.values()] for _ in range(5)]
        (base_ms, base_fps), (ms, fps) = np.median(rounds, 0)
        print(f"    cm-yolo against yolov8n: {fps:.0f} FPS against {base_fps:.0f} ({fps / base_fps:.2f}x) at batch 16;")
        print(f"    {ms:.2f} ms against {base_ms:.2f} ({base_ms / ms:.2f}x the FPS) at batch 1", flush=True)
    print_steps(640, 16, CARD, "best")


def _context():
    from helpers.networks import train_context

    leafdata.ingest(sources.for_a_card())
    leafdata.export("data", "yolo")
    classes = list(yaml.safe_load(Path("data/data.yaml").read_bytes())["names"].values())
    load = functools.cache(lambda path: images.load(path, 640))  # as from the study's store
    return replace(train_context("model"), classes=classes, settings=Training(epochs=15, close_mosaic=0), load=load)


def _pixel_gaps(context, device):
    import torch

    from leafdata.detectors.networks.inference import fitted
    from leafdata.detectors.training import augmentation, render

    paths = sorted(context.data.glob("train/images/*"))[:32]
    pictures = {index: fitted(context.load(path), 640) for index, path in enumerate(paths)}
    draws = augmentation.draw(np.arange(32), 32, context.settings, 0, np.random.default_rng(0))
    sizes = {index: each.shape[1::-1] for index, each in pictures.items()}
    plan = augmentation.plan(draws, sizes, [np.zeros((0, 5))] * 32, 640)
    sent = {index: torch.tensor(each, device=device) for index, each in pictures.items()}
    own = render.on_card(plan, sent, 640, device).permute(0, 2, 3, 1).cpu().numpy()
    apart = np.abs(own - render.on_cpu(plan, pictures, 640))
    return f"mean {apart.mean():.2f}, 99% within {np.quantile(apart, 0.99):.0f}, most {apart.max():.0f}"


def _host_time_without_a_card():
    """The feed and the optimiser make the same calls on a processor. On tiny tensors, that is all their time."""
    import torch
    from helpers.networks import network
    from ultralytics.utils.torch_utils import ModelEMA

    from leafdata.detectors.networks.base import as_input
    from leafdata.detectors.training import augmentation, render
    from leafdata.detectors.training.optimiser import Optimiser

    made, settings, random = network("yolov8n"), Training().model_copy(update={"imgsz": 8}), np.random.default_rng(0)
    for weights in made.parameters():
        weights.data = torch.ones(1)
    average, optimiser, gradient = ModelEMA(made), Optimiser(made, settings, 20), torch.ones(1)
    pictures = dict.fromkeys(range(300), torch.zeros(8, 8, 3, dtype=torch.uint8))
    sizes, labels = dict.fromkeys(pictures, (8, 8)), [np.array([[0.1, 0.1, 0.9, 0.9, 0]] * 4)] * 300

    def seconds():
        for weights in made.parameters():
            weights.grad = gradient
        started = time.thread_time()
        plan = augmentation.plan(augmentation.draw(np.arange(16), 300, settings, 0, random), sizes, labels, 8)
        as_input(render.on_card(plan, pictures, 8, "cpu"), "cpu")
        optimiser.after_batch(0, 0), average.update(made)
        return time.thread_time() - started

    return 1000 * statistics.median(seconds() for _ in range(200)) / 16


def _host_time(name, context):
    """For a whole step, with its feed and optimiser. The card is waited for between steps, where it is not counted."""
    import torch

    spent, since = [], [0.0]

    def after_a_step(epochs):
        if epochs > 1 and epochs % 1:
            spent.append(time.process_time() - since[0])
        torch.cuda.synchronize()
        since[0] = time.process_time()

    Path(name).mkdir()
    registry.find(name).train(
        replace(context, out=Path(name), on_progress=after_a_step, score=lambda _: {"map50_95": 0})
    )
    return 1000 * statistics.median(spent) / context.settings.batch
