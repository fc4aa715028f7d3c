"""Chooses the devices that detectors run on."""

import re
from typing import NamedTuple

import psutil

from leafdata.core.errors import LeafdataError, UsageError
from leafdata.detectors import nvidia


class Device(NamedTuple):
    name: str  # as PyTorch knows it: `cpu`, `mps` or `cuda:N`
    description: str


CPU = Device("cpu", "CPU")
_BYTES_FOR_A_CUDA_CONTEXT = 2**30


def choose_device(wish: str | None = None) -> Device:
    """The device asked for (`cpu`, `mps`, `cuda` or a card's number), or else the best that there is."""
    if wish == "cpu":
        return CPU
    card = re.fullmatch(r"cuda|(?:cuda:)?(\d+)", wish or "cuda")
    if not card and wish != "mps":
        raise UsageError(f"--device {wish} is not known. Give cpu, mps or the number of a GPU.")
    import torch

    if card and (index := int(card[1] or 0)) in usable_cards():
        return Device(f"cuda:{index}", torch.cuda.get_device_name(index))
    if wish in (None, "mps") and torch.backends.mps.is_available():
        return Device("mps", "Apple GPU")
    if wish is None:
        return CPU
    idle = None if usable_cards() or not card else nvidia.idle_cards()
    why = f"cannot use {idle[0]}. {idle[1]}" if idle else "sees no such GPU. `leafdata doctor` may say why."
    raise LeafdataError(f"--device {wish}: PyTorch {torch.__version__} {why}")


def usable_cards() -> list[int]:
    """PyTorch also counts a card whose driver is too old for it, and one that it has no kernels for."""
    import torch

    if not torch.cuda.is_available():
        return []
    built_for = (re.fullmatch(r"[a-z]+_(\d+)(\d)[a-z]?", name) for name in torch.cuda.get_arch_list())
    oldest = min(((int(each[1]), int(each[2])) for each in built_for if each), default=(0, 0))
    return [card for card in range(torch.cuda.device_count()) if torch.cuda.get_device_capability(card) >= oldest]


def if_a_card_is_idle(chosen: Device) -> list[str]:
    """A sentence for a user who left the choice to us, and has a card that will not be used."""
    idle = nvidia.idle_cards() if chosen == CPU else None
    return [f"Training will be on the CPU, since PyTorch cannot use your {idle[0]}. {idle[1]}"] if idle else []


def choose_devices(wish: str | None = None) -> list[Device]:
    """As `choose_device`, or several cards, as in `0,1`."""
    devices = (
        list(dict.fromkeys(choose_device(each.strip() or "nothing") for each in wish.split(",")))
        if wish
        else [choose_device()]
    )
    if devices[1:] and not all(device.name.startswith("cuda") for device in devices):
        raise UsageError(f"--device {wish}: only GPUs can be named together, so that all models train alike.")
    return devices


def free_memory(device: Device) -> int:
    if not device.name.startswith("cuda"):
        return psutil.virtual_memory().available
    import torch

    return torch.cuda.mem_get_info(device.name)[0]


def memory_taken(device: str) -> int:
    """By this process, on that device."""
    if not device.startswith("cuda"):
        held = psutil.Process().memory_info()
        return held.rss - getattr(held, "shared", 0)  # all jobs map the same decoded pictures
    import torch

    return torch.cuda.max_memory_reserved(device) + _BYTES_FOR_A_CUDA_CONTEXT
