from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import field, labelled, snapshot, tables, voc, write
from PIL import Image
from test_split import exported

import leafdata
from leafdata import LeafdataError
from leafdata.core import parallel
from leafdata.core.recipe import Augmentation, load_recipe
from leafdata.curate.augmenting import Augmenter

CROPPING = [{"RandomCrop": {"height": 70, "width": 90}}, {"Affine": {"scale": [0.8, 1.2], "translate_percent": 0.1}}]


def painted_box(pixels, channel):
    others = np.delete(pixels, channel, axis=2).max(axis=2).astype(int)
    return Image.fromarray(np.uint8(pixels[..., channel] - others > 70)).getbbox()


@pytest.mark.parametrize("transforms", [load_recipe().augment.transforms, CROPPING], ids=["default", "cropping"])
@given(seed=st.integers(0, 10**6))
def test_boxes_follow_the_pixels(transforms, seed):
    random, pixels, boxes = np.random.default_rng(seed), np.zeros((90, 120, 3), np.uint8), []
    for channel, left in enumerate((20, 65)):
        x, y, width, height = random.integers([left, 25, 18, 18], [left + 10, 35, 30, 30])
        pixels[y : y + height, x : x + width, channel] = 200
        boxes.append([x, y, x + width, y + height])
    augmenter = Augmenter(Augmentation(copies=3, transforms=transforms))
    variants = list(augmenter.variants(pixels, np.array(boxes, float), str(seed)))
    assert len({pixels.tobytes(), *(variant.pixels.tobytes() for variant in variants)}) == 4
    for variant in variants:
        assert variant.origins == [0, 1]
        np.testing.assert_allclose(
            variant.boxes, [painted_box(variant.pixels, channel) for channel in (0, 1)], atol=1.5
        )


def test_a_large_photo_is_shrunk_with_its_boxes():
    picture = Image.new("RGB", (2600, 1300))
    picture.paste((220, 0, 0), (200, 100, 800, 500))
    picture.save(write("big", {"big.xml": voc(("rust", 200, 100, 800, 500), size=picture.size)}) / "big.png")
    leafdata.ingest(["big", field(photos=8)])
    leafdata.augment()
    images, boxes = tables()
    variant = images.query("source == 'big' and parent != ''").iloc[0]
    assert sorted([variant.width, variant.height]) == [640, 1280]
    stored = [Image.open(path) for path in Path("leafdata-workspace/variants").glob("*/*")]
    expected = painted_box(np.asarray(max(stored, key=lambda each: each.width)), 0)
    assert boxes.set_index("image_id").loc[variant.id, "x1":"y2"].tolist() == pytest.approx(expected, abs=1.5)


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


def test_a_variant_depends_on_neither_threads_nor_other_photos_nor_the_number_of_copies(monkeypatch):
    leafdata.ingest(field(photos=20), workspace="many")
    leafdata.augment(workspace="many", copies=3)
    leafdata.ingest(
        labelled("few", {f"p{n}": (Path(f"field/IMG_{1000 + n}.jpg").read_bytes(), ["a"]) for n in range(6)})
    )
    monkeypatch.setattr(parallel, "MOST_THREADS", 1)
    leafdata.augment(copies=2)
    few = snapshot("leafdata-workspace/variants")
    assert len(few) == 12
    assert few.items() < snapshot("many/variants").items()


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


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("augment: {transforms: [GaussNoise: {var_limit: 10}]}", "GaussNoise takes no argument var_limit"),
        ("augment: {transforms: [HorizontalFlipp: {}]}", "Did you mean HorizontalFlip"),
        ("augment: {transforms: [Blur: {p: 7}]}", "Blur refuses its arguments"),
        ("augment: {transforms: [NoOp: {}]}", "IMG_1000.jpg: .*no variant 1 that is new"),
        ("augment: {copys: 2}", "no key augment.copys. Did you mean augment.copies"),
        ("train: {imgsz: 100}", "train.imgsz is 100"),
        ("split: {ratio: 8-1-1}", "such as 8:1:1"),
        ("augment: [", "not valid YAML"),
    ],
)
def test_a_faulty_recipe_is_named_and_changes_nothing(recipe, message):
    leafdata.ingest(field(photos=6))
    before = snapshot("leafdata-workspace")
    with pytest.raises(LeafdataError, match=message):
        leafdata.augment(recipe=write(".", {"recipe.yaml": recipe}) / "recipe.yaml")
    assert snapshot("leafdata-workspace") == before
