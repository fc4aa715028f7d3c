"""What a user would run instead: `python peers.py NAME SOURCE`. Each checks that it did the whole job."""

import os
import sys
from pathlib import Path

from leafdata.core.offline import switches


def photos_in(source):
    return sorted(path for path in Path(source).rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))


def fiftyone_import(source, kind=None):
    """Of masks it makes boxes too, since that is the job."""
    import fiftyone

    if kind is None:
        dataset = fiftyone.Dataset.from_dir(source, fiftyone.types.YOLOv5Dataset, yaml_path="data.yaml", split="train")
    else:
        dataset = fiftyone.Dataset.from_dir(source, getattr(fiftyone.types, kind))
    if kind == "ImageSegmentationDirectory":
        from fiftyone.utils.labels import segmentations_to_detections

        names = dict(enumerate(Path(source, "classes.txt").read_text().split(), 1))
        segmentations_to_detections(dataset, "ground_truth", "boxes", names, mask_types="thing")
    assert len(dataset) == len(photos_in(source if kind is None else Path(source, "data")))


def cleanvision_issues(source):
    from cleanvision import Imagelab

    lab = Imagelab(data_path=source)
    lab.find_issues()
    assert len(lab.issues) == len(photos_in(source))


def mobilenet_embeddings(source):
    """The embedding pass alone, with no search. Random weights take as long as trained ones."""
    import torch
    from PIL import Image
    from torchvision import models, transforms

    network = models.mobilenet_v3_small().eval().to(memory_format=torch.channels_last)
    network.classifier = torch.nn.Identity()
    prepare, paths = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor()]), photos_in(source)
    with torch.inference_mode():
        batches = (paths[start : start + 32] for start in range(0, len(paths), 32))
        found = [
            network(torch.stack([prepare(Image.open(path).convert("RGB")) for path in batch])) for batch in batches
        ]
    assert len(torch.cat(found)) == len(paths)


def plain_albumentations(source, recipe, copies):
    """The script that its documentation leads to: one process, each photo read once, the recipe's transforms."""
    import albumentations
    import cv2
    import numpy as np
    import yaml

    entries = yaml.safe_load(Path(recipe).read_text())["augment"]["transforms"]
    steps = [getattr(albumentations, name)(**arguments) for entry in entries for name, arguments in entry.items()]
    pipeline = albumentations.Compose(steps, albumentations.BboxParams("yolo", ["classes"], clip=True), seed=0)
    Path("plain").mkdir()
    for path in photos_in(source):
        image = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)
        rows = np.loadtxt(path.parents[1] / "labels" / f"{path.stem}.txt", ndmin=2)
        for number in range(int(copies)):
            made = pipeline(image=image, bboxes=rows[:, 1:], classes=rows[:, 0])
            cv2.imwrite(f"plain/{path.stem}_{number}.jpg", cv2.cvtColor(made["image"], cv2.COLOR_RGB2BGR))
            np.savetxt(f"plain/{path.stem}_{number}.txt", np.c_[made["classes"], made["bboxes"]], "%.6g")
    assert len(photos_in("plain")) == int(copies) * len(photos_in(source))


def sahi_predictions(source, weights, tile):
    """With the whole photo too, as is its default."""
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    tile = int(tile)
    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=weights, confidence_threshold=0.25, image_size=tile, device="cpu"
    )
    found = [get_sliced_prediction(str(path), model, tile, tile, 0.2, 0.2, verbose=0) for path in photos_in(source)]
    assert any(each.object_prediction_list for each in found)


def pycocotools_scores(truth, said):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    _coco_summary(COCO, COCOeval, truth, said)


def hotcoco_scores(truth, said):
    from hotcoco import COCO, COCOeval

    _coco_summary(COCO, COCOeval, truth, said)


def _coco_summary(dataset, evaluator, truth, said):
    reference = dataset(truth)
    evaluation = evaluator(reference, reference.loadRes(said), "bbox")
    for step in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        step()
    Path("theirs.txt").write_text(repr(float(evaluation.stats[0])))


def hotcoco_comparison(truth, *models):
    import hotcoco

    reference = hotcoco.COCO(truth)
    evaluations = [hotcoco.COCOeval(reference, reference.load_res(said), "bbox") for said in models]
    for evaluation in evaluations:
        evaluation.evaluate()
        assert evaluation.tide_errors()["counts"]
    assert hotcoco.compare(*evaluations, n_bootstrap=1000)["ci"]


def stock_ultralytics(settings, device, *runs):
    """The usual loop: for each `DATASET:SEED`, train YOLOv8n and save its boxes for val and test."""
    import json
    import shutil

    import matplotlib
    from ultralytics import YOLO
    from ultralytics.utils import USER_CONFIG_DIR

    shutil.copy(
        Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), USER_CONFIG_DIR / "Arial.ttf"
    )  # or it downloads one
    same = {"augmentations": [], "plots": False, "device": device, "amp": False if device == "cpu" else "bf16"}
    same["workers"] = min(8, os.process_cpu_count())  # it would count cores that it may not use
    for dataset, _, seed in (run.rpartition(":") for run in runs):
        model, data = YOLO("yolov8n.yaml"), f"{dataset}/data.yaml"
        model.train(data=data, seed=int(seed), save_dir=f"stock-{dataset}-{seed}", **json.loads(settings), **same)
        model.val(
            data=data, split="test", save_json=True, save_dir=f"stock-{dataset}-{seed}/test", plots=False, device=device
        )


if __name__ == "__main__":
    os.environ.update(switches())
    globals()[sys.argv[1]](*sys.argv[2:])
