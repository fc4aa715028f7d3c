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


LEAKY = {"plots/one/a.jpg": (1, 0), "plots/two/c.jpg": (2, 0), "plots/three/b.jpg": (1, 90)}


@pytest.mark.parametrize(
    "listing",
    [
        {"data.yaml": "path: ../datasets/mine\ntrain: [plots/one, plots/two]\nval:\n  - plots/three  # held out\n"},
        {"cfg/mine.yml": 'train:\r\n- "D:\\Users\\plots\\one"\r\n- D:\\Users\\me\\plots\\two\\\r\ntest: three/'},
        {"data.yaml": "\ufeffpath: plots\ntrain: [one, two]\nval: three"},
        {
            "data.yaml": "train: first.txt\nval: second.txt",
            "first.txt": "plots/one/a.jpg\nc.jpg",
            "second.txt": "b.jpg",
        },
        {"autosplit_train.txt": "./plots/one/a.jpg\n./plots/two/c.jpg\n", "autosplit_val.txt": "./plots/three/b.jpg"},
        {"train.txt": '"C:\\plots\\one\\a.jpg"\r\n"c.jpg"', "test.txt": "plots/three/b.jpg 4\n"},
        {"ImageSets/Main/trainval.txt": "a\nc\n", "ImageSets/Main/test.txt": "b\n"},
        {
            "ImageSets/Main/trainval.txt": "a\nb\nc\n",
            "ImageSets/Main/val.txt": "b\n",
            "ImageSets/Layout/train.txt": "b",
        },
    ],
)
def test_a_split_that_data_yaml_or_other_lists_tell(listing):
    result = leafdata.audit(write("source", {name: photo(*how) for name, how in LEAKY.items()} | listing))
    assert result.sentences == ["1 of 1 held-out image has a copy in train."]
    assert result.pairs[["file", "partner", "rule"]].to_numpy().tolist() == [
        ["source/plots/three/b.jpg", "source/plots/one/a.jpg", "copy"]
    ]


def test_a_folder_that_is_both_train_and_val_leaks_whole():
    listing = {"data.yaml": "train: ../train/images\nval: ../train/images\ntest: ../test/images"}
    result = leafdata.audit(write("source", {"train/images/a.jpg": photo(1), "train/images/b.jpg": photo(2)} | listing))
    assert (result.images, result.held_out, result.copies) == (2, 2, 2)
    assert (result.pairs["file"] == result.pairs["partner"]).all()


@pytest.mark.slow
def test_a_dataset_whose_split_is_not_found_never_passes():
    write(".", {"train/a.jpg": photo(1), "test/b.jpg": photo(2), "loose/c.jpg": photo(3)})
    assert run("audit", "loose").exit_code == run("audit", "train", "test", "--fail-on-leak").exit_code == 0
    for sources in (["loose"], ["train"], ["train", "test", "loose"]):
        failed = run("audit", *sources, "--fail-on-leak")
        assert (failed.exit_code, f"The split of {sources[-1]} was not found" in failed.stderr) == (1, True)


def test_each_pair_has_its_rule_and_a_rule_can_be_turned_off():
    leafdata.audit(leaky())
    assert list(pd.read_csv("audit.csv")["rule"].sort_values()) == ["copy", "name"]
    assert [title[-11:] for title in html.parse("audit.html").xpath("//h2/text()")] == ["(rule copy)", "(rule name)"]
    assert leafdata.audit("source", without="name").related == 0


def test_nor_does_one_with_a_list_that_names_no_photo():
    lists = {"train.txt": "a.jpg", "val.txt": "b.jpg", "test.txt": "c.jpg,rust,4"}
    write("source", {f"{name}.jpg": photo(name) for name in "abc"} | lists)
    failed = run("audit", "source", "--fail-on-leak")
    assert (failed.exit_code, "source/test.txt names none of the photos" in failed.stdout) == (1, True)


def test_two_sources_that_are_the_parts_of_one_are_linked_by_their_names():
    write(".", {"train/frame_001.jpg": photo(1), "test/frame_002.jpg": photo(2)})
    assert set(leafdata.audit(["train", "test"]).pairs["rule"]) == {"video"}
