"""One batch's loss and gradients. On a card the step is recorded as a CUDA graph and replayed.

A small model's step is over a thousand kernels, which take Python longer to launch than the card to run.
"""

import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from leafdata.detectors.networks.base import Batch, Network

_LEAST_BOXES = 8  # a graph's room for each picture's boxes is a power of two, so that a few graphs will do
_LOSS_ALLOWED, _GRADIENTS_ALLOWED = 0.01, 0.1  # as shares; a card's sums fall in any order, and in 16 bits


class EagerStep:
    name = "eager"

    def __init__(self, network: Network) -> None:
        self._network = network

    def __call__(self, batch: Batch, scale: Tensor) -> Tensor:
        """Add the gradients of the loss times `scale`, and return the loss, which the next step may overwrite."""
        loss = self._network.loss(batch)
        loss.backward(scale)
        return loss.detach()


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Batch
    loss: Tensor


class _UnlikeError(RuntimeError):
    """The replayed step does not compute what the eager one does."""


class ReplayedStep(EagerStep):
    """The graphs hold the addresses of the weights, buffers and gradients, so those may only be changed in place."""

    name = "replayed"

    def __init__(self, network: Network, example: Batch, sizes: Collection[int]) -> None:
        """`sizes` are the numbers of pictures that a batch may have. The network is left as it was."""
        super().__init__(network)
        self._recordings: dict[tuple[int, int], _Recording] = {}
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        self._images, self._scale = example.images.clone(), example.images.new_ones(())
        with self._on_own_stream():
            for size in sizes:  # cuDNN chooses its kernels, and Triton compiles
                self._trial(super().__call__, Batch(example.images[:size], example.boxes[:size]))
            with _refusing_to_wait():
                expected = self._trial(super().__call__, example)
        found = self._trial(self, example)
        for own, other, allowed in zip(found, expected, (_LOSS_ALLOWED, _GRADIENTS_ALLOWED), strict=True):
            if not (own - other).norm() <= allowed * other.norm():
                raise _UnlikeError("its results differ from the ordinary step's")

    def __call__(self, batch: Batch, scale: Tensor) -> Tensor:
        pictures, boxes, _ = batch.boxes.shape
        shape = pictures, max(_LEAST_BOXES, 1 << (boxes - 1).bit_length())
        if shape not in self._recordings:
            self._recordings[shape] = self._record(*shape)
        graph, fixed, loss = self._recordings[shape]
        fixed.images.copy_(batch.images)
        fixed.boxes.zero_()[:, :boxes].copy_(batch.boxes)
        self._scale.copy_(scale)
        graph.replay()
        return loss

    def _record(self, pictures: int, boxes: int) -> _Recording:
        """All share one pool of memory, since nothing in it outlives a step."""
        graph, fixed = torch.cuda.CUDAGraph(), Batch(self._images[:pictures], self._scale.new_zeros(pictures, boxes, 5))
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            return _Recording(graph, fixed, super().__call__(fixed, self._scale))

    def _trial(self, step: Callable[[Batch, Tensor], Tensor], batch: Batch) -> tuple[Tensor, Tensor]:
        """The loss and the gradients of a step that leaves no trace."""
        weights = list(self._network.parameters())
        before = [(each, each.clone()) for each in self._network.buffers()]
        waiting = [None if each.grad is None else each.grad.clone() for each in weights]
        self._network.zero_grad(set_to_none=False)
        torch.cuda.manual_seed(0)
        try:
            loss = step(batch, self._scale).clone()
            return loss, torch.cat([each.grad.flatten() for each in weights if each.grad is not None])
        finally:
            self._network.zero_grad(set_to_none=False)
            before += [
                (each.grad, old)
                for each, old in zip(weights, waiting, strict=True)
                if each.grad is not None and old is not None
            ]
            for tensor, old in before:
                tensor.copy_(old)

    @contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            torch.cuda.current_stream().wait_stream(self._stream)


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """A wait is a plain error here, whereas in a recording it could leave the card unusable."""
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def quickest_step(network: Network, example: Batch, sizes: Collection[int], say: Callable[[str], None]) -> EagerStep:
    if example.images.is_cuda and network.never_waits:
        try:
            return ReplayedStep(network, example, sizes)
        except Exception as error:  # noqa: BLE001  a fault of the model's own will show again in the eager step
            cause = str(error).partition("\n")[0]
            say(f"its step cannot be replayed as a CUDA graph, so it trains more slowly: {cause}")
        torch.cuda.empty_cache()
    return EagerStep(network)
