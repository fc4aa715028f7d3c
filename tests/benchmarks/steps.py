"""What one training step and one prediction cost: `python -m benchmarks.steps MODEL SIDE BATCH DEVICE PRECISION`."""

import json
import resource
import sys
import time

import psutil
import torch

from leafdata.core.recipe import Training
from leafdata.detectors import registry


def seconds_for(work, device, runs):
    def once():
        started = time.perf_counter()
        work()
        if device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter() - started

    return min(once() for _ in range(runs))


def measure(model, side, batch, device, precision):
    configuration = registry.find(model).configuration(5, side)
    from leafdata.detectors.networks import factory
    from leafdata.detectors.training.optimiser import Optimiser
    from leafdata.detectors.training.precision import use_best_precision

    def built():
        return factory.build(configuration).on(device)

    before, network = psutil.Process().memory_info().rss, built()
    precision = use_best_precision(network, device) if precision == "best" else precision
    optimiser = Optimiser(network, Training(batch=batch, nbs=batch), 100)
    given = {
        "img": torch.rand(batch, 3, side, side, device=device).contiguous(memory_format=torch.channels_last),
        "batch_idx": torch.arange(batch, device=device).repeat_interleave(4).float(),
        "cls": torch.zeros(4 * batch, 1, device=device),
        "bboxes": torch.rand(4 * batch, 4, device=device) * 0.3 + 0.2,
    }

    def step():
        network.loss(given, 0).backward()
        optimiser.after_batch(0, 0)

    runs = 4 if device == "cpu" else 30
    figures = {"precision": precision, "step": seconds_for(step, device, runs)}
    if device == "cpu":
        return figures | {"megabytes": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before) / 2**20}
    figures["megabytes"] = torch.cuda.max_memory_reserved() / 2**20
    trained = built().for_prediction()
    with torch.inference_mode():
        for size in (1, batch):
            figures[f"fps{size}"] = size / seconds_for(lambda size=size: trained(given["img"][:size]), device, runs)
    return figures


if __name__ == "__main__":
    name, pixels, pictures, *rest = sys.argv[1:]
    print(json.dumps(measure(name, int(pixels), int(pictures), *rest)))
