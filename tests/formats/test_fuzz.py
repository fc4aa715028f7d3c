"""Any file gives a result or one of leafdata's own errors. `FUZZ_ROUNDS` and `FUZZ_SEED` give other, longer runs."""

import os
import random
import re
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

import pytest
from helpers.datasets import jpeg, plantvillage_name, voc, write

import leafdata

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", "15")), os.environ.get("FUZZ_SEED", "0")
TOKENS = [
    "", "0", "-1", "1e999", "-1e308", "1e308", "1e-320", "NaN", "Infinity", "null", "true", "9" * 12, "9" * 400,
    "9" * 5000, "[]", "{}", "[[]]", "[null]", '""', '"\\ud800"', '"\\u0000"', '"../../x"', '"/"', '"."', '"²"', "٣",
    "\0", "\n", "\r", '"', ",", ":", "<", "&x;", "<![CDATA[", "*a", "&a", "!!binary a", "!!python/name:int", "? [a]",
    "2020-13-45", "0x_", "<<", "=", "[" * 3000, "<a>" * 3000, "a," * 3000, "x" * 200_000, "\ufeff", "\u2028", "\\",
]  # fmt: skip
ROW = "0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.4 0.1 0.3 0.4\n"
BOX = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [9, 9, 30, 30], "area": 900, "iscrowd": 0}
COCO = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 80}, {"id": 2, "file_name": "b.jpg"}],
    "categories": [{"id": 1, "name": "rust", "supercategory": "leaf"}, {"id": 2, "name": "scab"}],
    "annotations": [BOX | {"segmentation": [[9, 9, 39, 9, 20, 39]]}],
}
CREATEML = [{"image": "a.jpg", "annotations": [{"label": "rust", "coordinates": dict(x=30, y=30, width=9, height=9)}]}]  # noqa: C408
YOLO = {"a.txt": ROW, "b.txt": ROW, "data.yaml": "nc: 2\nnames: {0: rust, 1: scab}\n"}
OWN_TABLES = {
    "images.csv": "id,source_path,width,height\ni1,a.jpg,100,80\n",
    "boxes.csv": "image_id,class,x1,y1,x2,y2,derived\ni1,rust,9,9,39,39,false\n",
}
OUTLINE = "<difficult>0</difficult><polygon><x1>9</x1><y1>9</y1><x2>39</x2><y2>9</y2><x3>20</x3><y3>39</y3></polygon>"
SOURCES = {
    "a.txt": YOLO,
    "data.yaml": YOLO,
    "classes.txt": {"a.txt": ROW, "classes.txt": "rust\nscab\n"},
    "train.txt": YOLO | {"train.txt": "./a.jpg\nb.jpg\n"},
    "derived-boxes.txt": YOLO | {"derived-boxes.txt": "a\n"},
    "README.txt": YOLO | {"README.txt": "License: CC BY 4.0\n"},
    "a.xml": {"a.xml": voc(("rust", 9, 9, 39, 39, OUTLINE), head="<filename>a.jpg</filename>")},
    "annotations.json": {"annotations.json": COCO},
    "a.json": {"a.json": CREATEML},
    "labels.csv": {"labels.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,100,80,rust,9,9,39,39\n"},
    "images.csv": OWN_TABLES,
    "boxes.csv": OWN_TABLES,
    "leaf-map.json": {f"Rust/{plantvillage_name(1, 'RS 7.JPG')}": ..., "leaf-map.json": {"rs 7": ["Rust:::3"]}},
}


def mutants(path):
    """Rewrite the file again and again: a word, number or string replaced, text put in, or a stretch cut or doubled."""
    chance, original = random.Random(f"{path}{SEED}"), Path(path).read_text("utf-8")
    for _ in range(ROUNDS):
        text = original
        for _ in range(chance.choice([1, 1, 2, 3])):
            start, end = sorted(chance.choices(range(len(text) + 1), k=2))
            words = [found.span() for found in re.finditer(r'"[^"]*"|\[[^][]*\]|[\w.]+', text[:2000])] or [(0, 0)]
            start, end = chance.choice([*chance.choices(words, k=5), (start, start), (start, end)])
            text = text[:start] + chance.choice([*TOKENS, text[start:end] * 2]) + text[end:]
        Path(path).write_text(text, "utf-8")
        print(repr(text[:500]))  # shown if it fails
        yield


def with_photos(files):
    return write("source", {"a.jpg": jpeg(1), "b.jpg": jpeg(2), **files})


@pytest.mark.slow
@pytest.mark.parametrize("name", SOURCES)
def test_ingest_takes_sound_boxes_or_refuses(name, capped):
    assert leafdata.ingest(with_photos(SOURCES[name])).sources[0].boxes
    for _ in mutants(f"source/{name}"):
        shutil.rmtree("leafdata-workspace", ignore_errors=True)
        with suppress(leafdata.LeafdataError):
            leafdata.ingest("source")
            with sqlite3.connect("leafdata-workspace/leafdata.sqlite") as database:
                for x1, y1, x2, y2 in database.execute("SELECT x1, y1, x2, y2 FROM boxes"):
                    assert 0 <= x1 < x2 <= 100
                    assert 0 <= y1 < y2 <= 80


def test_a_metadata_table_is_read_or_refused(capped):
    write(".", {"plots.csv": "file,plot,day\nsource/a.jpg,north,1\nb,south,2\n"})
    assert leafdata.ingest(with_photos(YOLO), metadata="plots.csv").notes == []
    for _ in mutants("plots.csv"):
        with suppress(leafdata.LeafdataError):
            assert leafdata.ingest("source").sources[0].images == 2


@pytest.mark.parametrize(
    ("truth", "said", "changed"),
    [
        ("truth.json", "said.json", "truth.json"),
        ("truth.json", "said.json", "said.json"),
        ("truth.json", "said", "truth.json"),
        ("truth.json", "said", "said/a.txt"),
        ("truth.json", "said", "said/classes.txt"),
        ("source", "said.json", "source/data.yaml"),
    ],
)
def test_score_gives_a_share_or_refuses(truth, said, changed, capped):
    files = {"truth.json": COCO, "said.json": [BOX | {"score": 0.9, "file_name": "a.jpg"}]}
    write(".", files | {"said/a.txt": "0 0.24 0.3 0.3 0.375 0.9\n", "said/classes.txt": "rust\nscab\n"})
    with_photos(YOLO)
    assert leafdata.score(truth, said).predictions == 1
    for _ in mutants(changed):
        with suppress(leafdata.LeafdataError):
            assert 0 <= leafdata.score(truth, said).map50 <= 1


def test_a_recipe_is_valid_or_refused(capped):
    leafdata.recipes("default", copy="mine.yaml")
    Path("mine.yaml").write_text(re.sub(r"#.*", "", Path("mine.yaml").read_text()))
    for _ in mutants("mine.yaml"):
        with suppress(leafdata.LeafdataError):
            assert leafdata.recipes("mine.yaml").recipes["epochs"][0] >= 1
