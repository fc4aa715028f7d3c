"""The optimiser settings that each family's authors train with. A YOLO's are the default recipe's."""

from collections.abc import Collection, Mapping

from leafdata.core.recipe import Training

_DETR = {"optimizer": "AdamW", "lr0": 1e-4, "momentum": 0.9, "weight_decay": 1e-4, "max_gradient": 0.1}
_SGD = {"optimizer": "SGD", "momentum": 0.9}
_SGD_BATCH = 16  # that torchvision's rates are for. Its losses are means, so batches that are added up scale the step.
_SETTINGS: dict[str, Mapping[str, object]] = {
    "rtdetr": _DETR | {"backbone_lr": 0.1},
    "detr": _DETR | {"backbone_lr": 0.1},
    "rtdetrv2-s": _DETR,
    "d-fine-s": _DETR | {"lr0": 2.5e-4, "weight_decay": 1.25e-4, "backbone_lr": 0.5},
    "rf-detr-n": _DETR,
    "fasterrcnn": _SGD | {"lr0": 0.02, "weight_decay": 1e-4},
    "retinanet": _SGD | {"lr0": 0.01, "weight_decay": 1e-4},
    "ssd300": _SGD | {"lr0": 0.001, "weight_decay": 5e-4},  # 0.002 at batch 32
    "ssdlite320": _SGD | {"lr0": 0.0125, "weight_decay": 4e-5},  # 0.15 at batch 192
    "timm": {"backbone_lr": 0.25},  # ours
}


def published_settings(family: str, settings: Training, stated: Collection[str]) -> dict[str, object]:
    """Those that the user has not `stated`. With another optimiser they would mean nothing, so there are none."""
    own = dict(_SETTINGS.get(family, {}))
    if own.get("optimizer", settings.optimizer) != settings.optimizer and "optimizer" in stated:
        return {}
    if own.get("optimizer") == "SGD":
        own["lr0"] = own["lr0"] * settings.batch / _SGD_BATCH  # type: ignore[operator]
    if not settings.pretrained:  # a backbone is spared only for what it has learnt
        own.pop("backbone_lr", None)
    return {key: value for key, value in own.items() if key not in stated}
