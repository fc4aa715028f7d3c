"""Chooses the device that a detector runs on."""

import re
from typing import NamedTuple

from leafdata.core.errors import LeafdataError, UsageError


class Device(NamedTuple):
    name: str  # as PyTorch knows it: `cpu`, `mps` or `cuda:N`
    description: str


CPU = Device("cpu", "CPU")


def choose_device(wish: str | None = None) -> Device:
    """The device asked for (`cpu`, `mps`, `cuda` or a card's number), or else the best that there is."""
    if wish == "cpu":
        return CPU
    card = re.fullmatch(r"cuda|(?:cuda:)?(\d+)", wish or "cuda")
    if not card and wish != "mps":
        raise UsageError(f"--device {wish} is not known. Give cpu, mps or the number of one GPU.")
    import torch

    if card and (index := int(card[1] or 0)) < torch.cuda.device_count():
        return Device(f"cuda:{index}", torch.cuda.get_device_name(index))
    if wish in (None, "mps") and torch.backends.mps.is_available():
        return Device("mps", "Apple GPU")
    if wish is None:
        return CPU
    raise LeafdataError(f"--device {wish}: PyTorch {torch.__version__} sees no such GPU. Pass --device cpu.")
