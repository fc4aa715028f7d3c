"""Any file gives a result or one of leafdata's own errors. `FUZZ_ROUNDS` and `FUZZ_SEED` give other, longer runs."""

import base64
import os
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest
from helpers.datasets import jpeg, plantvillage_name, voc, write
from helpers.labels import cvat, label_studio, labelme, mask, via

import leafdata
from leafdata.formats.read.dataset import ReadOptions, read_source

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
CORNERS = [[9, 9], [39, 9], [20, 39]]
PATCH = base64.b64encode(mask((1, 2, 1, 9, 9), size=(12, 12))).decode()
LABELME = labelme(
    ("rust", "polygon", CORNERS, {"group_id": 1, "score": 0.5}),
    ("rust", "circle", [[50, 40], [56, 48]]),
    ("rust", "mask", [[9, 9], [20, 20]], {"mask": PATCH}),
)
CVAT = cvat(
    '<box label="rust" xtl="9" ytl="9" xbr="39" ybr="39" rotation="5"/><polygon label="rust" points="9,9;39,9;20,39"/>'
    '<ellipse label="rust" cx="50" cy="40" rx="9" ry="5"/><mask label="rust" rle="1, 3" left="9" top="9" width="2"/>'
)
BRUSH = [0, 0, 1, 64, 57, 27, 253, 191, 252, 246, 1, 63, 254, 31, 0, 159, 255, 65, 128, 71, 254]
TASK = label_studio(
    {"x": 30, "y": 9, "width": 30, "height": 30, "rotation": 9, "rectanglelabels": ["rust"]},
    {"rle": BRUSH, "brushlabels": ["rust"]},
    original_width=10,
    original_height=8,
)
SHORT_TASK = "image,annotator,annotation_id,lead_time,label\n"
SHORT_TASK += 'a.jpg,1,1,2,"[{""points"":[[9,9],[39,9],[9,39]],""labels"":[""a""]}]"'
REGION = ({"name": "ellipse", "cx": 50, "cy": 40, "rx": 9, "ry": 5, "theta": 1}, {"class": {"rust": True}})
VIA_CSV = "filename,region_shape_attributes,region_attributes\n"
VIA_CSV += 'a.jpg,"{""name"":""circle"",""cx"":9,""cy"":9,""r"":5}","{""a"":1}"'
TURNED = "<annotation><object><name>a</name><robndbox><cx>50</cx><cy>40</cy><w>9</w><h>5</h>"
TURNED += "<angle>1</angle></robndbox></object></annotation>"
BRUSHED = {"iscrowd": 1, "bbox": [], "segmentation": {"counts": "T33m2000Ta7", "size": [80, 100]}}
CVATS_COCO = COCO | {"annotations": [BOX | {"attributes": {"occluded": False, "rotation": 5}}, BOX | BRUSHED]}
POSE = {"b.txt": "0 0.5 0.5 0.2 0.2 0.5 0.5 2 0.9 7\n", "pose.yaml": "kpt_shape: [1, 3]\nnames: [rust]"}
MASKS = {"masks/a.png": mask((1, 9, 9, 39, 39), (2, 50, 9, 60, 39))}
ALONE = {
    "labelme/a.json": LABELME,
    "cvat.xml": CVAT,
    "cvat.json": CVATS_COCO,
    "turned/a.xml": TURNED,
    "tasks.json": [TASK],
    "tasks.csv": SHORT_TASK,
    "via.json": via(REGION),
    "via.csv": VIA_CSV,
    "labelTxt/a.txt": "gsd:1\n9 9 39 9 39 39 9 39 rust 0\n",
    "cells.csv": 'image_id,bbox,label,split\na,"[[70, 9, 20, 20], [9, 9, 5, 5]]",rust,train\nb,[],,test\n',
    "objects.csv": """id,boxes\na,"[{'x': 9, 'y': 9, 'w': 20, 'h': 20, 'label': 'rust'}]"\n""",
    "train.csv": "image,labels\na.jpg,rust scab\nb.jpg,rust\nb.jpg,scab\n",
    "flags.csv": "image_id,rust,scab\na,1,0\nb,1,1\n",
}
SOURCES = {
    **{name: {name: content} for name, content in ALONE.items()},
    "b.txt": POSE,
    "pose.yaml": POSE,
    "notes.json": {"a.txt": ROW, "notes.json": {"categories": [{"id": 1, "name": "a"}, {"id": 0, "name": "b"}]}},
    "labelmap.txt": MASKS | {"labelmap.txt": "background:0,0,0::\nrust:128,0,0::\nscab:0,128,0::\n"},
    "_classes.csv": MASKS | {"_classes.csv": "Pixel Value, Class\n0, background\n1, rust\n2, scab\n"},
    "label_map.json": MASKS | {"label_map.json": {"1": "rust", "2": "scab"}},
    "label_map.pbtxt": MASKS | {"label_map.pbtxt": "item { id: 1 name: 'rust' } item { id: 2 name: 'scab' }"},
    "split.json": YOLO | {"split.json": {"train": ["a.jpg"], "test": ["b"]}},
    "obj.data": YOLO | {"obj.data": "train = data/x.txt\n", "x.txt": "a.jpg"},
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
        with suppress(leafdata.LeafdataError), read_source(Path("source"), ReadOptions(), lambda *_: None) as tables:
            for label, x1, y1, x2, y2, *_ in (
                row for photo in tables.photos["source_path"] for row in tables.shapes.get(photo)
            ):
                assert label.strip()
                assert label.encode()
                assert 0 <= x1 < x2 <= 100
                assert 0 <= y1 < y2 <= 80
    with suppress(leafdata.LeafdataError):
        leafdata.ingest("source")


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
        ("cvat.json", "said.json", "cvat.json"),
        ("truth.json", "whole.json", "whole.json"),
        ("truth.json", "said.csv", "said.csv"),
    ],
)
def test_score_gives_a_share_or_refuses(truth, said, changed, capped):
    files = {"truth.json": COCO, "said.json": [BOX | {"score": 0.9, "file_name": "a.jpg"}]}
    write(".", files | {"said/a.txt": "0 0.24 0.3 0.3 0.375 0.9\n", "said/classes.txt": "rust\nscab\n"})
    write(".", {"cvat.json": COCO | {"annotations": CVATS_COCO["annotations"][:1]}})
    write(".", {"whole.json": COCO | {"annotations": files["said.json"]}})
    write(".", {"said.csv": "image_id,label,x,y,w,h,score\na,rust,9,9,30,30,0.9\n"})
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
