import json
from pathlib import Path

import pytest
from helpers.datasets import account, boxes_by_path, by_path, field, ingested, leaf_photo, voc, write
from helpers.labels import HEADER, RUST, RUST_ROW, SCAB, SCAB_ROW, createml

import leafdata
from leafdata import LeafdataError

A, B = "a_jpg.rf.0123456789abcdef0123456789abcdef", "b_jpg.rf.fedcba9876543210fedcba9876543210"
BESIDE = {f"train/{A}.jpg": ..., f"valid/{B}.jpg": ..., "README.roboflow.txt": "exported"}
YOLO = {
    f"train/images/{A}.jpg": ...,
    f"train/labels/{A}.txt": RUST_ROW,
    f"valid/images/{B}.jpg": ...,
    f"valid/labels/{B}.txt": SCAB_ROW,
}


def coco(name, category, box, size=(100, 80), names=("leaves", "rust", "scab"), **more):
    return {
        "categories": [{"id": index, "name": each} for index, each in enumerate(names)],
        "images": [{"id": 0, "file_name": name, "width": size[0], "height": size[1]}],
        "annotations": [{"id": 0, "image_id": 0, "category_id": category, "bbox": box, **more}],
    }


EXPORTS = {
    "YOLO": YOLO | {"data.yaml": "train: ../train/images\nnc: 2\nnames: ['rust', 'scab']\n\nroboflow:\n\tv: 1\n  w: 2"},
    "Darknet": BESIDE
    | {f"train/{A}.txt": RUST_ROW, f"valid/{B}.txt": SCAB_ROW}
    | dict.fromkeys(["train/_darknet.labels", "valid/_darknet.labels"], "rust\nscab"),
    "COCO": BESIDE
    | {
        "train/_annotations.coco.json": coco(f"{A}.jpg", 1, [40, 30, 20, 20]),
        "valid/_annotations.coco.json": coco(f"{B}.jpg", 1, ["10", 8, 20, "16.0"], names=("leaves", "scab")),
    },
    "Pascal VOC": BESIDE | {f"train/{A}.xml": voc(RUST), f"valid/{B}.xml": voc(SCAB)},
    "TensorFlow CSV": BESIDE
    | {
        "train/_annotations.csv": f"{HEADER}\n{A}.jpg,100,80,rust,40,30,60,50",
        "valid/_annotations.csv": f"{HEADER}{B}.jpg,100,80,scab,10,8,30,24\n".replace(",", ";"),
    },
    "CreateML": BESIDE
    | {
        "train/_annotations.createml.json": createml(f"{A}.jpg", "rust", 50, 40, 20, 20),
        "valid/_annotations.createml.json": createml(f"{B}.jpg", "scab", 20, 16, 20, 16),
    },
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_format_gives_the_same_boxes(name):
    result = leafdata.ingest(write("source", EXPORTS[name]))
    assert list(boxes_by_path().values()) == [[RUST], [SCAB]]
    assert result.classes == ["rust", "scab"]
    assert result.sources[0].format == name.replace("Darknet", "YOLO")
    seen = result.sources[0].account.sum(numeric_only=True)
    assert (seen.drop("boxes").sum(), seen["boxes"]) == (len(EXPORTS[name]), 2)


def test_class_folders_under_parts():
    found = ingested({f"train/rust/{A}.jpg": leaf_photo(1), f"valid/scab/{B}.jpg": leaf_photo(2)})
    assert [boxes[0][0] for boxes in found.values()] == ["rust", "scab"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "description",
    [
        "train: D:\\data\\train\\images\nval: /content/gone/images\ntest: ../test/images\nnames: [rust, scab]",
        'path: "D:\\Users\\x"\nnames:\n  1: scab\n  0: rust\nnc: 2',
        "\ufeffnames:\r\n- rust\r\n\r\n# the second\r\n- scab\r\ntrain: x",
        "names: [\n'rust',\n'scab'\n]",
        "names: {0: rust, 1: scab}",
    ],
)
@pytest.mark.parametrize("val", ["valid", "val", "validation"])
def test_data_yaml_is_resolved_inside_the_export(description, val):
    files = {name.replace("valid", val): content for name, content in YOLO.items()}
    assert list(ingested(files | {"data.yaml": description}).values()) == [[RUST], [SCAB]]


def test_class_names_that_yaml_would_turn_into_other_things():
    assert leafdata.ingest(write("source", YOLO | {"data.yaml": "names: [no, 1.10]"})).classes == ["1.10", "no"]


def test_parts_inside_images_and_labels_keep_namesakes_apart():
    files = {
        "images/train/1.jpg": ...,
        "images/val/1.jpg": ...,
        "labels/train/1.txt": RUST_ROW,
        "labels/val/1.txt": SCAB_ROW,
    }
    found = ingested(files | {"dataset.yml": "names: [rust, scab]"})
    assert found == {"images/train/1.jpg": [RUST], "images/val/1.jpg": [SCAB]}


def test_coco_files_apart_from_their_images():
    files = {
        "images/train2017/1.jpg": ...,
        "images/val2017/1.jpg": ...,
        "annotations/instances_train2017.json": coco("1.jpg", 1, [40, 30, 20, 20]),
        "annotations/instances_val2017.json": coco("D:\\old\\1.jpg", 2, [10, 8, 20, 16]),
    }
    assert ingested(files) == {"images/train2017/1.jpg": [RUST], "images/val2017/1.jpg": [SCAB]}


def test_category_zero_is_a_class_when_it_is_used():
    assert ingested({"a.jpg": ..., "c.json": coco("a.jpg", 0, [40, 30, 20, 20])}) == {"a.jpg": [("leaves", *RUST[1:])]}


def test_a_cut_off_coco_file_stops_the_ingest():
    files = EXPORTS["COCO"] | {"valid/_annotations.coco.json": '{"images": [{"id'}
    with pytest.raises(LeafdataError, match=r"_annotations\.coco\.json cannot be read"):
        ingested(files)


@pytest.mark.slow
def test_polygons_among_boxes_keep_their_outline():
    rows = f"{RUST_ROW}\n1 0.1 0.1 0.3 0.2 0.2 0.3\n1 0.2 0.1 0.3 0.2 0.2 0.3 0.1 0.2"
    assert ingested({"a.jpg": ..., "a.txt": rows, "classes.txt": "rust\nscab"}) == {"a.jpg": [RUST, SCAB, SCAB]}
    leafdata.ingest(field())
    leafdata.export("out", "coco")
    exported = [entry for path in Path("out").glob("*/*.json") for entry in json.loads(path.read_text())["annotations"]]
    assert [entry["segmentation"] for entry in exported if entry["segmentation"]] == [
        [[10, 8, 30, 16, 20, 24]],
        [[20, 8, 30, 16, 20, 24, 10, 16]],
    ]


def test_a_shared_stem_is_one_group_but_not_one_photo():
    names = [f"leaf_17_jpg.rf.{digit * 32}" for digit in "12"] + [f"leaf_18_jpg.rf.{'3' * 32}"]
    ingested({f"{name}.{suffix}": content for name in names for suffix, content in [("jpg", ...), ("xml", voc(RUST))]})
    leafdata.dedupe()
    first, second, other = by_path("group").values()
    assert first == second != other
    assert len(set(by_path("photo").values())) == 3


def test_a_wrong_stated_size_scales_the_boxes_or_sets_the_image_aside():
    files = {
        "a.jpg": ...,
        "a.json": coco("a.jpg", 1, [400, 300, 200, 200], size=(1000, 800)),
        "b.jpg": ...,
        "b.json": coco("b.jpg", 1, [4, 3, 2, 2], size=(640, 640)),
    }
    (source,) = leafdata.ingest(write("source", files)).sources
    assert boxes_by_path() == {"a.jpg": [RUST]}
    assert account(source)["repaired", "boxes scaled to the real size"] == {"images": 1, "boxes": 1}
    assert source.set_aside["detail"].item() == "b.json: it is for a size of 640x640, not 100x80"
