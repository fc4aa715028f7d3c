"""What NVIDIA's driver says of the cards, and what to install when PyTorch cannot use them."""

import importlib.util
import os
import shutil
import subprocess
import sys
from typing import NamedTuple

from leafdata.core.words import listed

_INDEX = "https://download.pytorch.org/whl"
# What today's PyTorch is built for, and the last release that runs on older cards such as the GTX 10 series.
_BUILD, _OLDEST_DRIVER, _OLDEST_CARD = f"torch torchvision --index-url {_INDEX}/cu132", 580, 7.5
_BUILD_FOR_OLD_CARDS = f'"torch==2.14.*" torchvision --index-url {_INDEX}/cu126'


class Card(NamedTuple):
    """A figure that the driver does not give is infinite."""

    name: str
    driver: float
    capability: float


def cards_of_the_driver() -> list[Card]:
    if not (program := shutil.which("nvidia-smi")):
        return []
    for query in ("name,driver_version,compute_cap", "name,driver_version"):  # an old driver lacks the last
        asked = subprocess.run(
            [program, f"--query-gpu={query}", "--format=csv,noheader"], capture_output=True, text=True
        )
        if not asked.returncode:
            rows = ([*line.split(","), "", ""] for line in asked.stdout.strip().splitlines())
            return [Card(name.strip(), _number(driver), _number(capability)) for name, driver, capability, *_ in rows]
    return []


def _number(version: str) -> float:
    try:
        return float(".".join(version.split(".")[:2]))
    except ValueError:
        return float("inf")


def idle_cards() -> tuple[str, str] | None:
    """For a machine on which PyTorch has no card to use: the names of any that it has, and the remedy."""
    if not (cards := cards_of_the_driver()):
        return None
    import torch

    best = max(cards, key=lambda card: card.capability)
    if best.capability < _OLDEST_CARD:
        remedy = (
            f"Only an older PyTorch runs on it, with which leafdata is not tested: {_install(_BUILD_FOR_OLD_CARDS)}"
        )
    elif best.driver < _OLDEST_DRIVER:
        then = "" if torch.version.cuda else f" Then run: {_install(_BUILD)}"
        remedy = f"Update its NVIDIA driver from {best.driver:g} to {_OLDEST_DRIVER} or later.{then}"
    elif torch.version.cuda and "CUDA_VISIBLE_DEVICES" in os.environ:
        remedy = "CUDA_VISIBLE_DEVICES may be hiding it. Unset that."
    else:
        remedy = f"Install PyTorch for CUDA: {_install(_BUILD)}"
    return listed(dict.fromkeys(card.name for card in cards)), remedy


def _install(packages: str) -> str:
    """Into the very environment that is running."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    if importlib.util.find_spec("pip"):
        return f"{python} -m pip install --upgrade {packages}"
    return f"uv pip install --python {python} --reinstall-package torch --reinstall-package torchvision {packages}"
