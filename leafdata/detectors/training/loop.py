"""Trains a network of any family, so that all get the same data, optimiser, weight averaging and choice of epoch."""

import math
import time
from collections.abc import Iterable
from contextlib import closing
from itertools import chain, islice
from typing import Any

import pandas as pd
import torch
from ultralytics.utils.torch_utils import ModelEMA

from leafdata.core.files import write_csv
from leafdata.core.fingerprint import seed_from
from leafdata.detectors.base import CHECKPOINT_FILE, DivergedError, Facts, NetworkConfig, TrainContext
from leafdata.detectors.networks import factory
from leafdata.detectors.networks.base import Batch
from leafdata.detectors.networks.inference import NetworkPredictor
from leafdata.detectors.training.dataloader import TrainLoader
from leafdata.detectors.training.optimiser import Optimiser, laid_out_like
from leafdata.detectors.training.precision import use_best_precision
from leafdata.detectors.training.step import EagerStep, quickest_step

_MOST_TIME_ON_SAVING = 0.03  # as a share. On a card an epoch can be quicker than its checkpoint.
_SHARE_FOR_PICTURES = 0.4  # of the card's memory that the first step leaves free


def train(configuration: NetworkConfig, context: TrainContext) -> Facts:
    torch.set_num_threads(context.threads)
    if context.device.startswith("cuda"):
        torch.cuda.set_device(context.device)
    return _Training(configuration, context).run()


class _Training:
    def __init__(self, configuration: NetworkConfig, context: TrainContext) -> None:
        self._context, self._loader = context, TrainLoader(context)
        self._steps, self._on_card = len(self._loader.sizes), context.device.startswith("cuda")
        torch.manual_seed(context.seed)
        network = factory.build(configuration)
        self._facts: Facts = (
            {"pretrained": factory.start_from(network, context.pretrained)} if context.pretrained else {}
        )
        self._network = network.on(context.device).train()
        self._average = ModelEMA(network)
        for each in (network, self._average.ema):
            self._facts["precision"] = use_best_precision(each, context.device)
        scaled = self._facts["precision"] == "float16"
        self._optimiser = Optimiser(network, context.settings, self._steps, scaled, network.backbone())
        self._predictor = NetworkPredictor(self._average.ema, context.device, context.most_boxes)
        self._history: list[dict[str, float]] = []
        self._unsaved_best: dict[str, torch.Tensor] = {}
        self._save_after = 0.0

    def run(self) -> Facts:
        if (checkpoint := self._context.out / CHECKPOINT_FILE).exists():
            self._restore(torch.load(checkpoint, map_location=self._context.device, weights_only=True))
            self._facts["resumed_after_epoch"] = len(self._history)
        if not self._ended:
            with closing(self._loader.batches(first_epoch=len(self._history))) as supply:
                first = next(supply)
                step = quickest_step(self._network, first, set(self._loader.sizes), self._context.say)
                self._facts["step"], batches = step.name, chain([first], supply)
                while not self._ended:
                    self._validate(self._learn(step, len(self._history), islice(batches, self._steps)))
                    if self._ended or time.monotonic() >= self._save_after:
                        self._save()
        return self._facts | {"epochs": len(self._history), "best_epoch": self._best_epoch}

    @property
    def _best_epoch(self) -> int:
        """From 1. Of equals, the last."""
        return int(max((row["map50_95"], row["epoch"]) for row in self._history)[1]) if self._history else 0

    @property
    def _ended(self) -> bool:
        done, settings = len(self._history), self._context.settings
        return done >= settings.epochs or done - self._best_epoch >= (settings.patience or math.inf)

    def _learn(self, step: EagerStep, epoch: int, batches: Iterable[Batch]) -> float:
        """One epoch. Returns its mean loss."""
        torch.manual_seed(seed_from(self._context.seed, epoch))
        self._network.begin_epoch(epoch, self._context.settings.epochs)
        total, one = (torch.full((), value, device=self._context.device) for value in (0.0, 1.0))
        for number, batch in enumerate(batches):
            total += step(batch, self._optimiser.scaler.scale(one))
            if self._optimiser.after_batch(epoch, number):
                self._average.update(self._network)
            if self._on_card and self._loader.room is None:
                self._loader.room = _SHARE_FOR_PICTURES * torch.cuda.mem_get_info()[0]
            self._context.on_progress(epoch + (number + 1) / self._steps)
        if self._on_card:
            _sleep_until_the_card_is_done()
        if not total.isfinite():
            raise DivergedError(f"Training diverged in epoch {epoch + 1}. Try a lower --set lr0=...")
        return float(total) / self._steps

    def _validate(self, loss: float) -> None:
        self._history.append({"epoch": len(self._history) + 1, "loss": loss, **self._context.score(self._predictor)})
        if self._best_epoch == len(self._history):
            self._unsaved_best = {name: each.clone() for name, each in self._average.ema.inner.state_dict().items()}

    def _save(self) -> None:
        """The checkpoint comes last, since it counts on the weights."""
        started, out = time.monotonic(), self._context.out
        if self._unsaved_best:
            factory.save(self._network, self._unsaved_best, out)
            self._unsaved_best = {}
        write_csv(out / "epochs.csv", pd.DataFrame(self._history))
        factory.write_tensors(out / CHECKPOINT_FILE, {"history": self._history} if self._ended else self._state())
        self._save_after = started + (time.monotonic() - started) / _MOST_TIME_ON_SAVING

    def _state(self) -> dict[str, object]:
        waiting = self._optimiser.batches_waiting
        return {
            "history": self._history,
            "network": self._network.state_dict(),
            "gradients": [weights.grad if waiting else None for weights in self._network.parameters()],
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


def _sleep_until_the_card_is_done() -> None:
    """An ordinary wait would spin, on a core that another job needs."""
    done = torch.cuda.Event(blocking=True)
    done.record()
    done.synchronize()
