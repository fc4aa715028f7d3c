"""How `0.3.zip` was made: run in an empty folder, with leafdata 0.3.0 (commit f2516a7) installed.

It is here as a record. A later leafdata would write a later format, so never use it to make the zip again.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

NETWORK = """
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, ECA, []]
head:
  - [[3], 1, Detect, [nc]]
reg_max: 4
"""
DETECTOR = """
import numpy as np

class Patches:
    def train(self, lesson):
        self.settings = lesson.settings

    def predict(self, pictures):
        for picture in pictures:
            rows = []
            for kind, channel in enumerate((0, 2)):
                y, x = np.nonzero(picture[..., channel] > 200)
                if len(x) > self.settings.imgsz:
                    rows.append([x.min(), y.min(), x.max() + len(x) % 9, y.max() + 1, len(x) % 50 / 60 + 0.1, kind])
            yield rows
"""
SMALL = "--imgsz 64 --batch 4 --device cpu"
STUDY = f"eval -m tiny.yaml -m mine=mine.py:Patches --kfold 2 --ttest --by plot --epochs 40 {SMALL}"


def leafdata(line):
    done = subprocess.run(
        [sys.executable, "-m", "leafdata", *line.split(), "--json"], stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout)


def draw(number, name, label=None, mirrored=False):
    random, kind = np.random.default_rng(number), number % 2
    layers = [Image.fromarray(random.integers(0, 180, (cells, cells, 3), np.uint8)) for cells in (6, 16)]
    picture = Image.blend(*(layer.resize((100, 80), Image.Resampling.BICUBIC) for layer in layers), 0.6)
    x, y = random.integers(5, 45, 2).tolist()
    picture.paste([(240, 30, 30), (30, 30, 240)][kind], (x, y, x + 30, y + 30))
    picture, x = (ImageOps.mirror(picture), 70 - x) if mirrored else (picture, x)
    box = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + 30}</xmax><ymax>{y + 30}</ymax>"
    labels = f"<object><name>{label or ['rust', 'scab'][kind]}</name><bndbox>{box}</bndbox></object>"
    Path(name).parent.mkdir(exist_ok=True)
    picture.save(f"{name}.jpg")
    Path(f"{name}.xml").write_text(f"<annotation>{labels}</annotation>")


for number in range(16):
    draw(number, f"field/IMG_{1000 + number}")
draw(0, "field/mirrored", mirrored=True)
draw(1, "field/twin", "rust")
draw(99, "new/IMG_2000")
Path("field/README.txt").write_text("License: CC0\n")
Path("plots.csv").write_text("file,plot\n" + "".join(f"IMG_{1000 + n}.jpg,{'ab'[n // 8]}\n" for n in range(16)))
Path("tiny.yaml").write_text(NETWORK)
Path("mine.py").write_text(DETECTOR)

leafdata("ingest field --metadata plots.csv --rename scab=tavelure")
leafdata("check --imgsz 64")
leafdata("exclude IMG_1002.jpg --reason blurred")
leafdata("include IMG_1001.jpg")
leafdata("join IMG_1004.jpg IMG_1005.jpg")
leafdata("split --ratio 6:2:2 --kfold 2")
leafdata("augment")
leafdata(f"eval -m yolov8n -m cm-yolo --epochs 1 {SMALL} --out unkept")
leafdata(f"{STUDY} --out expected/results")
leafdata("export expected/tables --format csv")
leafdata("export fold --format coco --fold 1")
said = {"status": leafdata("status"), "split": leafdata("split")}
for model in ("tiny.yaml", "mine"):
    said[model] = leafdata(f"predict new -m {model} --confidence 0 --device cpu --out unkept/{model}")["boxes"][:10]
Path("expected/said.json").write_text(json.dumps(said))

# For size: what can be made again, and the two full-size models' weights.
leafdata("clean")
for folder in ("unkept", "fold", "field", "expected/results/figures", "__pycache__"):
    shutil.rmtree(folder, ignore_errors=True)
for file in (*Path().glob("leafdata-workspace/*.html"), *Path().glob("leafdata-workspace/runs/jobs/*yolo*/model/*.pt")):
    file.unlink()
report = Path("expected/results/report.html")
report.write_text(re.sub(r'"data:[^"]*"', '""', report.read_text("utf-8")), "utf-8")
shutil.make_archive("../0.3", "zip")
