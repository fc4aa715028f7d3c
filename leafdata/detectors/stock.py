"""The detectors that Ultralytics ships."""

from dataclasses import dataclass
from pathlib import Path

from leafdata.core.offline import silence_dependencies
from leafdata.detectors.base import Cost, Lesson, Predictor

_SIZES_OF_FAMILY = {
    "yolov3": ["", "-tiny", "-spp"],
    "yolov5": list("nsmlx"),
    "yolov6": list("nsmlx"),
    "yolov8": list("nsmlx"),
    "yolov9": list("tsmce"),
    "yolov10": list("nsmblx"),
    "yolo11": list("nsmlx"),
    "yolo12": list("nsmlx"),
    "yolo26": list("nsmlx"),
    "rtdetr": ["-l", "-x"],
}


@dataclass(frozen=True)
class StockModel:
    """An Ultralytics model, built from its configuration alone: nothing is downloaded."""

    name: str

    @property
    def definition(self) -> str:
        return f"ultralytics:{self.name}"

    def cost(self, classes: int, imgsz: int) -> Cost:
        silence_dependencies()
        from leafdata.detectors import ultralytics_network

        return ultralytics_network.cost(ultralytics_network.configuration(self.name), classes, imgsz)

    def train(self, lesson: Lesson) -> None:
        silence_dependencies()
        from leafdata.detectors import ultralytics_network, ultralytics_training

        ultralytics_training.train(ultralytics_network.configuration(self.name), lesson)

    def load(self, folder: Path, device: str, most_boxes: int) -> Predictor:
        silence_dependencies()
        from leafdata.detectors import ultralytics_network

        return ultralytics_network.TrainedNetwork(folder, device, most_boxes)


STOCK_MODELS = [StockModel(family + size) for family, sizes in _SIZES_OF_FAMILY.items() for size in sizes]
