import inspect
from collections import Counter
from functools import partial
from itertools import islice
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import field, labelled, snapshot, tables, voc, write
from PIL import Image
from test_split import exported

import leafdata
from leafdata import LeafdataError
from leafdata.core import images, parallel
from leafdata.core.boxes import box_iou
from leafdata.core.recipe import Augmentation, load_recipe
from leafdata.curate.augment import generate, transforms
from leafdata.curate.augment.generate import Augmenter
from leafdata.workspace import variants as stored_variants

SIZE = {"height": 150, "width": 170}
ARGUMENTS = {
    "Affine": {"scale": [0.8, 1.2], "translate_percent": [-0.3, 0.3], "rotate": [-45, 45], "shear": [-10, 10]},
    "Crop": {"x_min": 60, "x_max": 200, "y_max": 150},
    "CropAndPad": {"px": [-50, 30]},
    "ElasticTransform": {"alpha": 300, "sigma": 20},
    "GridElasticDeform": {"num_grid_xy": [4, 4], "magnitude": 8},
    "LongestMaxSize": {"max_size": 300},
    "SmallestMaxSize": {"max_size": 120},
    "Pad": {"padding": 30},
    "PadIfNeeded": {"min_height": 300, "min_width": 300, "position": "random"},
    "RandomResizedCrop": {"size": [160, 160], "scale": [0.3, 1]},
    "RandomSizedCrop": {"size": [160, 160], "min_max_height": [100, 170]},
    "CoarseDropout": {"hole_height_range": [0.4, 0.6], "hole_width_range": [0.4, 0.6]},
    "ConstrainedCoarseDropout": {"mask_indices": [2]},
    "XYMasking": {"num_masks_x": [1, 2], "mask_x_length": [20, 40]},
}
ARGUMENTS |= dict.fromkeys(
    [
        "AtLeastOneBBoxRandomCrop",
        "CenterCrop",
        "CropNonEmptyMaskIfExists",
        "RandomCrop",
        "RandomSizedBBoxSafeCrop",
        "Resize",
    ],
    SIZE,
)
NOT_FOR_SHAPES = {"DualTransform", "NoOp", "Morphological", "PixelDropout", "RandomGridShuffle", "Lambda"}
SPATIAL = [
    name
    for name, kind in vars(transforms.library()).items()
    if inspect.isclass(kind) and issubclass(kind, transforms.library().DualTransform)
    if name not in NOT_FOR_SHAPES | {"Mosaic", "OverlayElements", "RandomCropNearBBox"} and "3D" not in name
    if name != "CubicSymmetry"
]


def painted(pixels, channel):
    return pixels[..., channel].astype(int) - np.delete(pixels, channel, axis=2).max(axis=2) > 75


def painted_box(pixels, channel):
    return Image.fromarray(np.uint8(painted(pixels, channel))).getbbox()


def scene(seed):
    """A red rectangle and a green ellipse, with their boxes and outlines."""
    random, pixels, boxes = np.random.default_rng(seed), np.zeros((180, 240, 3), np.uint8), []
    for left in (30, 130):
        x, y, width, height = random.integers([left, 40, 36, 36], [left + 20, 70, 60, 60])
        boxes.append([x, y, x + width, y + height])
    (x1, y1, x2, y2), (low, high), turn = boxes[0], np.reshape(boxes[1], (2, 2)), np.linspace(0, 2 * np.pi, 41)
    ellipse = (low + high) / 2 + np.c_[np.cos(turn), np.sin(turn)] * (high - low) / 2
    pixels[y1:y2, x1:x2, 0] = 170
    ys, xs = np.mgrid[:180, :240] + 0.5
    pixels[np.hypot(*((np.stack([xs, ys], 2) - (low + high) / 2) / (high - low) * 2).transpose(2, 0, 1)) <= 1, 1] = 170
    return pixels, np.array(boxes, float), [np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]], float), ellipse]


def varied(steps, seed, outlined, count=2):
    pixels, boxes, outlines = scene(seed)
    made = Augmenter(Augmentation(transforms=steps)).variants(
        pixels, boxes, outlines if outlined else [None] * 2, str(seed)
    )
    with mock.patch.object(generate, "_encoded", partial(images.encode, suffix=".png")):  # JPEG fades thin strips
        return [(images.load(variant.file), variant) for variant in islice(made, count)]


@pytest.mark.parametrize("name", SPATIAL)
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6))
def test_outlined_boxes_follow_the_pixels_under_every_transform(name, seed):
    for pixels, variant in varied(
        [{name: {"p": 1} | ARGUMENTS.get(name, {})}, {"GaussNoise": {"std_range": [0.004, 0.008], "p": 1}}], seed, True
    ):
        for channel in (0, 1):
            solid = cv2.erode(np.uint8(painted(pixels, channel)), np.ones((3, 3)))
            assert channel in variant.origins or not solid.any()
            if solid.sum() > 150:
                box = variant.boxes[variant.origins.index(channel)]
                assert box == pytest.approx(painted_box(pixels, channel), abs=3)


