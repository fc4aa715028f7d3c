"""Builds, measures, stores and loads networks."""

import importlib
import io
from pathlib import Path

import torch

from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_bytes
from leafdata.detectors.base import Cost, NetworkConfig
from leafdata.detectors.networks.base import Network
from leafdata.detectors.parts import Parts

WEIGHTS_FILE = "weights.pt"
_MODULE_OF_FAMILY = {"ultralytics": "yolo", "torchvision": "torchvision_models", "detr": "detr"}


def build(configuration: NetworkConfig) -> Network:
    module = importlib.import_module(f"{__package__}.{_MODULE_OF_FAMILY[configuration.get('family', 'ultralytics')]}")
    network: Network = module.build(configuration)
    return network


def cost(configuration: NetworkConfig) -> Cost:
    with torch.random.fork_rng(devices=[]):
        # How many regions a two-stage network proposes depends on its weights. `manual_seed` would seed the GPUs too.
        torch.default_generator.manual_seed(0)
        network = build(configuration).for_prediction()
        parameters = sum(weights.numel() for weights in network.parameters())
        return Cost(parameters, round(network.gflops(), 2), round(2 * parameters / 1e6, 1))


def start_from(network: Network, file: Path) -> float:
    """Load each tensor that fits by name and shape, and return the share of the parameters that they fill."""
    own = network.inner.state_dict()
    fitting = {
        name: values
        for name, values in network.weights_in(file).items()
        if name in own and own[name].shape == values.shape
    }
    sizes = {name: weights.numel() for name, weights in network.inner.named_parameters()}
    if not fitting.keys() & sizes.keys():
        raise LeafdataError(f"{file} holds no weights that fit this model.")
    network.inner.load_state_dict(fitting, strict=False)
    network.continue_as_published()
    return float(sum(sizes.get(name, 0) for name in fitting) / sum(sizes.values()))


def write_tensors(path: Path, document: object) -> None:
    buffer = io.BytesIO()
    torch.save(document, buffer)
    write_bytes(path, buffer.getbuffer(), durably=True)


def save(network: Network, state: dict[str, torch.Tensor], folder: Path) -> None:
    """Store plain data, not pickled classes, so that it loads safely and in later versions."""
    plain = {key: value for key, value in network.configuration.items() if key != "parts"}
    stored = {"configuration": plain, "state": state, "imgsz": network.side}
    write_tensors(folder / WEIGHTS_FILE, stored)


def load(folder: Path, parts: Parts) -> Network:
    stored = torch.load(folder / WEIGHTS_FILE, map_location="cpu", weights_only=True)
    network = build(stored["configuration"] | {"imgsz": stored["imgsz"], "parts": parts})
    network.inner.load_state_dict(stored["state"])
    return network
