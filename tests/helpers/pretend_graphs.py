"""CUDA graphs for the pretended card. As on a real one, a replay runs the recorded operators on the very same memory,
and no Python. Run as a script, it checks that a replayed training is the eager one.
"""

from contextlib import contextmanager, nullcontext
from dataclasses import replace
from unittest.mock import Mock, patch

import pytest
import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from helpers.networks import crowded_batch, network, train_context
from helpers.pretend_card import CARD, pretend_card
from leafdata.detectors import registry
from leafdata.detectors.training import optimiser, step


def tensors_in(nest):
    return [each for each in tree_leaves(nest) if isinstance(each, torch.Tensor)]


class Graph:
    def __init__(self):
        self.steps, self.overwritten = [], []

    def record(self, kernel, arguments, keywords):
        """Later operators need its results' shapes, so it has to run. What it overwrites is put back afterwards."""
        declared = kernel._schema.arguments if hasattr(kernel, "_schema") else ()
        for each, given in zip(declared, arguments, strict=False):
            if (each.alias_info and each.alias_info.is_write) or each.name.startswith("running_"):
                self.overwritten += [(tensor.detach(), tensor.clone()) for tensor in tensors_in(given)]
        if not (changes_a_view := torch.Tag.inplace_view in getattr(kernel, "tags", ())):
            frozen = tree_map_only(torch.Tensor, torch.Tensor.detach, (arguments, keywords))
        results = kernel(*arguments, **keywords)
        if not (changes_a_view or getattr(kernel, "is_view", False)):
            self.steps.append((kernel, *frozen, [each.detach() for each in tensors_in(results)]))
        return results

    def replay(self):
        with _disable_current_modes(), torch.no_grad():
            for kernel, arguments, keywords, results in self.steps:
                for old, new in zip(results, tensors_in(kernel(*arguments, **keywords)), strict=True):
                    if old.data_ptr() != new.data_ptr():
                        old.copy_(new)


@contextmanager
def with_graphs():
    @contextmanager
    def recording(graph, pool, stream, capture_error_mode):
        with patch.object(card, "graph", graph):
            yield
        with _disable_current_modes(), torch.no_grad():
            for tensor, before in reversed(graph.overwritten):
                tensor.copy_(before)

    streams = {"Stream": Mock(), "current_stream": Mock(), "stream": nullcontext, "graph_pool_handle": Mock()}
    graphs = {"CUDAGraph": Graph, "graph": recording}
    with (
        pretend_card() as card,
        patch.multiple(torch.cuda, **streams, **graphs),
        patch.object(torch.cuda, "set_sync_debug_mode", lambda mode: setattr(card, "may_wait", mode != "error")),
    ):
        yield


@patch.object(optimiser, "_LEAST_STEPS", 1)
def trained(name, folder, card):
    """With a short last batch, batches of few and many boxes, and gradients that await a step when it is resumed."""

    def interrupt(epochs):
        if epochs > 1:
            raise KeyboardInterrupt

    settings = {"epochs": 3, "imgsz": 64, "batch": 3, "nbs": 6, "close_mosaic": 1, "mixup": 1, "warmup_epochs": 0}
    context = replace(train_context(folder, optimizer="SGD", lr0=1e-4, **settings), device=CARD, threads=1)
    with card():
        with pytest.raises(KeyboardInterrupt):
            registry.find(name).train(replace(context, on_progress=interrupt))
        way = registry.find(name).train(context)["step"]
    return way, torch.load(f"{folder}/weights.pt")["state"]


def falls_back(fault):
    """What is said of a loss with this fault."""
    with with_graphs():
        made, said, calls = network("yolov8n").on(CARD), [], iter(range(1, 99))
        before, sound = [each.cpu().clone() for each in made.buffers()], made.loss
        made.loss = lambda given: fault(sound(given), next(calls))
        given = crowded_batch((2, 3))
        assert step.quickest_step(made, given._make(each.to(CARD) for each in given), {2}, said.append).name == "eager"
        assert all(torch.equal(each.cpu(), old) for each, old in zip(made.buffers(), before, strict=True))
        assert not any(each.grad.any() for each in made.parameters() if each.grad is not None)
    return said[0]


if __name__ == "__main__":
    assert "synchronizing" in falls_back(lambda loss, _: loss * float(loss.detach() > 0))
    assert "results differ" in falls_back(lambda loss, calls: loss * calls)
    for number, model in enumerate(["yolo26n+wiou", "cm-yolo"]):
        (first, eager), (second, replayed) = (
            trained(model, f"{number}{card.__name__}", card) for card in (pretend_card, with_graphs)
        )
        assert (first, second) == ("eager", "replayed")
        torch.testing.assert_close(replayed, eager, rtol=1e-5, atol=1e-6)
