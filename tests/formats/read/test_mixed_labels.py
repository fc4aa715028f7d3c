"""Labels in several files or formats, files that only look like labels, and the splits that labels give."""

import pytest
from helpers.datasets import account, run, voc, write
from helpers.labels import HEADER, RUST, RUST_ROW, SCAB, SCAB_ROW, coco, cvat, labelme, read

import leafdata
from leafdata import LeafdataError
from leafdata.formats.read.dataset import ReadOptions, read_source
from leafdata.formats.read.provenance import survey
from leafdata.formats.source.files import open_source

PHOTO = {"images/a.jpg": ...}
FOLDERS = {"north/a.jpg": ..., "north/b.jpg": ..., "south/c.jpg": ...}
OF_RUST, OF_SCAB, OF_BOTH = (coco({"a.jpg": boxes}) for boxes in ([RUST], [SCAB], [SCAB, RUST]))
NO_CLASS = "file,xmin,ymin,xmax,ymax\na.jpg,{},{},{},{}".format


@pytest.mark.parametrize(
    "files",
    [
        {"one.json": OF_RUST, "two.json": OF_SCAB},
        {"one.json": OF_RUST, "two.json": OF_SCAB, "all.json": OF_BOTH},
        {"Annotations/a.xml": voc(RUST), "scab.csv": f"{HEADER}a.jpg,100,80,scab,10,8,30,24"},
        {"rust/a.xml": voc(RUST), "scab/a.xml": voc(SCAB)},
        {"labels/rust/a.txt": RUST_ROW, "labels/scab/a.txt": SCAB_ROW, "classes.txt": "rust\nscab"},
        {"rust_boxes.csv": NO_CLASS(*RUST[1:]), "train_scab.csv": NO_CLASS(*SCAB[1:])},
        {"all.json": OF_BOTH, "labels/a.txt": f"{RUST_ROW}\n1 0.21 0.21 0.2 0.2", "classes.txt": "rust\nscab"},
    ],
)
def test_every_box_is_taken_once(files):
    assert read(PHOTO | files) == {"images/a.jpg": [RUST, SCAB]}


@pytest.mark.parametrize(
    "other",
    [
        coco({"a.jpg": [("rust", 10, 8, 30, 24)]}),
        coco({"a.jpg": [("scab", 44, 33, 63, 54)]}),
        coco({"a.jpg": [], "gone.jpg": [RUST]}),
        OF_BOTH,
        f"{HEADER}a.jpg,100,80,rust,40,30,60,50\na.jpg,100,80,rust,1,1,9,9",
    ],
)
def test_versions_that_disagree_are_a_conflict_until_one_is_ignored(other):
    name = "old.csv" if isinstance(other, str) else "old.json"
    files = PHOTO | {"Annotations/a.xml": voc(RUST), name: other}
    assert read(files)["images/a.jpg"] == f"Annotations/a.xml: {name} labels the same image differently"
    assert read({}, ignore=["OLD.*"]) == {"images/a.jpg": [RUST]}


def test_a_broken_file_of_one_class_sets_the_photo_aside():
    assert read(PHOTO | {"rust/a.xml": voc(RUST), "scab/a.xml": voc(SCAB)[:-9]})["images/a.jpg"].startswith(
        "scab/a.xml: "
    )


def test_sites_in_different_formats_are_one_dataset():
    files = {
        "north/a.xml": voc(RUST),
        "north/b.xml": voc(SCAB),
        "south/c.json": labelme(("rust", "rectangle", [[40, 30], [60, 50]])),
    }
    assert list(read(FOLDERS | files).values()) == [[RUST], [SCAB], [RUST]]


@pytest.mark.parametrize(
    "name", ["annotations/instances_{}.json", "{}.json", "labels/{}_2024_final.json", "ann/{}/all.json"]
)
def test_a_file_for_each_part_under_any_name(name):
    files = {name.format(site): coco({"0.jpg": [box]}) for site, box in {"north": RUST, "south": SCAB}.items()}
    found = read(files | {"images/north/0.jpg": ..., "images/south/0.jpg": ...})
    assert found == {"images/north/0.jpg": [RUST], "images/south/0.jpg": [SCAB]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("north/ann/a.jpg.json", {"objects": [{"classTitle": "rust", "points": {"exterior": [[1, 1], [9, 9]]}}]}),
        ("default.json", {"items": [{"id": "a", "image": {"path": "a.jpg"}, "annotations": [{"bbox": [1, 1, 9, 9]}]}]}),
        ("metadata.jsonl", '{"file_name": "north/a.jpg", "objects": {"bbox": [[1, 1, 9, 9]]}}\n' * 2),
        ("north/a.json", {"disease": "rust"}),
        ("x.json", {"a.jpg": "rust", "b.jpg": "scab"}),
        ("north/a.xml", "<doc><outputs><item><bndbox><xmin>1</xmin></bndbox></item></outputs></doc>"),
        ("north/a.xml", "<annotation><item><bndbox><xmin>1</xmin></bndbox></item></annotation>"),
        ("north/a.yaml", "boxes:\n- [1, 1, 9, 9]"),
        ("north/a.mat", b"MATLAB"),
        ("_annotations.txt", "a.jpg 1,1,9,9,0\nb.jpg 1,1,9,9,1"),
        ("x.csv", "north/a.jpg,1,1,9,9,rust\nnorth/b.jpg,1,1,9,9,scab"),
        ("train.txt", "a.jpg 0\nb.jpg 1\nc.jpg 0"),
        ("x.csv", "ImageId,ClassId,EncodedPixels\na.jpg,1,5 3 9 4"),
        ("x.csv", "file,class,xmin,ymin,xmax\na.jpg,rust,1,1,9"),
        ("labels.csv", "image,enfermedad\na.jpg,roya\nb.jpg,sarna\nc.jpg,roya"),
        ("x.csv", "file,class,xmin,ymin,xmax,ymax\n"),
        ("labels.csv", ""),
        ("x.csv", "image,class,x_from,y_from,x_to,y_to\na.jpg,rust,1,1,9,9"),
        ("x.csv", 'image,class,outline\na.jpg,rust,"[(1, 1), (9, 1), (5, 9)]"'),
        ("x.csv", "image,pathogen\na.jpg,rust\nb.jpg,scab\nc.jpg,rust"),
        ("x.json", [{"image_id": "a.jpg", "disease_class": 1}]),
        ("north/a.csv", "from,to\n1,9"),
        ("rust.txt", "a.jpg\nc.jpg"),
        ("leaves.tfrecord", b"\1"),
        ("annotations.zip", b"PK"),
        ("x.json", '{"images": [{"file_name": "a.jpg"}], "annotations": [{"bbox": [1,'),
    ],
)
def test_what_looks_like_labels_is_never_passed_over_for_the_folders(name, content):
    with pytest.raises(LeafdataError, match=name.rpartition("/")[2]):
        read(FOLDERS | {name: content})
    assert read({}, ignore=[name])["south/c.jpg"] == [("south",)]


