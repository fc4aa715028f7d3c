"""The optimiser, its warm-up and its schedule, as Ultralytics defines them."""

import math
from typing import Any

import torch
from torch import nn

from leafdata.core.recipe import Training

_WARM_UP_MOMENTUM = 0.8
_LEAST_STEPS = 400  # a training that would have fewer adds up fewer batches for each


class Optimiser:
    """`scaled` is for float16, in which small gradients vanish unless the loss is scaled up."""

    def __init__(
        self,
        network: nn.Module,
        settings: Training,
        steps_per_epoch: int,
        scaled: bool = False,
        backbone: nn.Module | None = None,
    ) -> None:
        self._settings, self._steps_per_epoch = settings, steps_per_epoch
        self._warm_up = round(min(settings.warmup_epochs, settings.epochs - 1) * steps_per_epoch)
        accumulation = max(round(settings.nbs / settings.batch), 1)
        self._accumulation = min(accumulation, max(1, steps_per_epoch * settings.epochs // _LEAST_STEPS))
        self.batches_waiting = 0
        self._parameters = [weights for weights in network.parameters() if weights.requires_grad]
        decay = settings.weight_decay * settings.batch * accumulation / settings.nbs
        slower = backbone if settings.backbone_lr != 1 else None
        groups = [
            {
                "params": members,
                "kind": kind,
                "weight_decay": decay if kind == "decayed" else 0.0,
                "share": settings.backbone_lr if in_backbone else 1.0,
            }
            for (kind, in_backbone), members in _by_kind(network, slower).items()
        ]
        momentum = (
            {"momentum": settings.momentum, "nesterov": settings.momentum > 0}
            if settings.optimizer == "SGD"
            else {"betas": (settings.momentum, 0.999)}
        )
        self.inner = getattr(torch.optim, settings.optimizer)(groups, settings.lr0, fused=True, **momentum)
        self.scaler = torch.amp.GradScaler(self._parameters[0].device.type, enabled=scaled)
        if scaled and momentum.get("nesterov"):  # if the first step is skipped, SGD keeps uninitialised memory
            self.inner.state.update({each: {"momentum_buffer": torch.zeros_like(each)} for each in self._parameters})

    def state(self) -> tuple[object, ...]:
        return self.inner.state_dict(), self.batches_waiting, self.scaler.state_dict()

    def restore(self, inner: dict[str, Any], batches_waiting: int, scaler: dict[str, Any]) -> None:
        """The network may have another memory layout than it was saved in, which fused kernels do not notice."""
        self.inner.load_state_dict(inner)
        for weights, own in self.inner.state.items():
            own.update({name: laid_out_like(weights, values) for name, values in own.items() if values.ndim})
        self.batches_waiting = batches_waiting
        if scaler:  # it is empty if the job was last on a card that needs none
            self.scaler.load_state_dict(scaler)

    def rate(self, epoch: int) -> float:
        share = epoch / self._settings.epochs
        fallen = (1 - math.cos(math.pi * share)) / 2 if self._settings.cos_lr else share
        return self._settings.lr0 * (1 - fallen * (1 - self._settings.lrf))

    def after_batch(self, epoch: int, batch: int) -> bool:
        """Take a step if enough batches have added their gradients, and say whether it did."""
        warmth = min(1.0, (epoch * self._steps_per_epoch + batch) / self._warm_up) if self._warm_up else 1.0

        def warmed(cold: float, warm: float) -> float:
            return cold + warmth * (warm - cold)

        self.batches_waiting += 1
        if self.batches_waiting < round(warmed(1, self._accumulation)):
            return False
        for group in self.inner.param_groups:
            cold = self._settings.warmup_bias_lr if group["kind"] == "bias" else 0
            group["lr"] = group["share"] * warmed(cold, self.rate(epoch))
            if group.get("momentum"):
                group["momentum"] = warmed(_WARM_UP_MOMENTUM, self._settings.momentum)
        self.scaler.unscale_(self.inner)
        nn.utils.clip_grad_norm_(self._parameters, self._settings.max_gradient, foreach=None)
        self.scaler.step(self.inner)
        self.scaler.update()
        self.inner.zero_grad(set_to_none=not self._parameters[0].is_cuda)  # a replayed step needs them in place
        self.batches_waiting = 0
        return True


def laid_out_like(weights: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(weights).copy_(values)


def _by_kind(network: nn.Module, backbone: nn.Module | None) -> dict[tuple[str, bool], list[nn.Parameter]]:
    """Biases, the scales of normalisations and what a module lists as `undecayed` are spared weight decay."""
    kinds: dict[tuple[str, bool], list[nn.Parameter]] = {}
    in_backbone, seen = set(backbone.parameters() if backbone is not None else ()), set[nn.Parameter]()
    for module in network.modules():
        for name, weights in module.named_parameters(recurse=False):
            spared = "Norm" in type(module).__name__ or name in getattr(module, "undecayed", ())
            if weights.requires_grad and weights not in seen:  # two modules may share one
                kind = "bias" if "bias" in name else "spared" if spared else "decayed"
                kinds.setdefault((kind, weights in in_backbone), []).append(weights)
                seen.add(weights)
    return kinds
