"""Trains a network of any family, so that all get the same data, optimiser, weight averaging and choice of epoch."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Any

import pandas as pd
import torch
from ultralytics.utils.torch_utils import ModelEMA

from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_csv
from leafdata.core.fingerprint import seed_from
from leafdata.detectors.base import CHECKPOINT_FILE, Facts, NetworkConfig, TrainContext
from leafdata.detectors.networks import factory
from leafdata.detectors.networks.base import Batch
from leafdata.detectors.networks.inference import NetworkPredictor
from leafdata.detectors.training.dataloader import TrainLoader
from leafdata.detectors.training.optimiser import Optimiser, laid_out_like
from leafdata.detectors.training.precision import use_best_precision


def train(configuration: NetworkConfig, context: TrainContext) -> Facts:
    torch.set_num_threads(context.threads)
    if context.device.startswith("cuda"):
        torch.cuda.set_device(context.device)
        torch.backends.cudnn.benchmark = True  # every batch has one shape
    return _Training(configuration, context).run()


class _Training:
    def __init__(self, configuration: NetworkConfig, context: TrainContext) -> None:
        self._context, self._loader = context, TrainLoader(context)
        torch.manual_seed(context.seed)
        network = factory.build(configuration | {"epochs": context.settings.epochs})
        self._facts: Facts = (
            {"pretrained": factory.start_from(network, context.pretrained)} if context.pretrained else {}
        )
        self._network = network.on(context.device)
        self._average = ModelEMA(network)
        self._facts["precision"] = use_best_precision(network, context.device)
        self._optimiser = Optimiser(
            network, context.settings, self._loader.steps, self._facts["precision"] == "float16"
        )
        self._history: list[dict[str, float]] = []

    def run(self) -> Facts:
        checkpoint = self._context.out / CHECKPOINT_FILE
        if checkpoint.exists():
            self._restore(torch.load(checkpoint, map_location=self._context.device, weights_only=True))
            self._facts["resumed_after_epoch"] = len(self._history)
        batches = self._loader.batches(first_epoch=len(self._history))
        while not self._ended:
            epoch = len(self._history)
            loss = self._learn(epoch, islice(batches, self._loader.steps))
            scores = self._context.score(
                NetworkPredictor(self._average.ema, self._context.device, self._context.most_boxes)
            )
            self._history.append({"epoch": epoch + 1, "loss": loss, **scores})
            if self._best_epoch == epoch + 1:
                factory.save(self._average.ema, self._context.out)
            write_csv(self._context.out / "epochs.csv", pd.DataFrame(self._history))
            factory.write_tensors(checkpoint, {"history": self._history} if self._ended else self._state())
        return self._facts | {"epochs": len(self._history), "best_epoch": self._best_epoch}

    @property
    def _best_epoch(self) -> int:
        """From 1. Of equals, the last."""
        return int(max((row["map50_95"], row["epoch"]) for row in self._history)[1]) if self._history else 0

    @property
    def _ended(self) -> bool:
        done, settings = len(self._history), self._context.settings
        return done >= settings.epochs or done - self._best_epoch >= (settings.patience or math.inf)

    def _learn(self, epoch: int, batches: Iterable[Batch]) -> float:
        """One epoch. Returns its mean loss."""
        torch.manual_seed(seed_from(self._context.seed, epoch))
        self._network.train()
        total = torch.zeros((), device=self._context.device)
        for number, batch in enumerate(batches):
            loss = self._network.loss(batch, epoch)
            self._optimiser.scaler.scale(loss).backward()
            total += loss.detach()
            if self._optimiser.after_batch(epoch, number):
                self._average.update(self._network)
            self._context.on_progress(epoch + (number + 1) / self._loader.steps)
        if not total.isfinite():
            raise LeafdataError(f"Training diverged in epoch {epoch + 1}. Try a lower --set lr0=...")
        return float(total) / self._loader.steps

    def _state(self) -> dict[str, object]:
        return {
            "history": self._history,
            "network": self._network.state_dict(),
            "gradients": [weights.grad for weights in self._network.parameters()],
            "average": (self._average.ema.state_dict(), self._average.updates),
            "optimiser": self._optimiser.state(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._history = state["history"]
        if self._ended:
            return
        self._network.load_state_dict(state["network"])
        for weights, gradient in zip(self._network.parameters(), state["gradients"], strict=True):
            weights.grad = None if gradient is None else laid_out_like(weights, gradient)
        average, self._average.updates = state["average"]
        self._average.ema.load_state_dict(average)
        self._optimiser.restore(*state["optimiser"])
