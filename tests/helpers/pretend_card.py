"""A card that is not there. Its tensors hold CPU data, call themselves `cuda:0`, and keep to CUDA's rules on devices.

It rests on PyTorch's backend for new devices, which cannot be unregistered, so it needs a process of its own. Run as a
script, it takes the named models through a job. It knows nothing of autocast, cuDNN, pinned memory or Triton.
"""

import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _foreach_utils, backend_registration
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from helpers.datasets import texture
from helpers.networks import train_context
from leafdata.detectors import registry, speed
from leafdata.detectors.networks.grad_cam import heat_map
from leafdata.detectors.papers import scan
from leafdata.detectors.training import dataloader

CARD, aten = "cuda:0", torch.ops.aten
MAY_MIX = (aten._to_copy, aten.copy_)
TAKE_INDICES = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class CardTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, real):
        layout = {"strides": real.stride(), "storage_offset": real.storage_offset(), "dtype": real.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, real.shape, device="card:0", **layout)
        tensor.real_data = real
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, *_, **__):
        raise RuntimeError(f"{operator} ran after the card was taken away")


def on_host(nest):
    return tree_map_only(CardTensor, lambda tensor: tensor.real_data, nest)


class Kernels(TorchDispatchMode):
    """Runs each operator on the CPU."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        has_card = any(isinstance(each, CardTensor) for each in tree_leaves((args, kwargs)))
        wanted = kwargs.get("device")
        ends_on_card = wanted.type == "card" if wanted else has_card
        if has_card and operator.overloadpacket not in MAY_MIX and ends_on_card:
            # Indices may come from the host, and so may a single number.
            operands = (args[0], *args[2:]) if operator.overloadpacket in TAKE_INDICES else args
            tensors = [each for each in tree_leaves((operands, kwargs)) if isinstance(each, torch.Tensor)]
            if any(each.ndim and not isinstance(each, CardTensor) for each in tensors):
                raise RuntimeError(f"{operator} was given tensors on two devices")
        result = operator(*on_host(args), **on_host(kwargs) | ({"device": torch.device("cpu")} if wanted else {}))
        if not ends_on_card or (operator.overloadpacket is aten.copy_ and not isinstance(args[0], CardTensor)):
            return result
        return return_and_correct_aliasing(operator, args, kwargs, tree_map_only(torch.Tensor, CardTensor, result))


class Naming(TorchFunctionMode):
    """Python says `cuda`, and PyTorch's core hears `card`, for which it needs no driver."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        def heard(value):
            return torch.device("card:0") if isinstance(value, str | torch.device) and "cuda" in str(value) else value

        if args and isinstance(args[0], CardTensor):
            if function in (torch.Tensor.device.__get__, torch.Tensor.is_cuda.__get__):
                return torch.device(CARD) if function == torch.Tensor.device.__get__ else True
            if function is torch.Tensor.tolist:
                return args[0].real_data.tolist()
        if function is torch.device:
            return function(*args, **kwargs or {})
        return function(*map(heard, args), **{name: heard(value) for name, value in (kwargs or {}).items()})


def in_place_of_triton(kernel):
    def run(*arguments):
        with _disable_current_modes():
            return tree_map(CardTensor, kernel(*on_host(arguments)))

    return run


def saving(document, file, save=torch.save):
    with _disable_current_modes():
        save(on_host(document), file)


def loading(file, map_location=None, load=torch.load, **options):
    return tree_map_only(torch.Tensor, lambda each: each.to(map_location), load(file, "cpu", **options))


def without_pinning(*arguments, real=dataloader.DataLoader, **options):
    return real(*arguments, **options | {"pin_memory": False, "num_workers": 0})


@contextmanager
def pretend_card(triton=True):
    """It is too old for 16 bits, since autocast would not know it."""
    if not hasattr(torch, "card"):
        backend_registration._setup_privateuseone_for_python_backend("card")
        _foreach_utils._foreach_supported_types.append(CardTensor)
        torch._C._set_only_lift_cpu_tensors(True)  # or `torch.tensor(..., device=...)` would pass the modes by
    numba = scan.kernels("on_cpu")
    fused = SimpleNamespace(forward=in_place_of_triton(numba.forward), backward=in_place_of_triton(numba.backward))
    changes = [
        patch.multiple(scan, triton_works=lambda _: triton, kernels={"on_cuda": fused}.__getitem__),
        patch.multiple(torch.cuda, set_device=lambda _: None, get_device_capability=lambda _: (6, 1)),
        patch.multiple(torch, save=saving, load=loading),
        patch.multiple(speed, _SECONDS=0, _LEAST_RUNS=1),
        patch.object(dataloader, "DataLoader", without_pinning),
    ]
    with ExitStack() as stack:
        for change in (*changes, torch.autograd.set_multithreading_enabled(False), Naming(), Kernels()):
            stack.enter_context(change)
        yield


def go_through_a_job(name):
    """Train, be interrupted, resume, score, predict, time and explain."""
    detector, pictures = registry.find(name.removesuffix(" without Triton")), [np.asarray(texture(1, (64, 48)))] * 2

    def score(predictor):
        return {"map50_95": float(len(predictor(pictures)))}

    def interrupt(epochs):
        if epochs > 1:
            raise KeyboardInterrupt

    context = replace(train_context(name, epochs=2, imgsz=64, batch=8), device=CARD, score=score)
    with pretend_card(triton="without" not in name):
        with pytest.raises(KeyboardInterrupt):
            detector.train(replace(context, on_progress=interrupt))
        assert detector.train(context)["resumed_after_epoch"] == 1
        predictor = detector.load(Path(name), CARD, 300)
        assert all(weights.is_cuda for weights in predictor.network.parameters())
        assert speed.speed_of(predictor, pictures, 2).fps > 0
        assert heat_map(predictor, pictures[0], 0.5).shape == (48, 64)


if __name__ == "__main__":
    with pretend_card():
        ones = torch.ones(2, device=CARD)
        with pytest.raises(RuntimeError, match="two devices"):
            ones + torch.ones(2)
        with pytest.raises((RuntimeError, TypeError)):
            ones.numpy()
    for model in sys.argv[1:]:
        print(model, flush=True)
        go_through_a_job(model)