@pytest.mark.parametrize("recipe", ["default", "cm-yolo", "bed-yolo", "yolo-sew"])
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6))
def test_plain_boxes_stay_tight_and_no_variant_repeats(recipe, seed):
    made = varied(load_recipe(recipe).augment.transforms, seed, False, 4)
    assert len({variant.file for _, variant in made}) == 4
    for pixels, variant in made:
        assert variant.origins == [0, 1]
        truth = np.array([painted_box(pixels, channel) for channel in (0, 1)], float)
        assert box_iou(variant.boxes, truth).diagonal().min() > 0.78


def test_a_flip_keeps_fractions_of_a_pixel():
    made = Augmenter(Augmentation(transforms=[{"HorizontalFlip": {"p": 1}}]))
    variant = next(made.variants(scene(0)[0], np.array([[10.25, 20.5, 13.5, 22.75]]), [None], ""))
    assert variant.boxes.tolist() == [[226.5, 20.5, 229.75, 22.75]]


def test_no_speck_loses_its_box_when_the_picture_shrinks():
    boxes = np.array([[20.0 + 7 * n, 31, 21 + 7 * n, 32] for n in range(20)])
    made = Augmenter(Augmentation(transforms=[{"LongestMaxSize": {"max_size": 80}}]))
    assert next(made.variants(scene(0)[0], boxes, [None] * 20, "")).boxes == pytest.approx(boxes / 3, abs=0.001)


def test_boxes_on_one_another_each_follow():
    boxes = np.array(
        [[10.0, 10, 90, 90], [20, 20, 50, 50], [20, 20, 50, 50]] + [[100 + n, 5, 101 + n, 9] for n in range(130)]
    )
    made = Augmenter(Augmentation(transforms=[{"Transpose": {"p": 1}}]))
    assert next(made.variants(scene(0)[0], boxes, [None] * 133, "")).boxes.tolist() == boxes[:, [1, 0, 3, 2]].tolist()


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_each_piece_of_a_shuffled_lesion_gets_a_box(seed):
    for pixels, variant in varied([{"RandomGridShuffle": {"p": 1}}], seed, True):
        unboxed = painted(pixels, 0)
        for x1, y1, x2, y2 in variant.boxes[np.equal(variant.origins, 0)].round().astype(int):
            assert unboxed[y1:y2, x1:x2].mean() > 0.3
            unboxed[y1:y2, x1:x2] = False
        assert not unboxed.any()


def test_steps_fire_independently():
    steps, corner = transforms.build(["HorizontalFlip", "VerticalFlip"]), np.array([[0, 0, 0.1, 0.1, 0]])
    data = {"image": np.zeros((8, 8, 3), np.uint8), "bboxes": corner}
    places = Counter(tuple(transforms.apply(steps, seed, dict(data))["bboxes"][0, :2]) for seed in range(400))
    assert list(places.values()) == pytest.approx([100] * 4, abs=30)


def test_noise_has_the_strength_asked_for():
    (step,) = transforms.build([{"GaussNoise": {"std_range": [0.04, 0.04], "p": 1}}])
    noise = step(image=np.full((200, 300, 3), 128, np.uint8))["image"] - 128.0
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.04 * 255), abs=0.2)


def variants_in_train(fold):
    train = exported(fold)["train"]
    return sum("_aug" not in name for name in train), [name for name in train if "_aug" in name]


def test_fractional_growth_is_met_exactly_in_every_training_set():
    leafdata.ingest(field(photos=61))
    assert leafdata.augment(recipe="cm-yolo").variants < 61 * 3.8
    for fold in (None, 1, 2, 3, 4, 5):
        photos, variants = variants_in_train(fold)
        assert photos + len(variants) == round(photos * 4.68)
    train = tables()[0].query("part == 'train'")
    assert len(train) == round((train["parent"] == "").sum() * 4.68)
    assert leafdata.status().steps["augment"] == "up to date"


def test_rarer_classes_get_more_variants():
    leafdata.ingest(
        labelled("source", {f"{name}{1000 + n}": [name] for name, size in (("a", 50), ("b", 20)) for n in range(size)})
    )
    leafdata.augment(recipe="bed-yolo")
    for fold in (None, 2):
        train = [name[0] for name in exported(fold)["train"]]
        assert len(train) == 2 * variants_in_train(fold)[0]
        assert abs(train.count("a") - train.count("b")) <= 0.15 * len(train)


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
        ("augment: {transforms: [Rotate: {border_mode: 4}]}", "would repeat lesions"),
        ("augment: {transforms: [Rotate: {rotate_method: ellipse}]}", "rotate_method would be ignored"),
        ("augment: {transforms: [Affine: {scale: {x: 1.1, z: 2}}]}", "z would be ignored"),
        ("augment: {transforms: [OneOf: {transforms: [Blur: {limit: 3}]}]}", "Blur takes no argument limit"),
        ("augment: {transforms: [Normalize]}", "no 8-bit colour picture"),
        ("augment: {transforms: [Mosaic]}", "one photo alone"),
        ("augment: {copies: 2}", "no transforms"),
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
