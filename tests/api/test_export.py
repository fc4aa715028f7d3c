import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from benchmarks.timing import mongodb
from helpers.datasets import (
    boxes_by_path,
    field,
    jpeg,
    labelled,
    leaf_photo,
    plantvillage_name,
    snapshot,
    tables,
    voc,
    write,
)
from helpers.labels import turned_photo
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

import leafdata
from leafdata import LeafdataError
from leafdata.workspace import view
from leafdata.workspace.store import Workspace

NAMES = ["rust", "no", "1.10", "ใบไหม้", "<b>&'\"", "a: [b], #c", "../up", "=1+1"]


def contents(workspace, flags):
    store = Workspace(workspace)
    with store.reading() as database:
        dataset = view.load(store, database, outlines=True)
    return {
        image["sha256"]: [
            (box["class"], *(round(box[at], 4) for at in ("x1", "y1", "x2", "y2")), *(box[flag] for flag in flags))
            for box in boxes
        ]
        for image, boxes in dataset.records()
    }


def random_source(root, seed, crowds):
    random, images, annotations = np.random.default_rng(seed), [], []
    for number in range(7):
        width, height = random.integers(40, 200, 2).tolist()
        name = f"folder {number}/{random.choice(['1', 'A', 'a', 'leaf.v2', '叶'])}.jpg"
        write(root, {name: jpeg((seed, number), (width, height))})
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for _ in range(random.integers(0 if number else 1, 4)):
            x, y, w, h = (random.uniform(0.05, 0.5, 4) * [width, height, width, height]).round(3).tolist()
            flags = {"difficult": int(random.random() < 0.2), "iscrowd": int(crowds and random.random() < 0.2)}
            outline = [np.round([x, y, x + w, y, x, y + h], 3).tolist()] if random.random() < 0.3 else []
            place = {"image_id": number, "bbox": [x, y, w, h], "segmentation": outline}
            annotations.append(
                {"id": len(annotations), "category_id": int(random.integers(len(NAMES))), **place, **flags}
            )
    categories = [{"id": index, "name": name} for index, name in enumerate(NAMES)]
    return write(root, {"labels.json": {"images": images, "annotations": annotations, "categories": categories}})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format", "flags"),
    [("yolo", ["outline"]), ("voc", ["outline", "difficult"]), ("coco", ["outline", "difficult", "crowd"])],
)
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_export_then_ingest_loses_nothing_that_the_format_can_hold(format, flags, seed):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        leafdata.ingest(random_source(root / "source", seed, "crowd" in flags), workspace=root / "first")
        leafdata.export(root / "out", format, workspace=root / "first")
        leafdata.ingest(root / "out", workspace=root / "second")
        assert contents(root / "second", flags) == contents(root / "first", flags)


@pytest.mark.slow
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_the_csv_tables_beside_the_photos_are_labels_again(seed):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        leafdata.ingest(random_source(root / "source", seed, False), workspace=root / "first")
        leafdata.export(root / "out", "csv", workspace=root / "first")
        shutil.copytree(root / "source", root / "out", ignore=shutil.ignore_patterns("*.json"), dirs_exist_ok=True)
        leafdata.ingest(root / "out", workspace=root / "second")
        assert contents(root / "second", []) == contents(root / "first", [])


@pytest.mark.slow
@pytest.mark.parametrize("format", ["yolo", "coco", "voc"])
def test_derived_boxes_stay_derived(format):
    village = {f"healthy/{plantvillage_name(n, f'GH Leaf {n}')}.JPG": leaf_photo(n) for n in range(4)}
    leafdata.ingest([field(photos=10), write("village", village)])
    leafdata.export("out", format)
    leafdata.ingest("out", workspace="second")
    assert contents("second", ["derived"]) == contents(None, ["derived"])


