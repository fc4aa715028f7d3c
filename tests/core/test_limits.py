"""Each limit that the manual states, at its real size. Those of a single photo or zip are with the other inputs."""

from pathlib import Path

import pytest
from helpers.datasets import field, jpeg, labelled, run, voc, write

import leafdata
from leafdata import LeafdataError
from leafdata.core import limits

pytestmark = pytest.mark.usefixtures("capped")
ROW = "0 0.5 0.5 0.2 0.2\n"
YOLO = {"a.jpg": ..., "a.txt": ROW, "classes.txt": "rust"}
TRUTH = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 80}],
    "categories": [{"id": 1, "name": "rust"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [9, 9, 30, 30]}],
}


def one_byte_past(limit, path):
    """A sparse file, which takes no room."""
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("ab") as file:
        file.truncate(limit + 1)


def test_a_photo_past_a_limit_is_set_aside_and_one_at_it_is_taken():
    dense = {"full.jpg": ..., "full.txt": ROW * 10_000, "over.jpg": ..., "over.txt": ROW * 10_001}
    one_byte_past(limits.IMAGE_FILE_BYTES, write("source", YOLO | dense | {"vast.txt": ROW}) / "vast.jpg")
    (source,) = leafdata.ingest("source").sources
    assert (source.images, source.boxes) == (2, 10_001)
    details = source.set_aside.set_index("path")["detail"]
    assert "limit of 10,000 boxes" in details["over.jpg"]
    assert "limit of 512 MB" in details["vast.jpg"]


@pytest.mark.parametrize(
    ("file", "limit", "command"),
    [
        ("source/annotations.json", limits.DATASET_FILE_BYTES, "ingest source"),
        ("source/labels.csv", limits.DATASET_FILE_BYTES, "ingest source"),
        ("source/train.txt", limits.DATASET_FILE_BYTES, "ingest source"),
        ("source/derived-boxes.txt", limits.DATASET_FILE_BYTES, "ingest source"),
        ("source/data.yaml", limits.LABEL_FILE_BYTES, "ingest source"),
        ("plots.csv", limits.DATASET_FILE_BYTES, "ingest source --metadata plots.csv"),
        ("names.txt", limits.LABEL_FILE_BYTES, "ingest source --classes names.txt"),
        ("said.json", limits.PREDICTIONS_FILE_BYTES, "score truth.json said.json"),
        ("said/a.txt", limits.LABEL_FILE_BYTES, "score truth.json said"),
        ("mine.yaml", limits.RECIPE_FILE_BYTES, "recipes mine.yaml"),
    ],
)
def test_a_file_past_its_limit_is_refused_by_name(file, limit, command):
    write(".", {"truth.json": TRUTH, **{f"source/{name}": content for name, content in YOLO.items()}})
    one_byte_past(limit, file)
    done = run(*command.split())
    assert (done.exit_code, Path("leafdata-workspace").exists()) == (1, False)
    assert Path(file).name in done.stderr
    assert f"limit of {limit // 2**20:,} MB" in done.stderr


def test_a_vast_class_id_is_refused():
    write(
        ".", {"test/a.jpg": ..., "test/a.txt": ROW, "data.yaml": "names: {0: rust, 99999999999: x}", "said.json": "[]"}
    )
    with pytest.raises(LeafdataError, match=r"data\.yaml.*limit of 100,000 classes"):
        leafdata.score("test", "said.json")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12)),
            "aliases",
        ),
        ("models: " + "[" * 3000, "recursion"),
        ("description: 2020-13-45", "month"),
    ],
    ids=["aliases", "depth", "date"],
)
def test_a_recipe_that_yaml_cannot_hold_is_refused(text, cause):
    with pytest.raises(LeafdataError, match=rf"mine\.yaml.*{cause}"):
        leafdata.recipes(write(".", {"mine.yaml": text}) / "mine.yaml")


def test_text_that_is_no_unicode_can_be_quoted_in_the_account():
    broken = TRUTH | {"annotations": [{"id": "\ud800", "image_id": 1, "category_id": 7, "bbox": []}]}
    (source,) = leafdata.ingest(write("source", {"a.jpg": ..., "b.jpg": ..., "b.xml": voc(), "c.json": broken})).sources
    assert source.set_aside["detail"].tolist() == ["c.json, annotation ?: category 7 is not listed"]


def test_too_many_boxes_on_one_another_stop_augment_and_name_the_photo():
    write(field(photos=12), {"pile.jpg": ..., "pile.xml": voc(*[("rust", 9, 9, 39, 39)] * 129)})
    leafdata.ingest("field")
    with pytest.raises(LeafdataError, match=r"pile\.jpg: over 128 boxes"):
        leafdata.augment()


def test_too_many_slices_or_heat_maps_are_refused_before_any_work():
    leafdata.ingest(labelled("many", {f"n{n}": (jpeg(n % 2), ["rust"]) for n in range(201)}), path_pattern="{name}")
    with pytest.raises(leafdata.UsageError, match="201 values, and the limit is 200"):
        leafdata.evaluate(by="name")
    with pytest.raises(leafdata.UsageError, match="at most 200"):
        leafdata.explain("many")
