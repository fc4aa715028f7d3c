"""Small studies for tests, and ways to rewrite what their models predicted."""

from html.parser import HTMLParser
from pathlib import Path

import numpy as np

from helpers.datasets import encoded, texture, voc, write

EXAMPLES = Path(__file__).parents[2] / "examples"
OWN = f"{EXAMPLES / 'own_detector.py'}:ColourPatches"
MODELS = ["yolov8n", "cm-yolo"]
TINY = {"epochs": 1, "imgsz": 64, "batch": 8, "device": "cpu"}
STUDY = {"kfold": 2, "ttest": True, "out": "results", **TINY}
MARKUP = "=<script>alert(1)</script> $x^$ 100% a_b|c \\input{x} 葉"
MINE = "a=own.py:Mine"
# It learns nothing, and boxes the place where `labelled` puts its first box.
FIXED = """
class Mine:
    def train(self, context):
        self.epochs = context.settings.epochs
        {training}

    def predict(self, pictures):
        sizes = (each.shape[:2] for each in pictures)
        return [[[0.1 * width, height / 8, 0.4 * width, height / 2, {score}, 0]] for height, width in sizes]
"""


def own_model(score="0.5", training="", file="own.py"):
    write(".", {file: FIXED.format(score=score, training=training)})


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def answer(study, job, boxes_of):
    """Replace a job's predictions. `boxes_of(image, true boxes)` gives rows of corners, score and class."""
    found = {}
    for image, boxes in study.dataset.records():
        rows = np.array(boxes_of(image, boxes), float).reshape(-1, 6)
        found[image["sha256"][:20]] = rows / [image["width"], image["height"], image["width"], image["height"], 1, 1]
    path = study.folder(job).predictions(job.predictions)
    counts = [len(rows) for rows in found.values()]
    np.savez(path, pictures=list(found), counts=counts, boxes=np.concatenate(list(found.values())))


def truth_at(study, score):
    classes = study.record.classes
    return lambda _, boxes: [[b["x1"], b["y1"], b["x2"], b["y2"], score, classes.index(b["class"])] for b in boxes]


def answer_with_every_error(study):
    """Each model errs in its own way on each photo, by the photo's number."""
    for job in study.record.jobs:
        shift = study.record.recipe.models.index(job.model)

        def boxes_of(image, boxes, shift=shift):
            first, *rest = truth_at(study, 0.9)(image, boxes)
            moved, other = np.add(first, [18, 0, 18, 0, 0, 0]), np.array([*first[:5], 1 - first[5]])
            both = [*moved[:5], other[5]]
            ways = [[], [other], [moved], [first, both], [first] * 4, [first, [70, 55, 90, 75, 0.9, 0]], [first]]
            return [*ways[(int(image["source_path"][4:8]) + shift) % 7], *rest]

        answer(study, job, boxes_of)


def patches(root, numbers, names=("rust", "scab")):
    """Photos with a red or a blue patch on a dull texture, which the example's detector can learn."""
    files = {}
    for number in numbers:
        picture, kind = texture(number).point(lambda level: level // 2), number % len(names)
        box = (5 + number % 40, 5 + number * 7 % 30, 35 + number % 40, 35 + number * 7 % 30)
        picture.paste([(240, 30, 30), (30, 30, 240), (240, 240, 30)][kind], box)
        files |= {f"IMG_{number}.jpg": encoded(picture, quality=95), f"IMG_{number}.xml": voc((names[kind], *box))}
    return write(root, files)
