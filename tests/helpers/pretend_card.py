"""A card that is not there. Its tensors hold CPU data, call themselves `cuda:0`, and keep to CUDA's rules on devices.

It rests on PyTorch's backend for new devices, which cannot be unregistered, so it needs a process of its own. Run as a
script, it takes the named models through a job. It knows nothing of autocast, cuDNN, pinned memory or Triton.
"""

import gc
import shutil
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock, patch

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _foreach_utils, backend_registration
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes, return_and_correct_aliasing
from torch.utils._pytree import tree_map, tree_map_only

from helpers.datasets import texture
from helpers.networks import network, train_context
from helpers.studies import EXAMPLES
from leafdata.detectors import registry, speed
from leafdata.detectors.networks import yolo_files
from leafdata.detectors.networks.grad_cam import heat_map
from leafdata.detectors.papers import scan
from leafdata.detectors.part_files import Plugins
from leafdata.detectors.yolo_spec import FAMILY_OF

CARD, aten = "cuda:0", torch.ops.aten
FREE_BYTES = 100_000  # so that some pictures stay on the card, and some do not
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


def changed(change, operands):
    """As `tree_map` for an operator's operands or results, in a tenth of its time."""
    if isinstance(operands, torch.Tensor):
        return change(operands)
    return type(operands)(changed(change, each) for each in operands) if type(operands) in (list, tuple) else operands


def makes_the_host_wait(operator, args, kwargs, crosses):
    if operator is aten._to_copy.default:
        return crosses and not kwargs.get("non_blocking")
    if operator is aten.copy_.default:
        return isinstance(args[0], CardTensor) != isinstance(args[1], CardTensor) and not any(args[2:])
    if operator.overloadpacket in TAKE_INDICES:
        return any(each.dtype == torch.bool or not isinstance(each, CardTensor) for each in args[1] if each is not None)
    return torch.Tag.data_dependent_output in operator.tags or torch.Tag.dynamic_output_shape in operator.tags


class Kernels(TorchDispatchMode):
    """Runs each operator on the CPU. `waits` lists those for which CUDA would make the host wait."""

    def __init__(self):
        super().__init__()
        self.waits, self.may_wait, self.graph = [], True, None

    def launch(self, kernel, arguments, keywords):
        return self.graph.record(kernel, arguments, keywords) if self.graph else kernel(*arguments, **keywords)

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, on_card, strays = kwargs or {}, [], []

        def real(tensor):
            (on_card if isinstance(tensor, CardTensor) else strays).append(tensor)
            return getattr(tensor, "real_data", tensor)

        real_args, real_kwargs = changed(real, args), {name: changed(real, each) for name, each in kwargs.items()}
        wanted = kwargs.get("device")
        ends_on_card = wanted.type == "card" if wanted else bool(on_card)
        if on_card and ends_on_card and operator.overloadpacket not in MAY_MIX:
            # Indices may come from the host, and so may a single number.
            indices = args[1] if operator.overloadpacket in TAKE_INDICES else ()
            if any(each.ndim and all(each is not index for index in indices) for each in strays):
                raise RuntimeError(f"{operator} was given tensors on two devices")
        if (on_card or ends_on_card) and makes_the_host_wait(operator, args, kwargs, bool(on_card) != ends_on_card):
            self.waits.append(str(operator))
            if self.graph or not self.may_wait:
                raise RuntimeError("called a synchronizing CUDA operation")
        result = self.launch(operator, real_args, real_kwargs | ({"device": torch.device("cpu")} if wanted else {}))
        if not ends_on_card or (operator.overloadpacket is aten.copy_ and not isinstance(args[0], CardTensor)):
            return result
        return return_and_correct_aliasing(operator, args, kwargs, changed(CardTensor, result))


