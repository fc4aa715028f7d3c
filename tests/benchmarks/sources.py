"""Makes the benchmarks' datasets, once, and keeps them in the system's temporary folder."""

import json
import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
from helpers.copies import heavily_altered

from benchmarks.guessing import usual_boxes
from leafdata.core.files import new_folder
from leafdata.core.parallel import in_threads

KEPT_IN = Path(tempfile.gettempdir(), "leafdata-benchmarks")


def real_data():
    return Path(os.environ["LEAFDATA_TEST_DATA"]).resolve()


def _yolo_source(name, photos, draw, quality, original_of=int):
    """`draw(number, random)` gives a picture. Each has one to four boxes of five classes; a copy has its original's."""
    root = KEPT_IN / f"{name}-{photos}"
    if root.exists():
        return root
    with new_folder(root) as folder:
        for kind in ("images", "labels"):
            (folder / "train" / kind).mkdir(parents=True)
        (folder / "data.yaml").write_text("train: train/images\nnames: [blight, mildew, rust, scab, spot]\n")

        def write(number):
            random = np.random.default_rng(number)
            cv2.imwrite(
                str(folder / f"train/images/{number:06}.jpg"), draw(number, random), [cv2.IMWRITE_JPEG_QUALITY, quality]
            )
            random = np.random.default_rng([original_of(number), 2])
            boxes = usual_boxes(random, 1)[0, : random.integers(1, 5)]
            rows = [f"{kind:.0f} {x:.6f} {y:.6f} {width:.6f} {height:.6f}" for kind, x, y, width, height in boxes]
            (folder / f"train/labels/{number:06}.txt").write_text("\n".join(rows))

        list(in_threads(write, range(photos)))
    return root


def _cut_from(paths, size):
    def draw(_, random):
        photo = cv2.imread(str(paths[random.integers(len(paths))]))
        top, left, bottom, right = (random.uniform(0, 0.1, 4) * np.tile(photo.shape[:2], 2)).astype(int)
        return cv2.resize(photo[top : -bottom - 1, left : -right - 1], size, interpolation=cv2.INTER_CUBIC)

    return draw


def web_photos(photos):
    """Real photos cut anew to 640 px, as Roboflow saves them."""
    paths = sorted(path for name in ("apple", "spots", "rice-pests") for path in real_data().glob(f"*{name}/**/*.jpg"))
    return _yolo_source("640px", photos, _cut_from(paths, (640, 640)), 75)


def distinct_photos(photos):
    """Drawn canopies of 320 px. Every tenth is a heavily altered copy of the one before it."""

    def canopy(number):
        random, picture = np.random.default_rng([number, 1]), np.full((320, 320, 3), 60, np.uint8)
        for x, y, long, short, angle, shade in random.integers(
            [0, 0, 8, 4, 0, 30], [320, 320, 45, 16, 180, 220], (250, 6)
        ).tolist():
            cv2.ellipse(picture, (x, y), (long, short), angle, 0, 360, (shade // 3, shade, shade // 2), -1)
        return cv2.blur(picture, (3, 3))

    def draw(number, random):
        return heavily_altered(canopy(number - 1), random) if number % 10 == 9 else canopy(number)

    return _yolo_source("canopies", photos, draw, 75, lambda number: number - (number % 10 == 9))


def camera_photos(photos):
    """Real photos cut anew to 12 megapixels."""
    paths = sorted(real_data().glob("roboflow-cacao/**/*.jpg"))
    return _yolo_source("12mp", photos, _cut_from(paths, (4000, 3000)), 92)


def large_photos(photos):
    """Different real leaves, enlarged to 12 megapixels, so that they can be split."""
    paths = sorted(real_data().glob("plantvillage/**/*.JPG"))[::3]
    return _yolo_source(
        "12mp-leaves", photos, lambda number, random: _cut_from([paths[number]], (4000, 3000))(0, random), 92
    )


def coco_predictions(images=5000, detections=100, classes=80):
    """A folder with `truth.json` and two models' results, `0.json` and `1.json`: seven true boxes to an image."""
    root, random = KEPT_IN / f"coco-{images}-{classes}", np.random.default_rng(0)
    if root.exists():
        return root

    def boxes(number):
        return np.c_[random.uniform(0, 400, (number, 2)), random.uniform(10, 200, (number, 2))]

    def entries(owners, kinds, places, **more):
        columns = {"image_id": owners + 1, "category_id": kinds + 1, "bbox": places.round(2), **more}
        return [
            dict(zip(columns, row, strict=True))
            for row in zip(*(each.tolist() for each in columns.values()), strict=True)
        ]

    owners, kinds, places = np.arange(images).repeat(7), random.integers(classes, size=7 * images), boxes(7 * images)
    flags = {"id": np.arange(len(owners)) + 1, "area": places[:, 2:].prod(1), "iscrowd": np.zeros_like(owners)}
    truth = {
        "info": {},
        "images": [
            {"id": number + 1, "file_name": f"{number}.jpg", "width": 640, "height": 640} for number in range(images)
        ],
        "annotations": entries(owners, kinds, places, **flags),
        "categories": [{"id": number + 1, "name": f"class{number:02}"} for number in range(classes)],
    }
    with new_folder(root) as folder:
        (folder / "truth.json").write_text(json.dumps(truth))
        for model in range(2):
            near = np.arange(images).repeat(detections) * 7 + random.integers(7, size=images * detections)
            aimed, right = random.random(len(near)) < 0.25, random.random(len(near)) < 0.8
            jitter = random.normal(0, 0.08 + 0.01 * model, (len(near), 4)) * np.tile(places[near, 2:], 2)
            said = np.where(aimed[:, None], places[near] + jitter, boxes(len(near)))
            names = np.where(aimed & right, kinds[near], random.integers(classes, size=len(near)))
            scores = (random.random(len(near)) ** np.where(aimed, 1, 6)).round(5)
            (folder / f"{model}.json").write_text(json.dumps(entries(owners[near], names, said, score=scores)))
    return root


def for_a_card():
    """A machine without a network may have been sent only the smaller set."""
    return next(path for name in ("roboflow-apple", "roboflow-spots") if (path := real_data() / name).exists())
