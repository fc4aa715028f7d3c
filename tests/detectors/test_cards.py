"""The path of a GPU, as far as it can be tested without one."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import torch
from helpers.datasets import field, run, write
from helpers.networks import network, train_context
from helpers.plain_scan import check_against_the_loop, operands
from helpers.processes import posix_only

import leafdata
from leafdata import LeafdataError
from leafdata.core.recipe import Training
from leafdata.detectors import devices, registry
from leafdata.detectors.devices import Device
from leafdata.detectors.networks import base
from leafdata.detectors.papers import scan
from leafdata.detectors.training import precision
from leafdata.detectors.training.optimiser import Optimiser
from leafdata.study.jobs import local

TESTS = Path(__file__).parents[1]


def in_a_process(*arguments, **options):
    path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    return subprocess.Popen([sys.executable, *arguments], env=os.environ | {"PYTHONPATH": path}, text=True, **options)


@pytest.mark.slow
def test_a_whole_job_of_any_model_keeps_each_tensor_on_the_right_device_and_no_yolo_waits():
    models = [*registry.names(), "cm-yolo without Triton", "yolov8n+timm/mobilenetv4_conv_small+gate+separable+corners"]
    job = in_a_process("-m", "helpers.pretend_card", *models, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    said, _ = job.communicate()
    assert job.returncode == 0, said[-3000:]
    assert len(re.findall(r"waits in a step|narrowed, it is", said)) == len(models)


@pytest.mark.slow
def test_a_replayed_training_is_the_eager_one_and_a_step_that_differs_falls_back():
    job = in_a_process("-m", "helpers.pretend_graphs", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    said, _ = job.communicate()
    assert job.returncode == 0, said[-3000:]


@pytest.mark.slow
def test_the_scan_without_triton_is_right_a_picture_at_a_time(monkeypatch):
    monkeypatch.setattr(scan, "_STATES_AT_ONCE", 1)
    check_against_the_loop(scan._in_plain_operations, operands(3, 4, 6, 64))


@pytest.mark.parametrize(
    ("card", "capability", "expected"),
    [
        ("NVIDIA H100", (9, 0), "bfloat16"), ("Tesla T4", (7, 5), "float16"), ("GeForce RTX 2060", (7, 5), "float16"),
        ("GeForce GTX 1660 Ti", (7, 5), "float32"), ("Quadro T1000", (7, 5), "float32"),
        ("GeForce GTX 1080", (6, 1), "float32"),
    ],
)  # fmt: skip
def test_each_card_has_its_precision(card, capability, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: card)
    assert precision.best_precision("cuda:0") == expected


@pytest.mark.parametrize("optimizer", ["SGD", "AdamW"])
def test_scaled_steps_are_plain_steps_and_one_that_overflows_is_skipped(optimizer):
    def trained(scaled, factors):
        torch.manual_seed(0)
        layer, settings = torch.nn.Linear(9, 9), Training(optimizer=optimizer, warmup_epochs=0)
        optimiser = Optimiser(layer, settings, 9, scaled)
        for factor in factors:
            optimiser.scaler.scale(layer(torch.ones(9)).square().sum() * factor).backward()
            optimiser.after_batch(0, 0)
            resumed = Optimiser(layer, settings, 9, scaled)
            resumed.restore(*optimiser.state())
            optimiser = resumed
        return layer.weight, optimiser.scaler.get_scale()

    (plain, _), (scaled, scale) = trained(False, [1, 50]), trained(True, [torch.inf, 1, 50])
    torch.testing.assert_close(scaled, plain)
    assert scale == 2**15


@pytest.mark.slow
def test_a_training_that_resumes_in_another_memory_layout_goes_on_the_same(monkeypatch):
    def interrupt(epochs):
        if epochs > 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(precision, "has_bfloat16", lambda device: False)
    detector, settings = registry.find("yolov8n"), {"epochs": 2, "imgsz": 64, "optimizer": "SGD", "lr0": 1e-4}
    settings |= {"warmup_epochs": 0, "nbs": 4}
    detector.train(train_context("whole", **settings))
    with pytest.raises(KeyboardInterrupt):
        detector.train(replace(train_context("broken", **settings), on_progress=interrupt))
    monkeypatch.setattr(base, "best_layout", lambda device: torch.contiguous_format)
    detector.train(train_context("broken", **settings))
    whole, broken = (torch.load(f"{name}/weights.pt")["state"] for name in ("whole", "broken"))
    start, name = network("yolov8n").inner.state_dict(), "model.1.conv.weight"
    assert (whole[name] - broken[name]).norm() < 0.02 * (whole[name] - start[name]).norm()


@pytest.mark.parametrize(("ram", "cores", "jobs"), [(64e9, 16, 5), (8e9, 16, 2), (3e9, 16, 1), (64e9, 2, 2)])
def test_the_jobs_on_a_card_fit_the_ram_and_the_cores(ram, cores, jobs, monkeypatch):
    memory = psutil.virtual_memory()._replace(available=ram)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(local, "cores", lambda: cores)
    assert local.LocalBackend([Device("cuda:0", "A")], Training(), 10, None).most_at_once == jobs


@posix_only
@pytest.mark.parametrize(
    ("driver_says", "built_for", "words"),
    [
        ("GeForce RTX 4060, 581.15, 8.9", None, "torch torchvision --index-url https://download.pytorch.org/whl/cu132"),
        ("Tesla T4, 535.104.05, 7.5", "13.2", "Update its NVIDIA driver from 535.104 to 580 or later."),
        ("GeForce GTX 1080, 581.15, 6.1", "13.2", "whl/cu126"),
    ],
)
@pytest.mark.slow
def test_a_card_that_pytorch_cannot_use_is_named_with_its_remedy(driver_says, built_for, words, monkeypatch, tmp_path):
    (write("bin", {"nvidia-smi": f"#!/bin/sh\necho '{driver_says}'"}) / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(torch.version, "cuda", built_for)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)  # as it is with an old driver
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    leafdata.ingest(field(photos=10))
    said = run("train", "-m", "yolov8n", "--dry-run").stderr
    assert f"Training will be on the CPU, since PyTorch cannot use your {driver_says.split(',')[0]}." in said
    assert words in said
    assert words not in run("train", "-m", "yolov8n", "--dry-run", "--device", "cpu").stderr
    with pytest.raises(LeafdataError, match="cannot use") as error:
        devices.choose_device("0")
    assert words in str(error.value)
