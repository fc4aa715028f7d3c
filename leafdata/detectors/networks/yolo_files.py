"""Reads Ultralytics' model files, without running code that they may hold."""

import json
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import torch  # before Ultralytics, which would otherwise hold it to one thread
import yaml
from ultralytics.nn import tasks
from ultralytics.nn.tasks import guess_model_scale, torch_safe_load, yaml_model_load
from ultralytics.utils import downloads

from leafdata.core.errors import LeafdataError
from leafdata.core.text import read_text
from leafdata.detectors.base import NetworkConfig

_DETECTION_HEADS = ("Detect", "v10Detect", "RTDETRDecoder")
_CHANGING = threading.Lock()


def stock_configuration(name: str) -> NetworkConfig:
    from ultralytics.utils import ROOT

    # By its full path, or a file of that name in the current folder would be read.
    family = next(path for path in (ROOT / "cfg/models").glob("*/*.yaml") if path.stem in (name, name[:-1]))
    return dict(yaml_model_load(family.with_stem(name))) | {"yaml_file": f"{name}.yaml"}


def checkpoint(file: Path) -> Any:
    try:
        # Left to find the file itself, Ultralytics drops any apostrophe from its path.
        with _changed(downloads, "attempt_download_asset", str):
            stored, _ = torch_safe_load(str(file.resolve()), safe_only=True)
    except Exception as error:
        cause = str(error).splitlines()[0].removeprefix("ERROR ❌️ ")
        raise LeafdataError(f"{file} is not a checkpoint of stock Ultralytics layers: {cause}") from error
    if not isinstance(model := stored.get("ema") or stored.get("model"), torch.nn.Module):
        raise LeafdataError(f"{file} is not a checkpoint of stock Ultralytics layers: it holds no whole model.")
    return model.float()


def running_no_code() -> AbstractContextManager[None]:
    """For building a network from a file's layers, where Ultralytics would otherwise `eval` its activation.

    It reads its own switch for that only once, which is too early if the caller has imported it.
    """
    return _changed(tasks, "SAFE_LOAD", True)


@contextmanager
def _changed(module: ModuleType, name: str, value: object) -> Iterator[None]:
    with _CHANGING:
        before = getattr(module, name)
        setattr(module, name, value)
        try:
            yield
        finally:
            setattr(module, name, before)


def configuration_in(file: Path) -> NetworkConfig:
    document: Any = getattr(checkpoint(file), "yaml", None) if file.suffix.lower() == ".pt" else _parsed(file)
    try:
        head = document["head"][-1][2] if document["backbone"] else None
    except (TypeError, LookupError) as error:
        raise LeafdataError(
            f"{file} is not an Ultralytics model: it needs the layers `backbone` and `head`."
        ) from error
    if head not in _DETECTION_HEADS:
        raise LeafdataError(f"{file} ends in {head}, so it is not a detector of boxes.")
    scales = list(document.get("scales") or ())
    scale = document.get("scale") or guess_model_scale(file) or (scales[0] if len(scales) == 1 else "")
    if scales and scale not in scales:
        smallest = min(scales, key=document["scales"].get)
        raise LeafdataError(f"{file} has the scales {', '.join(scales)}. Choose one with a line `scale: {smallest}`.")
    plain: NetworkConfig = json.loads(json.dumps(document, default=str))
    return plain | {"scale": scale, "yaml_file": file.name}


def _parsed(file: Path) -> Any:
    try:
        return yaml.safe_load(read_text(file, None))
    except yaml.YAMLError as error:
        raise LeafdataError(f"{file} is not valid YAML: {getattr(error, 'problem', error)}.") from error
