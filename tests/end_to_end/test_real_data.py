import re
from collections import Counter
from pathlib import Path

import cv2
import leaf_metric
import numpy as np
import pytest
from helpers import known_copies, known_leaves
from helpers.datasets import snapshot, tables, write
from helpers.studies import MINE, TINY, own_model

import leafdata
from leafdata.core.boxes import box_iou, corners
from leafdata.core.fingerprint import content_hash
from leafdata.core.images import encode, load
from leafdata.curate.duplicates.features import sketch
from leafdata.curate.quality.image_measures import measure
from leafdata.curate.quality.like_shots import is_sharper
from leafdata.formats.class_folders import find_leaf
from leafdata.study.jobs.plan import seen_by
from leafdata.study.record import stored_studies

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
    images = tables()[0].query("excluded == '' and part != ''").replace("", None)
    places = images.groupby(images["source_path"].str.extract(lineage)[0])[["part", "fold"]].nunique()
    assert 0.85 * lineages < len(places) <= lineages
    assert (places <= 1).all(axis=None)
    assert images["part"].value_counts(normalize=True).to_dict() == pytest.approx(
        {"train": 0.8, "val": 0.1, "test": 0.1}, abs=0.025
    )


@pytest.mark.pixels
@pytest.mark.parametrize("dataset", [known_copies.spots, known_copies.apple, known_copies.altered])
def test_pixels_alone_join_known_copies(real_data, dataset):
    found = known_copies.deduped(dataset(real_data), without=["look"])
    assert known_copies.share_of_pairs(found, "group") >= 0.99
    assert found["group"].nunique() > 0.9 * found["origin"].nunique()


@pytest.mark.pixels
def test_pixels_neither_mix_plantvillage_classes_nor_take_its_shots_for_copies(real_data):
    found = known_copies.deduped(known_copies.plantvillage(real_data), without=["look"])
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


@pytest.mark.pixels
def test_pixels_alone_join_the_shots_of_one_leaf(real_data):
    found = known_copies.deduped(known_leaves.named_by_leaf(real_data))
    assert known_copies.share_of_pairs(found, "group") >= 0.8
    assert found.groupby("group")["photo"].nunique().max() <= 30


def test_they_do_so_for_a_class_that_the_metric_was_not_fitted_to(real_data):
    assert leaf_metric.recall_on_unseen_classes(real_data) >= 0.7


@pytest.mark.pixels
def test_the_backdrop_gives_away_apple_diseases_but_not_pests_in_the_field(real_data):
    for name, found in (("roboflow-apple", True), ("roboflow-rice-pests", False)):
        leafdata.ingest(real_data / name, workspace=name)
        assert leafdata.check(workspace=name).shortcuts["found"].tolist() == [found, False, False]


def test_no_augmented_photo_of_the_spots_set_is_scored(real_data):
    leafdata.ingest(real_data / "roboflow-spots")
    leafdata.split()
    tested = tables()[0].query("part == 'test'")["source_path"]
    assert (len(tested), tested.str.startswith("train").sum()) == (16, 0)


@pytest.mark.parametrize(("named", "side"), [(True, 0), (False, 0), (False, 200)])
def test_other_shots_of_the_training_leaves_are_not_scored_in_another_upload(real_data, named, side):
    shots = known_leaves.shots(real_data).dropna()
    ours = shots[shots.groupby("leaf").cumcount() < 2].query("series in ['RS_HL', 'Crnl_L.Mold']")
    theirs = shots.drop(index=ours.index)[lambda table: table["series"].isin(ours["series"])]
    write("ours", {f"{path.parent.name}/{path.name}": path.read_bytes() for path in ours["path"]})
    write(
        "theirs",
        {
            f"{path.parent.name}/{path.name if named else f'{n}.jpg'}": leaf_metric.uploaded(path, side)
            for n, path in theirs["path"].items()
        },
    )
    unseen = shots.query("series == 'RS_Late.B'")["path"].head(20)
    write("theirs", {f"Tomato_healthy/new{n}.jpg": path.read_bytes() for n, path in unseen.items()})
    leafdata.ingest("ours")
    own_model()
    leafdata.evaluate([MINE], on="theirs", **TINY)
    (study,) = stored_studies(Path("leafdata-workspace/runs"))
    leaf_of = {
        content_hash(leaf_metric.uploaded(path, each)): leaf
        for path, leaf in shots[["path", "leaf"]].to_numpy()
        for each in {0, side}
    }
    seen = {leaf_of[name] for name in seen_by(study.folder(study.record.jobs[0]))}
    tested = study.dataset.images.loc[study.split(None).test, "sha256"].map(leaf_of)
    assert len(tested) >= 20
    assert tested.isin(seen).sum() <= (0 if named else 0.15 * len(theirs))


@pytest.mark.pixels
def test_a_photo_ranks_above_its_speckled_and_its_blurred_copy(real_data):
    def loses(pixels, worse):
        files = [encode(each, quality=85) for each in (pixels, np.roll(worse, 5, axis=1))]
        grains = [measure(load(file, 320), np.array([[0.2, 0.2, 0.8, 0.8]])).grain for file in files]
        grainier = int(np.argmax(grains))
        return is_sharper([(sketch(files[grainier]), sketch(files[1 - grainier]))]) == [grainier == 0]

    wins, random = [], np.random.default_rng(0)
    for path in known_copies.photos_in(real_data)[::40]:
        pixels = load(path, 640)
        specks = random.random((*pixels.shape[:2], 1))
        speckled = np.where(specks < 0.01, 255, np.where(specks > 0.99, 0, pixels)).astype(np.uint8)
        noisy = (pixels + random.normal(0, 20, specks.shape)).clip(0, 255).astype(np.uint8)
        soft = cv2.GaussianBlur(pixels, (0, 0), max(pixels.shape) / 250)
        wins.append([loses(pixels, worse) for worse in (speckled, noisy, soft)])
    assert (np.mean(wins, axis=0) >= 0.95).all(), np.mean(wins, axis=0)