def test_other_files_do_not_stand_in_the_way():
    files = {
        "north/a.jpg.json": {"title": "a.jpg", "geoData": {"latitude": 1.5}},
        "north/a.jpg.aux.xml": "<PAMDataset><Metadata/></PAMDataset>",
        "north/a.npy": b"\x93NUMPY",
        "plots.csv": "file,plot,x,y\na.jpg,\xe9,1,2\nb.jpg,2,3,4".encode("cp1252"),
        "plots.geojson": {"features": [{"geometry": {"coordinates": [[1, 2]]}}]},
        "README.txt": "Each class has a folder.\nSee a.jpg for boxes: 1 2 3 4",
        "train.txt": "north/a.jpg 0\nnorth/b.jpg 0\nsouth/c.jpg 1",
        "MANIFEST.txt": "north/a.jpg 100\nnorth/b.jpg 200\nsouth/c.jpg 300",
        "runs/detect/predict/a.jpg": ...,
        "runs/detect/predict/labels/a.txt": f"{RUST_ROW} 0.9",
        "md5.txt": "0123  north/a.jpg",
        "runs/results.csv": "epoch,train/box_loss\n1,0.5",
        "runs/args.yaml": "box: 7.5\nsource: a.jpg",
        "runs/predictions.json": [{"image_id": "a", "file_name": "a.jpg", "bbox": [1, 1, 9, 9], "score": 0.5}],
    }
    assert list(read(FOLDERS | files).values()) == [[("north",)], [("north",)], [("south",)]]


def test_ignore_is_remembered_and_counted():
    write("source", FOLDERS | {"old/a.json": {"boxes": [[1, 1, 9, 9]]}})
    assert "--ignore" in run("ingest", "source").stderr
    assert run("ingest", "source", "--ignore", "old/").exit_code == 0
    assert account(leafdata.ingest("source").sources[0])["ignored", "named by --ignore"] == {"other files": 1}


FLAT = {"a.jpg": ..., "b.jpg": ...}
IN_VOC = {"a.xml": voc(RUST), "b.xml": voc(RUST)}
ROWS = "a.jpg,rust,40,30,60,50,{}\nb.jpg,rust,40,30,60,50,{}".format


@pytest.mark.parametrize(
    "files",
    [
        {
            "x.json": coco({"a.jpg": [RUST]}),
            "y.json": coco({"b.jpg": [RUST]}),
            "data.yaml": "train: x.json\ntest: y.json",
        },
        {"t.csv": "file,class,x1,y1,x2,y2,Split\n" + ROWS("training", "TEST")},
        {"train.csv": "id,label\na,rust", "test.csv": "id,label\nb,scab"},
        {
            "x.xml": cvat('<tag label="rust"/>', "a.jpg", 'subset="Train"'),
            "y.xml": cvat('<tag label="rust"/>', "b.jpg", 'subset="Test"'),
        },
        IN_VOC | {"parts.csv": "image,set\na.jpg,train\nb.jpg,test"},
        IN_VOC | {"train.csv": "image_id\na", "test.csv": "image_id\nb"},
        IN_VOC | {"split.json": {"train": ["a.jpg"], "test": ["b"]}},
        IN_VOC | {"split.yaml": "train:\n- a.jpg\ntest:\n- b.jpg"},
        IN_VOC
        | {
            "obj.data": "classes = 1\ntrain = data/x.txt\ntest = data/y.txt",
            "x.txt": "data/a.jpg",
            "y.txt": "data/b.jpg",
        },
    ],
)
def test_ingest_and_audit_find_the_same_stated_split(files):
    source = write("source", FLAT | files)
    with read_source(source, ReadOptions(), lambda *_: None) as tables, open_source(source) as tree:
        assert (
            tables.photos["published_part"].tolist() == survey(tree)[0]["published_part"].tolist() == ["train", "test"]
        )


def test_a_photo_in_the_label_files_of_two_parts_is_a_leak():
    files = {"train.json": coco({"a.jpg": [RUST], "b.jpg": [RUST]}), "test.json": coco({"b.jpg": [RUST]})}
    result = leafdata.audit(write("source", FLAT | files))
    assert (result.held_out, result.copies) == (1, 1)
