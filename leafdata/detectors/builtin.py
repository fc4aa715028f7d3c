"""The detectors that leafdata's own loop trains. Nothing heavy is imported until one is built."""

import importlib.util
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from leafdata.core.errors import LeafdataError
from leafdata.core.fingerprint import content_hash
from leafdata.detectors import pretrained, revisions
from leafdata.detectors.base import Cost, Facts, NetworkConfig, Predictor, TrainContext
from leafdata.detectors.part_files import PartFile
from leafdata.detectors.parts import Parts
from leafdata.detectors.yolo_spec import FAMILY_OF, TIMM, YoloSpec

if TYPE_CHECKING:
    from leafdata.detectors.networks.inference import NetworkPredictor

TORCHVISION_MODELS = {
    "faster-rcnn": "fasterrcnn_resnet50_fpn",
    "faster-rcnn-mobile": "fasterrcnn_mobilenet_v3_large_fpn",
    "retinanet": "retinanet_resnet50_fpn",
    "ssd": "ssd300_vgg16",
    "ssdlite": "ssdlite320_mobilenet_v3_large",
}
DETRS = {
    "detr": "facebook/detr-resnet-50",
    "rtdetrv2-s": "PekingU/rtdetr_v2_r18vd",
    "d-fine-s": "ustc-community/dfine-small-coco",
    "rf-detr-n": "Roboflow/rf-detr-nano",
}


class NetworkDetector(ABC):
    @property
    def family(self) -> str:
        """Whose published settings it trains with."""
        return "yolo"

    @property
    def parts(self) -> Parts:
        """The user's own that it has."""
        return {}

    @abstractmethod
    def _configuration(self) -> NetworkConfig: ...

    @abstractmethod
    def _code_parts(self) -> list[str]: ...

    def revisions(self) -> dict[str, str]:
        """Of each part of leafdata's code that its jobs run."""
        return revisions.revisions(["loop", *self._code_parts()])

    def configuration(self, classes: int, imgsz: int) -> NetworkConfig:
        return self._configuration() | {"nc": classes, "imgsz": imgsz, "parts": self.parts}

    def cost(self, classes: int, imgsz: int) -> Cost:
        configuration = self.configuration(classes, imgsz)
        from leafdata.detectors.networks import factory

        return factory.cost(configuration)

    def train(self, context: TrainContext) -> Facts:
        configuration = self.configuration(len(context.classes), context.settings.imgsz)
        from leafdata.detectors.training import loop

        return loop.train(configuration, context)

    def load(self, folder: Path, device: str, most_boxes: int) -> NetworkPredictor:
        from leafdata.detectors.networks import factory, inference

        return inference.NetworkPredictor(factory.load(folder, self.parts).for_prediction(), device, most_boxes)

    def untrained(self, classes: int, imgsz: int, device: str) -> Predictor:
        configuration = self.configuration(classes, imgsz)
        from leafdata.detectors.networks import factory, inference

        return inference.NetworkPredictor(factory.build(configuration).for_prediction(), device, 300)


@dataclass(frozen=True)
class Yolo(NetworkDetector):
    """An Ultralytics model, or a variant of one."""

    spec: YoloSpec
    homes: tuple[PartFile, ...] = ()  # of the user's parts

    @property
    def family(self) -> str:
        return "rtdetr" if FAMILY_OF[self.spec.base] == "rtdetr" else "timm" if self.spec.backbone else "yolo"

    @property
    def parts(self) -> Parts:
        return {name: part for home in self.homes for name, part in home.parts.items() if name in self.spec.own_parts}

    def definition(self) -> str:
        if self.spec.backbone:
            pretrained.timm_repository(self.spec.backbone)
        return ":".join([self.spec.name, *(home.definition() for home in self.homes)])

    def check(self, imgsz: int) -> None:
        """Fail now if a part of the user's, or a backbone, does not work at this size."""
        self.definition()
        if self.homes:
            configuration = self.configuration(2, imgsz)
            from leafdata.detectors.networks import part_checks

            part_checks.check(configuration, {file for home in self.homes for file in home.files()[1]})
        elif self.spec.backbone:
            try:
                self.untrained(2, imgsz, "cpu")([np.zeros((imgsz, imgsz, 3), np.uint8)])
            except (RuntimeError, AssertionError, TypeError, ValueError) as error:
                cause = str(error).partition("\n")[0].rstrip(".")
                raise LeafdataError(f"{self.spec.name} does not work at {imgsz} px: {cause}.") from error

    def pretrained_weights(self, download: bool = True) -> Path:
        if self.spec.backbone:
            return pretrained.timm_weights(self.spec.backbone, download)
        return pretrained.ultralytics_weights(self.spec.base, download)

    def _code_parts(self) -> list[str]:
        names = (option.partition("@")[0] for option in self.spec.options)
        options = ["timm" if name.startswith(TIMM) else name for name in names if name not in self.parts]
        levels = ["level"] if self.spec.backbone else []
        return ["ultralytics", *(["layouts", *options, *levels] if self.spec.options else [])]

    def _configuration(self) -> NetworkConfig:
        from leafdata.detectors.networks import yolo_files
        from leafdata.detectors.papers import layouts

        return layouts.modified(yolo_files.stock_configuration(self.spec.base), self.spec)


