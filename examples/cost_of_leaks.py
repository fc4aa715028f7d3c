"""Measures what a leak adds to a score: `python cost_of_leaks.py roboflow-apple --epochs 50 --imgsz 128`.

For each seed the photos are split anew, and a model trains on one file of each training photo. It is then scored on:

- leaked: the other copies of its training photos, which a careless split would have held out;
- unseen copies: the other copies of the test photos, which are files of the same kind;
- unseen: the test photos as leafdata scores them, one file each.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd

import leafdata


def as_coco(boxes, file_ids, class_ids):
    return [
        {
            "image_id": file_ids[box["file"]],
            "category_id": class_ids[box["class"]],
            "bbox": [box["x1"], box["y1"], box["x2"] - box["x1"], box["y2"] - box["y1"]],
            "score": box.get("score", 1),
        }
        for box in boxes[boxes["file"].isin(file_ids)].to_dict("records")
    ]


def scores_on(files, truth, folder):
    """The last trained model's, on these files."""
    said = leafdata.predict(files, confidence=0.001).boxes
    file_ids = {file: number for number, file in enumerate(files)}
    class_ids = {name: number for number, name in enumerate(truth["class"].unique())}
    dataset = {
        "images": [{"id": number} for number in file_ids.values()],
        "categories": [{"id": number, "name": name} for name, number in class_ids.items()],
        "annotations": as_coco(truth, file_ids, class_ids),
    }
    (folder / "truth.json").write_text(json.dumps(dataset))
    (folder / "said.json").write_text(json.dumps(as_coco(said, file_ids, class_ids)))
    scored = leafdata.score(folder / "truth.json", folder / "said.json")
    return {"files": len(files), "map50": scored.map50, "map50_95": scored.map50_95}


def scores_by_kind(source, folder):
    leafdata.export(folder, "csv")
    images = pd.read_csv(folder / "images.csv", index_col="id", keep_default_na=False).query("parent == ''")
    files = images["source_path"].map(lambda path: str(source / path))
    truth = pd.read_csv(folder / "boxes.csv", keep_default_na=False, dtype={"class": str})
    truth["file"] = truth["image_id"].map(files)
    part = images["photo"].map(images.query("excluded == ''").set_index("photo")["part"])
    is_copy = images["excluded"] == "spare copy"
    kinds = {
        "leaked": is_copy & (part == "train"),
        "unseen copies": is_copy & (part == "test"),
        "unseen": images["part"] == "test",
    }
    return {kind: scores_on(list(files[chosen]), truth, folder) for kind, chosen in kinds.items() if chosen.any()}


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("source", type=Path, help="a folder or zip")
parser.add_argument("--model", default="yolov8n")
parser.add_argument("--seeds", type=int, default=5)
for option in ("--epochs", "--imgsz", "--threads"):
    parser.add_argument(option, type=int)
asked = parser.parse_args()

if asked.source.is_file():
    shutil.unpack_archive(asked.source, asked.source.stem)
    asked.source = Path(asked.source.stem)
leafdata.ingest(asked.source)
rows = []
for seed in range(asked.seeds):
    leafdata.split(ratio="7:1:2", seed=seed)
    leafdata.train(asked.model, epochs=asked.epochs, imgsz=asked.imgsz, threads=asked.threads)
    with tempfile.TemporaryDirectory() as scratch:
        found = scores_by_kind(asked.source, Path(scratch))
    rows += [{"seed": seed, "scored on": kind, **scores} for kind, scores in found.items()]

table = pd.DataFrame(rows).set_index(["scored on", "seed"])
print(table.unstack("scored on").round(3).to_string(), end="\n\n")
print(table.groupby("scored on").agg(["mean", "std"]).round(3).to_string())
