"""Writes a network as a `.pt` file that needs no leafdata."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

import torch

from leafdata.detectors.networks.base import Network


def is_stock(network: Network) -> bool:
    """Whether it is made of Ultralytics' own layers alone."""
    homes = {type(layer).__module__.partition(".")[0] for layer in network.inner.modules()}
    return "family" not in network.configuration and homes <= {"torch", "ultralytics"}


def to_checkpoint(network: Network, classes: Sequence[str]) -> bytes:
    """Ultralytics' own for a stock network, and otherwise its tensors and layer table as plain data. In float32."""
    names, table = (
        dict(enumerate(classes)),
        {key: value for key, value in network.configuration.items() if key != "parts"},
    )
    stored: dict[str, object] = {"configuration": table, "state": network.inner.state_dict(), "names": names}
    if is_stock(network):
        model, settings = network.inner, {"task": "detect", "imgsz": network.side}
        model.names, model.args, model.yaml = names, settings, table | {"channels": 3}
        made = {"date": datetime.now(UTC).isoformat(), "version": version("ultralytics")}
        stored = {"model": model, "train_args": settings, "epoch": -1, **made}
    torch.save(stored, buffer := io.BytesIO())
    return buffer.getvalue()
