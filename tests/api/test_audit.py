import json
from pathlib import Path

import pandas as pd
import pytest
from helpers.datasets import encoded, run, snapshot, texture, write, zipped
from lxml import html

import leafdata

pytestmark = pytest.mark.pixels


def photo(seed, turn=0):
    return encoded(texture(seed, (256, 256)).rotate(turn))


def leaky(root="source"):
    files = {
        "train/a.jpg": photo(1),
        "train/IMG_2041.jpg": photo(2),
        "train/broken.jpg": b"",
        "test/clean.jpg": photo(3),
    }
    return write(root, files | {"valid/x&y.jpg": photo(1, 90), "test/IMG_2041_flip.jpg": photo(4)})


@pytest.mark.parametrize("as_zip", [False, True])
def test_one_sentence_a_page_of_pairs_and_no_workspace(as_zip):
    before = snapshot(leaky())
    result = leafdata.audit(zipped("source", "source.zip") if as_zip else "source")
    assert result.sentences == [
        "1 of 3 held-out images has a copy in train; 1 more may show the same subject as an image there."
    ]
    assert result.unreadable == ["source/train/broken.jpg: the file is empty"]
    assert html.parse("audit.html").xpath("//span/text()") == ["x&y.jpg", "a.jpg", "IMG_2041_flip.jpg", "IMG_2041.jpg"]
    assert len(pd.read_csv("audit.csv")) == 2
    assert snapshot("source") == before
    assert not Path("leafdata-workspace").exists()


def test_the_exit_status_is_for_those_who_ask():
    leaky()
    write("clean", {"train/a.jpg": photo(1), "test/b.jpg": photo(2)})
    assert run("audit", "source").exit_code == run("audit", "clean", "--fail-on-leak").exit_code == 0
    failed = run("audit", "source", "--fail-on-leak", "--json")
    assert (failed.exit_code, json.loads(failed.stdout)["copies"]) == (1, 1)


def test_overlap_between_sources():
    write(".", {"one/a.jpg": photo(1), "one/b.jpg": photo(2), "two/c.jpg": photo(2, 180)})
    assert leafdata.audit(["one", "two"]).sentences[2:] == [
        "one: 1 of 2 images has a copy in two.",
        "two: 1 of 1 image has a copy in one.",
    ]


def coco(name):
    return {"images": [{"id": 1, "file_name": name}], "annotations": [], "categories": []}


@pytest.mark.parametrize(
    "listing",
    [
        {"train.txt": "data/images/a.jpg\r\n", "val.txt": "data/images/b.jpg"},
        {"ImageSets/Main/train.txt": "a\n", "ImageSets/Main/test.txt": "b\n"},
        {"annotations/instances_train.json": coco("a.jpg"), "annotations/instances_val.json": coco("b.jpg")},
    ],
)
def test_a_split_that_lists_tell(listing):
    result = leafdata.audit(write("source", {"images/a.jpg": photo(1), "images/b.jpg": photo(1, 90)} | listing))
    assert (result.copies, result.held_out) == (1, 1)
