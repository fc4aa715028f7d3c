"""Finds pretrained weights. This is the only use of the network, and only `pretrained` leads here."""

import os
import posixpath
from http.client import HTTPException
from pathlib import Path

from leafdata.core.errors import LeafdataError, suggestion
from leafdata.core.files import write_bytes

_ULTRALYTICS_ASSETS = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_HUB_FILE = "model.safetensors"


def ultralytics_weights(model: str, download: bool) -> Path:
    if model.startswith("yolov6"):
        raise LeafdataError(f"Ultralytics publishes no weights for {model}, so it cannot be --pretrained.")
    anchor_free = "u" if model.startswith(("yolov3", "yolov5")) else ""
    return _fetched(f"{_ULTRALYTICS_ASSETS}/{model}{anchor_free}.pt", download)


def torchvision_weights(builder: str, download: bool) -> Path:
    from torchvision.models import get_model_weights

    return _fetched(get_model_weights(builder).DEFAULT.url, download)


def timm_repository(name: str) -> str | None:
    """Where the hub has that model's weights, if it has any."""
    import timm

    try:
        known = timm.is_model(name) and timm.get_pretrained_cfg(name)
    except RuntimeError as error:  # the model has no such tag
        raise LeafdataError(f"timm/{name}: {error}") from error
    if not known:
        raise LeafdataError(f"timm has no model {name}.{suggestion(name, timm.list_models())}")
    return known.hf_hub_id or None


def timm_weights(name: str, download: bool) -> Path:
    if not (repository := timm_repository(name)):
        raise LeafdataError(f"timm publishes no weights for {name}, so it cannot be --pretrained.")
    return hub_weights(repository, download)


def hub_weights(repository: str, download: bool) -> Path:
    from huggingface_hub import snapshot_download

    try:
        wanted = ["config.json", "*.safetensors"]
        return Path(snapshot_download(repository, allow_patterns=wanted, local_files_only=not download), _HUB_FILE)
    except OSError as error:
        if not download:
            return Path(repository, _HUB_FILE)
        raise LeafdataError(f"{repository} cannot be downloaded from Hugging Face: {error}") from error


def _fetched(url: str, download: bool) -> Path:
    from urllib.request import urlopen

    import torch.hub

    folder = Path(os.environ.get("LEAFDATA_WEIGHTS") or Path(torch.hub.get_dir(), "checkpoints"))
    file = folder / posixpath.basename(url)
    if download and not file.is_file():
        try:
            with urlopen(url, timeout=60) as answer:
                write_bytes(file, answer.read())  # unlike torch.hub, this fails if the download is cut short
        except (OSError, HTTPException) as error:
            raise LeafdataError(f"{url} cannot be downloaded ({error}). Put that file in {folder}.") from error
    return file
