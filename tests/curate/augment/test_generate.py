import inspect
from collections import Counter
from functools import partial
from itertools import islice
from unittest import mock

import cv2
import numpy as np
import pytest
from helpers.photos import painted, painted_box
from hypothesis import given, settings
from hypothesis import strategies as st

from leafdata.core import images
from leafdata.core.boxes import box_iou
from leafdata.core.recipe import Augmentation, load_recipe
from leafdata.curate.augment import generate, transforms
from leafdata.curate.augment.generate import Augmenter

pytestmark = pytest.mark.pixels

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


@pytest.mark.slow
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


@pytest.mark.slow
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
