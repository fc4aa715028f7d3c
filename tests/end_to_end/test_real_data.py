import re
from collections import Counter

import numpy as np
import pytest
from helpers import known_copies
from helpers.datasets import snapshot, tables

import leafdata
from leafdata.core.boxes import box_iou, corners
from leafdata.formats.class_folders import find_leaf

pytestmark = pytest.mark.slow

COUNTS = {
    "roboflow-spots": (431, 1361, 1),
    "roboflow-apple": (833, 832, 4),
    "roboflow-cacao": (26, 35, None),
    "roboflow-rice-pests": (93, 149, None),
    "roboflow-polygons": (48, 681, 2),
    "labelimg-rice": (361, 477, 16),
    "plantvillage": (800, 800, 5),
}


@pytest.mark.parametrize("name", COUNTS)
def test_every_file_and_box_is_accounted_for(real_data, name):
    before = snapshot(real_data / name)
    result = leafdata.ingest(real_data / name)
    images, boxes = tables()
    expected_images, expected_boxes, classes = COUNTS[name]
    assert (len(images), len(boxes)) == (expected_images, expected_boxes)
    assert classes in (None, len(result.classes))
    seen = result.sources[0].account.sum(numeric_only=True)
    assert (seen.drop("boxes").sum(), seen["boxes"]) == (len(before), expected_boxes)
    assert snapshot(real_data / name) == before


@pytest.mark.parametrize(
    ("name", "lineage", "lineages"),
    [("roboflow-apple", r"([0-9a-f-]{36})___", 375), ("roboflow-spots", r"(\d+)_spot", 171)],
)
def test_no_lineage_is_in_two_parts_or_two_folds(real_data, name, lineage, lineages):
    leafdata.ingest(real_data / name)
    leafdata.split(ratio="8:1:1", kfold=5)
    images = tables()[0].query("excluded == ''")
    places = images.groupby(images["source_path"].str.extract(lineage)[0])[["part", "fold"]].nunique()
    assert 0.9 * lineages < len(places) <= lineages
    assert (places == 1).all(axis=None)
    assert images["part"].value_counts(normalize=True).to_dict() == pytest.approx(
        {"train": 0.8, "val": 0.1, "test": 0.1}, abs=0.015
    )


@pytest.mark.pixels
@pytest.mark.parametrize("dataset", [known_copies.spots, known_copies.apple, known_copies.altered])
def test_pixels_alone_join_known_copies(real_data, dataset):
    found = known_copies.deduped(dataset(real_data))
    assert known_copies.share_of_pairs(found, "group") >= 0.99
    assert found["group"].nunique() > 0.9 * found["origin"].nunique()


@pytest.mark.pixels
def test_pixels_neither_mix_plantvillage_classes_nor_take_its_shots_for_copies(real_data):
    found = known_copies.deduped(known_copies.plantvillage(real_data))
    assert (found.groupby("group")["origin"].nunique() > 1).mean() <= 0.001
    assert found["photo"].nunique() >= 798


@pytest.mark.pixels
def test_the_audit_of_the_apple_set(real_data):
    result = leafdata.audit(real_data / "roboflow-apple")
    assert (result.copies, result.held_out) == (222, 331)


def test_repeated_files_of_the_rice_set(real_data):
    leafdata.ingest(real_data / "labelimg-rice")
    result = leafdata.dedupe()
    assert result.images - result.links.set_index("rule")["links"]["bytes"] == 338
    folder = real_data / "labelimg-rice"
    files = Counter((folder.parent / file).read_bytes() for file in result.conflicts["file"])
    assert sum(number > 1 for number in files.values()) >= 17


def test_derived_boxes_train_but_are_not_scored_beside_drawn_ones(real_data):
    leafdata.ingest([real_data / "labelimg-rice", real_data / "plantvillage"])
    leafdata.split()
    village = tables()[0].query("source == 'plantvillage'")
    assert Counter(zip(village["part"], village["fold"], village["scored"], strict=True)) == {("train", "", False): 800}
    assert village.groupby("group")["source_path"].agg(lambda paths: paths.str.split("/").str[0].nunique()).max() == 1


@pytest.mark.pixels
def test_leaf_boxes_agree_with_those_that_people_drew(real_data):
    leafdata.ingest(real_data / "roboflow-apple")
    images, boxes = tables()
    drawn = boxes.merge(images, left_on="image_id", right_on="id")
    drawn = drawn[[not re.search(r"\ddeg", path) for path in drawn["source_path"]]]
    found = [find_leaf((real_data / "roboflow-apple" / path).read_bytes())[0] for path in drawn["source_path"]]
    assert np.median(box_iou(np.array(found) * 640, corners(drawn)).diagonal()) >= 0.85