LOADED_BY_FIFTYONE = """
import json, pathlib, fiftyone as fo

def load(format, part):
    return fo.Dataset.from_dir(**{
        "yolo": dict(dataset_type=fo.types.YOLOv5Dataset, yaml_path="yolo/data.yaml", split=part),
        "coco": dict(
            dataset_type=fo.types.COCODetectionDataset, data_path=f"coco/{part}",
            labels_path=f"coco/{part}/annotations.json", label_types="detections",
        ),
        "voc": dict(dataset_type=fo.types.VOCDetectionDataset, dataset_dir=f"voc/{part}"),
    }[format], label_field="truth")

for format in ("yolo", "coco", "voc"):
    samples = [sample for part in ("train", "val", "test") for sample in load(format, part)]
    found = {each.filename: [[box.label, *box.bounding_box] for box in each.truth.detections] for each in samples}
    pathlib.Path(f"{format}.json").write_text(json.dumps(found))
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("mongod"), reason="FiftyOne needs a mongod on PATH")
def test_fiftyone_loads_the_exports():
    leafdata.ingest(field())
    for format in ("yolo", "coco", "voc"):
        leafdata.export(format, format)
    with mongodb() as address:
        environment = os.environ | {"FIFTYONE_DATABASE_URI": address}
        subprocess.run([sys.executable, "-c", LOADED_BY_FIFTYONE], env=environment, check=True)
    for format in ("yolo", "coco", "voc"):
        found = {
            file: [(name, *np.round([100 * x, 80 * y, 100 * (x + w), 80 * (y + h)], 3)) for name, x, y, w, h in boxes]
            for file, boxes in json.loads(Path(f"{format}.json").read_text()).items()
        }
        assert found == boxes_by_path()


def test_pycocotools_loads_the_export():
    leafdata.ingest(field())
    leafdata.export("out", "coco")
    found = {}
    for part in ("train", "val", "test"):
        coco = COCO(f"out/{part}/annotations.json")
        for image in coco.imgs.values():
            assert Path("out", part, image["file_name"]).is_file()
            boxes = [(coco.cats[each["category_id"]]["name"], *each["bbox"]) for each in coco.imgToAnns[image["id"]]]
            found[image["file_name"]] = [(name, x, y, x + w, y + h) for name, x, y, w, h in boxes]
    assert found == boxes_by_path()


def test_ultralytics_loads_the_export():
    from ultralytics.data import YOLODataset, utils

    rows = "0 0.5 0.5 0.2 0.25\n0 0.1 0.1 0.3 0.2 0.2 0.3"
    leafdata.ingest([field(), write("mixed", {"m.jpg": ..., "m.txt": rows, "classes.txt": "rust"})])
    leafdata.export("out", "yolo")
    data = utils.check_det_dataset(str(Path("out/data.yaml").resolve()))
    found = {}
    for label in (label for part in ("train", "val", "test") for label in YOLODataset(data[part], data=data).labels):
        centres, sides = label["bboxes"][:, :2] * [100, 80], label["bboxes"][:, 2:] * [100, 80]
        places = np.c_[centres - sides / 2, centres + sides / 2].round(3).tolist()
        found[Path(label["im_file"]).name] = [
            (data["names"][int(c)], *at) for (c,), at in zip(label["cls"], places, strict=True)
        ]
    assert found == boxes_by_path()


def test_a_turned_photo_is_exported_upright():
    data, size, box = turned_photo(6)
    leafdata.ingest([field(), write("phone", {"phone.jpg": data, "phone.xml": voc(box, size=size)})])
    leafdata.export("out", "voc")
    picture = Image.open(next(Path("out").rglob("phone.jpg")))
    assert (picture.size, dict(picture.getexif())) == (size, {})
    assert picture.convert("L").point(lambda level: level > 128).getbbox() == box[1:]


def test_the_csv_tables():
    leafdata.ingest(labelled("source", {"=cmd": ["@SUM(A1)"], "a": (jpeg(1), ["x"]), "b": (jpeg(1), ["x"])}))
    leafdata.dedupe()
    images, boxes = tables()
    assert ",".join(images) == "id,source,source_path,width,height,photo,group,part,fold,scored,parent,excluded"
    assert ",".join(boxes) == "image_id,class,x1,y1,x2,y2,derived"
    assert images[["source_path", "scored", "excluded"]].to_numpy().tolist() == [
        ["'=cmd.jpg", True, ""],
        ["a.jpg", True, ""],
        ["b.jpg", False, "spare copy"],
    ]
    assert sorted(boxes["class"]) == ["'@SUM(A1)", "x", "x"]


def test_spare_copies_are_exported_only_on_request_and_only_to_train():
    leafdata.ingest(labelled("source", {f"{side}{1000 + n}": (jpeg(n), ["x"]) for n in range(20) for side in "ab"}))
    assert leafdata.export("one").images == {"train": 16, "val": 2, "test": 2}
    assert leafdata.export("all", keep_copies=True).images == {"train": 32, "val": 2, "test": 2}


def test_a_folder_with_files_is_never_written_to():
    leafdata.ingest(field())
    before = snapshot(".")
    with pytest.raises(LeafdataError, match="not an empty folder"):
        leafdata.export("field", "coco")
    assert snapshot(".") == before


def test_difficult_boxes_stay_difficult():
    leafdata.ingest(
        [field(), write("hard", {"h.jpg": ..., "h.xml": voc(("rust", 1, 1, 9, 9, "<difficult>1</difficult>"))})]
    )
    leafdata.export("out", "coco")
    exported = [entry for path in Path("out").glob("*/*.json") for entry in json.loads(path.read_text())["annotations"]]
    assert [entry["bbox"] for entry in exported if entry.get("difficult")] == [[1, 1, 8, 8]]


def test_a_table_with_other_scripts_is_marked_for_excel_and_reads_back():
    leafdata.ingest(labelled("source", {"a": ["锈病"]}))
    leafdata.export("tables", "csv")
    assert [Path("tables", name).read_bytes().startswith(b"\xef\xbb\xbf") for name in ("boxes.csv", "images.csv")] == [
        True,
        False,
    ]
    shutil.copy("source/a.jpg", "tables")
    assert leafdata.ingest("tables", workspace="again").classes == ["锈病"]
