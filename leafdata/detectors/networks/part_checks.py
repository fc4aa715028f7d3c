"""Tries a user's parts in their network, so that a fault in one is named before any job starts."""

import inspect
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, wraps
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from leafdata.core.errors import LeafdataError
from leafdata.detectors.base import NetworkConfig
from leafdata.detectors.networks import factory
from leafdata.detectors.networks.base import Batch, as_input
from leafdata.detectors.networks.box_losses import loss_of, some_pairs
from leafdata.detectors.papers.layouts import OWN
from leafdata.detectors.parts import Part
from leafdata.detectors.plugin_files import blamed_line

_PAIRS = 24
_ARGUMENTS = {"attention": "channels", "block": "channels_in, channels_out, repeats"}
_NO_WIDTH = re.compile(r"k|k_?size|kernel(_size)?|stride|reduction|ratio|groups|(num_)?heads|shortcut")


def check(configuration: NetworkConfig, files: Collection[Path]) -> None:
    """`files` are the user's."""
    parts, side = configuration["parts"], configuration["imgsz"]
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        for part in (each for each in parts.values() if each.kind == "box_loss"):
            _check_loss(part, files)
        watched = {name: part if part.kind == "box_loss" else _watched(part, files) for name, part in parts.items()}
        network = factory.build(configuration | {"parts": watched}).on("cpu")
        for layer in (each for each in network.inner.model if each.type.startswith(OWN)):
            layer.forward = partial(_checked_forward, layer, parts[layer.type.removeprefix(OWN)], files)
        images = as_input(255 * torch.rand(2, 3, side, side), "cpu")
        network.loss(Batch(images, torch.tensor([0.2, 0.2, 0.7, 0.8, 0]).expand(2, 1, 5) * side))
        with torch.no_grad():
            network.eval()(images[:1])


@contextmanager
def _blamed(part: Part, doing: str, files: Collection[Path]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause, where = f"{type(error).__name__}: {error}".splitlines()[0].rstrip("."), blamed_line(error, files)
        raise _fault(part, f"failed {doing}{f', {where}' * bool(where)}: {cause}") from error


def _fault(part: Part, what: str) -> LeafdataError:
    return LeafdataError(f"The {part.kind.replace('_', ' ')} {part.name} {what}.")


def _shape(value: object) -> str:
    return f"the shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"


def _watched(part: Part, files: Collection[Path]) -> Part:
    @wraps(part.make, updated=())
    def make(*arguments: Any, **keywords: Any) -> nn.Module:
        _require_signature(part, arguments, keywords)
        with _blamed(part, f"when it was made with ({', '.join(map(str, arguments))})", files):
            made = part.make(*arguments, **keywords)
        if not isinstance(made, nn.Module):
            raise _fault(part, f"must be a torch module, and is {_shape(made)}")
        return made

    return replace(part, make=make)


def _require_signature(part: Part, arguments: Sequence[int], keywords: Mapping[str, bool]) -> None:
    signature, names = inspect.signature(part.make), _ARGUMENTS[part.kind]
    try:
        taken = (signature.parameters[name] for name in signature.bind(*arguments, **keywords).arguments)
        fits = not any(
            isinstance(each.default, float) or _NO_WIDTH.fullmatch(each.name) for each in islice(taken, len(arguments))
        )
    except TypeError:
        fits = False
    if not fits:
        remedy = f'leafdata.{part.kind}("{part.name}")(lambda {names}: {getattr(part.make, "__name__", "Mine")}(...))'
        raise _fault(part, f"is made with ({names}), but takes {signature}. Register a function instead: {remedy}")


def _checked_forward(layer: Any, part: Part, files: Collection[Path], maps: Tensor) -> Tensor:
    given, wanted = maps.detach().requires_grad_(layer.training), (len(maps), layer.width, *maps.shape[2:])
    with _blamed(part, f"on an input of {_shape(given)}", files):
        output = layer[0](given.clone())
    if getattr(output, "shape", None) != wanted:
        raise _fault(part, f"was given {_shape(given)} and gave {_shape(output)}, where it must give {wanted}")
    _require_numbers(part, output, [given, *layer.parameters()] if layer.training else [], _shape(given), files)
    if not (layer.training or torch.allclose(output, layer[0](given.clone()))):
        raise _fault(
            part, "gives another result each time that it predicts. Make its layers in __init__, not in forward"
        )
    return Tensor.detach(output)


def _check_loss(part: Part, files: Collection[Path]) -> None:
    predicted, target = some_pairs(_PAIRS)
    given = f"two tensors of {_shape(target)}"
    with _blamed(part, f"on {given}", files):
        told = {"is_object": torch.ones(_PAIRS, dtype=torch.bool)} if part.takes("is_object") else {}
        losses = (loss := loss_of(part))(predicted.requires_grad_(), target, **told)
        of_good_boxes = loss(target + 0.01 * (predicted.detach() - target), target, **told)
    if getattr(losses, "shape", None) not in ((_PAIRS,), (_PAIRS, 1)):
        raise _fault(part, f"was given {given} and gave {_shape(losses)}, where it must give ({_PAIRS},)")
    _require_numbers(part, losses, [predicted], f"{given}, of which some boxes do not overlap", files)
    if of_good_boxes.mean() > losses.mean():
        raise _fault(part, "is higher for good boxes than for bad ones. If it gives an IoU, make that 1 - IoU")


def _require_numbers(part: Part, output: Tensor, learning: list[Tensor], given: str, files: Collection[Path]) -> None:
    if not output.isfinite().all():
        raise _fault(part, f"gave NaN or infinity for {given}")
    if not learning:
        return
    if not output.requires_grad:
        raise _fault(part, "has no gradient, so nothing before it could learn. It must not detach its input")
    with _blamed(part, f"in the backward pass, for {given}", files):
        learning = [each for each in learning if each.requires_grad]
        gradients = torch.autograd.grad(output, learning, torch.randn_like(output), allow_unused=True)
    if gradients[1:] and all(each is None for each in gradients[1:]):
        raise _fault(part, "has no gradient for any of its weights, since its forward does not use them")
    if not all(each is None or each.isfinite().all() for each in gradients):
        raise _fault(part, f"has a gradient that is NaN or infinite for {given}")
