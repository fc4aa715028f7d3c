"""Makes the benchmarks' datasets, once, and keeps them in the system's temporary folder."""

import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
from altering import heavily_altered

from leafdata.core.files import new_folder
from leafdata.core.parallel import in_threads

KEPT_IN = Path(tempfile.gettempdir(), "leafdata-benchmarks")


def real_data():
    return Path(os.environ["LEAFDATA_TEST_DATA"]).resolve()


def _yolo_source(name, photos, draw, quality):
    """`draw(number, random)` gives a picture. Each has one to four boxes, of five classes."""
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
            boxes = np.c_[random.uniform(0.25, 0.75, (4, 2)), random.uniform(0.05, 0.5, (4, 2))][
                : random.integers(1, 5)
            ]
            rows = [f"{random.integers(5)} " + " ".join(f"{value:.6f}" for value in box) for box in boxes]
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

    return _yolo_source("distinct", photos, draw, 75)


def camera_photos(photos):
    """Real photos cut anew to 12 megapixels."""
    paths = sorted(real_data().glob("roboflow-cacao/**/*.jpg"))
    return _yolo_source("12mp", photos, _cut_from(paths, (4000, 3000)), 92)