@dataclass(frozen=True)
class YoloFile(NetworkDetector):
    """A user's Ultralytics `.yaml` or `.pt`. Once trained, it no longer needs that file."""

    path: Path

    @property
    def family(self) -> str:
        return "rtdetr" if self._configuration()["head"][-1][2] == "RTDETRDecoder" else "yolo"

    @property
    def has_weights(self) -> bool:
        return self.path.suffix.lower() == ".pt"

    def definition(self) -> str:
        """It is built once, so that a fault in the file is found before any job starts. Its name may tell its scale."""
        self.cost(1, 128)
        return f"{self.path.name}:{content_hash(self._existing().read_bytes())}"

    def cost(self, classes: int, imgsz: int) -> Cost:
        try:
            return super().cost(classes, imgsz)
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            cause = (
                f"there is no layer {error}" if isinstance(error, KeyError) else str(error).removeprefix("ERROR ❌️ ")
            )
            raise LeafdataError(f"{self.path} cannot be built: {cause.splitlines()[0].rstrip('.')}.") from error

    def pretrained_weights(self, download: bool = True) -> Path:
        if not self.has_weights:
            raise LeafdataError(f"{self.path} holds no weights for --pretrained. Name a .pt file of that model.")
        return self._existing()

    def _configuration(self) -> NetworkConfig:
        from leafdata.detectors.networks import yolo_files

        return yolo_files.configuration_in(self._existing())

    def _code_parts(self) -> list[str]:
        table = self._configuration()
        named = {*(row[2].lower() for row in table["backbone"] + table["head"]), table.get("box_loss", "")}
        return ["ultralytics", *sorted(filter(revisions.has_code, named))]

    def _existing(self) -> Path:
        if not self.path.is_file():
            raise LeafdataError(f"The model file {self.path} does not exist.")
        return self.path


@dataclass(frozen=True)
class Torchvision(NetworkDetector):
    builder: str

    @property
    def family(self) -> str:
        return self.builder.partition("_")[0]

    def definition(self) -> str:
        return f"torchvision:{self.builder}"

    def pretrained_weights(self, download: bool = True) -> Path:
        return pretrained.torchvision_weights(self.builder, download)

    def _code_parts(self) -> list[str]:
        return ["torchvision"]

    def _configuration(self) -> NetworkConfig:
        return {"family": "torchvision", "builder": self.builder}


@dataclass(frozen=True)
class Detr(NetworkDetector):
    """One of transformers' detectors."""

    name: str

    @staticmethod
    def installed() -> bool:
        return importlib.util.find_spec("transformers") is not None

    @property
    def family(self) -> str:
        return self.name

    def definition(self) -> str:
        self._require_extra()
        return f"transformers:{DETRS[self.name].partition('/')[2]}"

    def pretrained_weights(self, download: bool = True) -> Path:
        return pretrained.hub_weights(DETRS[self.name], download)

    def _code_parts(self) -> list[str]:
        return ["detr"]

    def _configuration(self) -> NetworkConfig:
        self._require_extra()
        return {"family": "detr", "model": self.name}

    def _require_extra(self) -> None:
        if not self.installed():
            raise LeafdataError(f'{self.name} needs an extra. In leafdata\'s folder: pip install ".[detr]"')
