from pathlib import Path

import numpy as np
import pytest
from helpers.datasets import field, labelled, snapshot, tables, voc, write
from helpers.photos import painted_box
from helpers.splits import exported
from PIL import Image

import leafdata
from leafdata import LeafdataError
from leafdata.core import parallel
from leafdata.workspace import variants as stored_variants


def variants_in_train(fold):
    train = exported(fold)["train"]
    return sum("_aug" not in name for name in train), [name for name in train if "_aug" in name]


@pytest.mark.slow
def test_fractional_growth_is_met_exactly_in_every_training_set():
    leafdata.ingest(field(photos=61))
    assert leafdata.augment(recipe="cm-yolo").variants < 61 * 3.8
    for fold in (None, 1, 2, 3, 4, 5):
        photos, variants = variants_in_train(fold)
        assert photos + len(variants) == round(photos * 4.68)
    train = tables()[0].query("part == 'train'")
    assert len(train) == round((train["parent"] == "").sum() * 4.68)
    assert leafdata.status().steps["augment"] == "up to date"


@pytest.mark.slow
def test_rarer_classes_get_more_variants():
    leafdata.ingest(
        labelled("source", {f"{name}{1000 + n}": [name] for name, size in (("a", 50), ("b", 20)) for n in range(size)})
    )
    leafdata.augment(recipe="bed-yolo")
    for fold in (None, 2):
        train = [name[0] for name in exported(fold)["train"]]
        assert len(train) == 2 * variants_in_train(fold)[0]
        assert abs(train.count("a") - train.count("b")) <= 0.15 * len(train)


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_bytes(monkeypatch):
    for workspace in ("whole", "stopped"):
        leafdata.ingest(field(photos=110), workspace=workspace)
    leafdata.augment(workspace="whole")
    calls, real = iter(range(2)), stored_variants.store

    def store_twice(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(stored_variants, "store", store_twice)
        with pytest.raises(KeyboardInterrupt):
            leafdata.augment(workspace="stopped")
    assert leafdata.status(workspace="stopped").steps["augment"] == "out of date"
    assert leafdata.augment(workspace="stopped").made == 110 - 2 * 48
    assert snapshot("stopped/variants") == snapshot("whole/variants")


def test_a_preview_draws_boxes_and_stores_nothing():
    leafdata.ingest(field(photos=8))
    sheet = np.asarray(Image.open(leafdata.preview("sheet.png", recipe="yolo-sew").sheet))
    cells = sheet[3:-3, 3:-3].reshape(6, 326, 5, 326, 3)
    assert (cells == [0, 213, 255]).all(axis=4).any(axis=(1, 3)).all()
    assert leafdata.status().variants == 0


@pytest.mark.slow
def test_a_large_photo_is_shrunk_with_its_boxes():
    picture = Image.new("RGB", (2600, 1300))
    picture.paste((220, 0, 0), (200, 100, 800, 500))
    picture.save(write("big", {"big.xml": voc(("rust", 200, 100, 800, 500), size=picture.size)}) / "big.png")
    leafdata.ingest(["big", field(photos=8)])
    leafdata.augment()
    listed, boxes = tables()
    variant = listed.query("source == 'big' and parent != ''").iloc[0]
    assert sorted([variant.width, variant.height]) == [640, 1280]
    stored = [Image.open(path) for path in Path("leafdata-workspace/variants").glob("*/*")]
    expected = painted_box(np.asarray(max(stored, key=lambda each: each.width)), 0)
    assert boxes.set_index("image_id").loc[variant.id, "x1":"y2"].tolist() == pytest.approx(expected, abs=1.5)


@pytest.mark.slow
def test_only_training_sees_variants_and_only_of_its_own_photos():
    leafdata.ingest(field())
    assert leafdata.augment(copies=2).variants == 80
    for fold in (None, 1, 5):
        parts = exported(fold)
        originals = {name for name in parts["train"] if "_aug" not in name}
        assert parts["train"] - originals == {f"{name}_aug{number}" for name in originals for number in (1, 2)}
        assert not any("_aug" in name for name in parts["val"] | parts["test"])
    variants = tables()[0].query("parent != ''")
    assert (set(variants["part"]), set(variants["fold"]), set(variants["scored"])) == ({"train", ""}, {""}, {False})


@pytest.mark.slow
def test_a_variant_depends_on_neither_workers_nor_other_photos_nor_the_number_of_copies(monkeypatch):
    leafdata.ingest(field(photos=20), workspace="many")
    leafdata.augment(workspace="many", copies=3)
    leafdata.ingest(
        labelled("few", {f"p{n}": (Path(f"field/IMG_{1000 + n}.jpg").read_bytes(), ["a"]) for n in range(6)})
    )
    monkeypatch.setattr(parallel, "_WORTH_PROCESSES", 0)
    leafdata.augment(copies=2)
    few = snapshot("leafdata-workspace/variants")
    assert len(few) == 12
    assert few.items() < snapshot("many/variants").items()


@pytest.mark.slow
def test_only_what_is_missing_is_made_and_what_is_stale_goes():
    leafdata.ingest(field(photos=10))
    assert [leafdata.augment(copies=2).made, leafdata.augment(copies=2).made] == [20, 0]
    leafdata.ingest(write("field", {"IMG_1000.xml": voc(("scab", 1, 1, 9, 9))}))
    assert leafdata.status().steps["augment"] == "out of date"
    assert leafdata.status().variants == 18
    assert leafdata.augment(copies=2).made == 2
    before = snapshot("leafdata-workspace/variants")
    Path("blur.yaml").write_text("augment: {transforms: [OneOf: {p: 1, transforms: [Blur: , ToGray: ]}]}")
    assert leafdata.augment(recipe="blur.yaml").made == 10
    assert not before.keys() & snapshot("leafdata-workspace/variants").keys()
    leafdata.augment(copies=0)
    assert not snapshot("leafdata-workspace/variants")
    assert leafdata.status().steps["augment"] == "not done"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("augment: {transforms: [GaussNoise: {var_limit: 10}]}", "GaussNoise takes no argument var_limit"),
        ("augment: {transforms: [HorizontalFlipp: {}]}", "Did you mean HorizontalFlip"),
        ("augment: {transforms: [Blur: {p: 7}]}", "Blur refuses its arguments"),
        ("augment: {transforms: [NoOp: {}]}", "IMG_1000.jpg: .*no variant 1 that is new"),
        ("augment: {transforms: [Rotate: {border_mode: 4}]}", "would repeat lesions"),
        ("augment: {transforms: [Rotate: {rotate_method: ellipse}]}", "rotate_method would be ignored"),
        ("augment: {transforms: [Affine: {scale: {x: 1.1, z: 2}}]}", "z would be ignored"),
        ("augment: {transforms: [OneOf: {transforms: [Blur: {limit: 3}]}]}", "Blur takes no argument limit"),
        ("augment: {transforms: [Normalize]}", "no 8-bit colour picture"),
        ("augment: {transforms: [Mosaic]}", "one photo alone"),
        ("augment: {copies: 2, transforms: []}", "no transforms"),
        ("train: {epochs: 3}\ntrain: {batch: 2}", "line 2 .*train is given twice"),
        ("screen: [blurry]", "blurry is not among the findings"),
        ("augment: {copys: 2}", "no key augment.copys. Did you mean augment.copies"),
        ("train: {imgsz: 100}", "train.imgsz is 100"),
        ("split: {ratio: 8-1-1}", "such as 8:1:1"),
        ("augment: [", "is not valid YAML"),
    ],
)
def test_a_faulty_recipe_is_named_and_changes_nothing(recipe, message):
    leafdata.ingest(field(photos=6))
    leafdata.augment()
    before = snapshot("leafdata-workspace")
    with pytest.raises(LeafdataError, match=message):
        leafdata.augment(recipe=write(".", {"recipe.yaml": recipe}) / "recipe.yaml")
    assert snapshot("leafdata-workspace") == before
