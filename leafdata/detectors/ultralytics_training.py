"""Trains with Ultralytics, minus its habits that would make a comparison unfair or touch the network."""

from typing import Any

import torch
import yaml
from ultralytics.data import build_yolo_dataset
from ultralytics.models.rtdetr.train import RTDETRTrainer
from ultralytics.models.yolo.detect import DetectionTrainer

from leafdata.core.errors import LeafdataError
from leafdata.detectors import ultralytics_network
from leafdata.detectors.base import Lesson
from leafdata.detectors.ultralytics_network import Configuration


def train(config: Configuration, lesson: Lesson) -> None:
    trainer = _TransformerTrainer if ultralytics_network.is_transformer(config) else _YoloTrainer
    trainer(config, lesson).train()


def _precision(device: str) -> str:
    """bfloat16 where the card has it. Ultralytics checks float16 with weights that it downloads."""
    native = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
    return "bf16" if native else "fp32"


class _Trainer(DetectionTrainer):  # type: ignore[misc]
    def __init__(self, config: Configuration, lesson: Lesson) -> None:
        self._config, self._lesson = config, lesson
        self._batches_done = 0
        self._best_state: dict[str, torch.Tensor] = {}
        fixed = {
            "model": config["yaml_file"],
            "data": str(lesson.data / "data.yaml"),
            "save_dir": str(lesson.out),
            "seed": lesson.seed,
            "device": lesson.device.removeprefix("cuda:"),
            "amp": _precision(lesson.device),
            "workers": min(8, lesson.threads),
            "nms": False if config.get("end2end") else None,
            "augmentations": [],  # or it adds blur and CLAHE because albumentations is installed
            "pretrained": False,
            "plots": False,
        }
        super().__init__(overrides=lesson.settings.model_dump() | fixed)
        torch.set_num_threads(lesson.threads)

    def get_dataset(self) -> dict[str, Any]:
        """Our own tree needs no checking, and the stock check downloads a font."""
        names = yaml.safe_load((self._lesson.data / "data.yaml").read_bytes())["names"]
        folders = {part: str(self._lesson.data / part / "images") for part in ("train", "val")}
        return {**folders, "path": self._lesson.data, "names": names, "nc": len(names), "channels": 3}

    def get_model(self, cfg: object = None, weights: object = None, verbose: bool = True) -> Any:
        network = ultralytics_network.build(self._config, self.data["nc"])
        return network.to(memory_format=torch.channels_last) if self.device.type == "cpu" else network

    def _build_train_pipeline(self) -> None:
        # Ultralytics comes back here with half the batch when memory runs out.
        if self.batch_size != self._lesson.settings.batch:
            raise LeafdataError(f"A batch of {self._lesson.settings.batch} does not fit in memory. Lower --batch.")
        super()._build_train_pipeline()

    def run_callbacks(self, event: str) -> None:
        """Report progress and stop on divergence. No logger or tracker is run."""
        if event == "on_train_batch_end":
            self._batches_done += 1
            self._lesson.on_progress(self._batches_done / len(self.train_loader))
        elif event == "on_train_epoch_end" and not all(loss.isfinite() for loss in self.tloss.values()):
            raise LeafdataError(f"Training diverged in epoch {self.epoch + 1}. Try a lower --set lr0=...")

    def save_model(self) -> bool:
        if self.fitness == self.best_fitness:
            self._best_state = {name: values.cpu().clone() for name, values in self.ema.ema.state_dict().items()}
        return True

    def final_eval(self) -> None:
        ultralytics_network.save(self._lesson.out, self.model.yaml, self._best_state, self.args.imgsz)
        self.csv.replace(self._lesson.out / "epochs.csv")
        self.wdir.rmdir()


class _YoloTrainer(_Trainer):
    def build_dataset(self, img_path: str, mode: str = "train", batch: int | None = None) -> Any:
        """Val pictures are squared as test pictures will be, so that the epoch kept is the best at that."""
        return build_yolo_dataset(self.args, img_path, batch, self.data, mode)


class _TransformerTrainer(_Trainer, RTDETRTrainer):  # type: ignore[misc]
    pass
