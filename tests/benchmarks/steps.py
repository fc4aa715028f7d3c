"""A training step of CM-YOLO beside one of YOLOv8n, each measured in a process of its own."""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import psutil


def steps():
    for side in (320, 640):
        for precision in ("best", "float32"):
            print_steps(side, 16, "cpu", precision)


def print_steps(side, batch, device, precision):
    def measured(model):
        command = [sys.executable, "-m", "benchmarks.steps", model, str(side), str(batch), device, precision]
        done = subprocess.run(command, cwd=Path(__file__).parents[1], check=True, stdout=subprocess.PIPE)
        return json.loads(done.stdout.splitlines()[-1])

    base, ours = measured("yolov8n"), measured("cm-yolo")
    ratios = (
        f"{name} {ours[name]:.4g} against {base[name]:.4g} ({ours[name] / base[name]:.2f}x)" for name in list(ours)[1:]
    )
    print(
        f"    cm-yolo against yolov8n, batch {batch} at {side} px, {ours['precision']}: {'; '.join(ratios)}", flush=True
    )


def measure(model, side, batch, device, precision):
    import torch
    from helpers.networks import crowded_batch, network

    from leafdata.core.recipe import Training
    from leafdata.detectors.networks.base import Batch, as_input
    from leafdata.detectors.training.optimiser import Optimiser
    from leafdata.detectors.training.precision import use_best_precision
    from leafdata.detectors.training.step import quickest_step

    before, made = psutil.Process().memory_info().rss, network(model, 5, side).on(device)
    precision = use_best_precision(made, device) if precision == "best" else precision
    optimiser, (images, boxes) = (
        Optimiser(made, Training(batch=batch, nbs=batch), 100),
        crowded_batch([4] * batch, side),
    )
    given = Batch(as_input(255 * images, device), boxes.to(device))
    step, one = quickest_step(made, given, {batch}, print), torch.ones((), device=device)

    def seconds():
        started = time.perf_counter()
        loss = step(given, one)
        optimiser.after_batch(0, 0)
        float(loss)  # which waits for a card
        return time.perf_counter() - started

    figures = {"precision": precision, "ms a step": 1000 * min(seconds() for _ in range(4 if device == "cpu" else 30))}
    if device == "cpu":
        return figures | {"megabytes": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before) / 2**20}
    return figures | {"megabytes": torch.cuda.max_memory_reserved() / 2**20}


if __name__ == "__main__":
    name, pixels, pictures, *rest = sys.argv[1:]
    print(json.dumps(measure(name, int(pixels), int(pictures), *rest)))