class Naming(TorchFunctionMode):
    """Python says `cuda`, and PyTorch's core hears `card`, for which it needs no driver."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        def heard(value):
            return torch.device("card:0") if isinstance(value, str | torch.device) and "cuda" in str(value) else value

        if args and isinstance(args[0], CardTensor):
            if function in (torch.Tensor.device.__get__, torch.Tensor.is_cuda.__get__):
                return torch.device(CARD) if function == torch.Tensor.device.__get__ else True
            if function is torch.Tensor.tolist:
                return args[0].cpu().tolist()
        if function is torch.device:
            return function(*args, **kwargs or {})
        unpinned = {name: heard(value) for name, value in (kwargs or {}).items() if name != "pin_memory"}
        return function(*map(heard, args), **unpinned)


def in_place_of_triton(card, kernel):
    def run(*arguments):
        with _disable_current_modes():
            return tree_map(CardTensor, card.launch(kernel, on_host(arguments), {}))

    return run


def saving(document, file, save=torch.save):
    with _disable_current_modes():
        save(on_host(document), file)


def loading(file, map_location=None, load=torch.load, **options):
    return tree_map_only(torch.Tensor, lambda each: each.to(map_location), load(file, "cpu", **options))


def no_graphs():
    raise RuntimeError("this card has no graphs")


@contextmanager
def pretend_card(triton=True):
    """It is too old for 16 bits, since autocast would not know it."""
    if not hasattr(torch, "card"):
        backend_registration._setup_privateuseone_for_python_backend("card")
        _foreach_utils._foreach_supported_types.append(CardTensor)
        torch._C._set_only_lift_cpu_tensors(True)  # or `torch.tensor(..., device=...)` would pass the modes by
    numba, card = scan.kernels("on_cpu"), Kernels()
    fused = SimpleNamespace(**{way: in_place_of_triton(card, getattr(numba, way)) for way in ("forward", "backward")})
    changes = [
        patch.multiple(scan, triton_works=lambda _: triton, kernels={"on_cuda": fused}.__getitem__),
        patch.multiple(torch.cuda, set_device=lambda _: None, get_device_capability=lambda _: (6, 1)),
        patch.multiple(torch, save=saving, load=loading),
        patch("os.fsync"),
        patch.multiple(speed, _SECONDS=0, _LEAST_RUNS=1),
        patch.multiple(torch.cuda, graph_pool_handle=no_graphs, Event=Mock(), mem_get_info=lambda: (FREE_BYTES, 0)),
    ]
    with ExitStack() as stack:
        for change in (*changes, torch.autograd.set_multithreading_enabled(False), Naming()):
            stack.enter_context(change)
        yield stack.enter_context(card)


def narrowed(name, real=yolo_files.stock_configuration):
    """A larger size keeps the kinds of layer that its letter chooses, with no more depth or width than the smallest."""
    table = real(name)
    if scales := table.get("scales"):
        return table | {"scales": dict.fromkeys(scales, min(scales.values()))}
    return table | ({"depth_multiple": 0.33, "width_multiple": 0.25} if "yolov3" in name else {})


def go_through_a_job(name):
    """Train, be interrupted, resume, score, predict, time and explain. Returns the waits in a step, with its feed."""
    detector, pictures = (
        registry.find(name.removesuffix(" without Triton"), Plugins.named([EXAMPLES / "own_parts.py"])),
        [np.asarray(texture(1, (64, 48)))] * 2,
    )
    said, waits = [], []

    def score(predictor):
        return {"map50_95": float(len(predictor(pictures)))}

    def interrupt(epochs):
        waits.append(card.waits.copy())
        card.waits.clear()
        if epochs > 1:
            raise KeyboardInterrupt

    context = train_context("model", epochs=2, imgsz=64, nbs=4)
    context = replace(context, device=CARD, threads=1, score=score, say=said.append)
    with pretend_card(triton="without" not in name) as card:
        with pytest.raises(KeyboardInterrupt):
            detector.train(replace(context, on_progress=interrupt))
        one_step = context.settings.model_copy(update={"batch": 8})
        assert detector.train(replace(context, settings=one_step))["resumed_after_epoch"] == 1
        predictor = detector.load(Path("model"), CARD, 300)
        assert all(weights.is_cuda for weights in predictor.network.parameters())
        assert speed.speed_of(predictor, pictures, 2).fps > 0
        assert heat_map(predictor, pictures[0], 0.5).shape == (48, 64)
    assert any("this card has no graphs" in each for each in said) == predictor.network.never_waits
    assert not (predictor.network.never_waits and waits[1]), waits[1]
    shutil.rmtree("model")
    return len(waits[1])


if __name__ == "__main__":
    gc.set_threshold(100_000)  # each operator makes several objects
    with pretend_card() as pretended:
        ones = torch.ones(2, device=CARD)
        with pytest.raises(RuntimeError, match="two devices"):
            ones + torch.ones(2)
        with pytest.raises((RuntimeError, TypeError)):
            ones.numpy()
        pretended.waits.clear()
        ones[ones > 0], float(ones.sum()), ones.cpu(), ones.nonzero(), torch.tensor([1.0], device=CARD)
        assert len(pretended.waits) == 5, pretended.waits
    yolo_files.stock_configuration, first = narrowed, {}
    for model in sys.argv[1:]:
        print(f"{model}: ", end="", flush=True)
        layers = model[:-1], repr(network(model)) if model in FAMILY_OF else model
        if first.setdefault(layers, model) == model:
            print(f"{go_through_a_job(model)} waits in a step")
        else:
            print(f"narrowed, it is {first[layers]}")
