"""Detectors by name. Looking one up imports nothing heavy."""

from leafdata.core.errors import LeafdataError, suggestion
from leafdata.detectors.base import Detector
from leafdata.detectors.stock import STOCK_MODELS

_DETECTORS: dict[str, Detector] = {model.name: model for model in STOCK_MODELS}


def names() -> list[str]:
    return list(_DETECTORS)


def find(name: str) -> Detector:
    if name not in _DETECTORS:
        raise LeafdataError(f"There is no model {name}.{suggestion(name, _DETECTORS)} `leafdata models` lists all.")
    return _DETECTORS[name]
