"""The online augmentation: against Ultralytics', and a card's way against a processor's."""

import random
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from helpers.datasets import texture
from ultralytics.data import augment
from ultralytics.utils.instance import Instances

from leafdata.core.recipe import Training
from leafdata.detectors.training import augmentation, render

SIDE = 96
SIZES = {0: (96, 96), 1: (96, 54), 2: (71, 96), 3: (96, 72), 4: (96, 96)}
PICTURES = {index: np.asarray(texture(index, size)) for index, size in SIZES.items()}
WILD = {"degrees": 30, "flipud": 0.5, "mosaic": 0.6, "mixup": 0.4, "hsv_h": 0.2}
PLAIN = dict.fromkeys(["mosaic", "hsv_h", "hsv_s", "hsv_v", "translate", "scale", "fliplr"], 0)

pytestmark = pytest.mark.pixels


def some_labels(seed):
    """The last picture has none."""
    drawn = np.random.default_rng(seed)
    return [
        np.c_[np.sort(drawn.random((count, 2, 2)), 1).reshape(-1, 4), drawn.integers(3, size=count)]
        for count in (9, 1, 30, 4, 0)
    ]


def planned(seed, samples=8, epoch=0, labels=None, **settings):
    chosen, training = np.arange(samples) % len(SIZES), Training(imgsz=SIDE, **settings)
    draws = augmentation.draw(chosen, len(SIZES), training, epoch, np.random.default_rng(seed))
    return draws, augmentation.plan(draws, SIZES, labels or some_labels(seed), SIDE)


def by_ultralytics(draws, view, labels, monkeypatch):
    """Its mosaic and warp, with our draws in place of its own."""

    def picture(index):
        rows = labels[index].astype(np.float32)
        boxes = Instances(rows[:, :4], np.zeros((0, 1000, 2), np.float32), bbox_format="xyxy")
        return {"img": PICTURES[index], "cls": rows[:, 4:], "instances": boxes, "im_file": "", "ori_shape": ()}

    first, *others = draws.pictures[view]
    sample = picture(first)
    if others[0] != augmentation.NO_PICTURE:
        mosaic = augment.Mosaic(SimpleNamespace(cache=None, get_image_and_label=picture), SIDE)
        mosaic.get_indexes, numbers = lambda: others, iter([0, *draws.centres[view][::-1]])
        monkeypatch.setattr(random, "uniform", lambda *_: next(numbers))
        sample = mosaic(sample)
    (cos, sin, x), (_, _, y) = draws.warps[view]
    numbers = iter([0, 0, np.degrees(np.arctan2(sin, cos)), np.hypot(cos, sin), 0, 0, x / SIDE, y / SIDE])
    monkeypatch.setattr(random, "uniform", lambda *_: next(numbers))
    monkeypatch.setattr(random, "random", lambda: 1)
    return augment.RandomPerspective(size=(SIDE, SIDE))(sample)


@pytest.mark.parametrize("seed", range(5))
def test_boxes_and_pixels_are_ultralytics_for_the_same_draws(seed, monkeypatch):
    draws, plan = planned(seed, **PLAIN | {"mosaic": 0.7, "degrees": 20, "scale": 0.5, "translate": 0.1})
    pixels = render.on_cpu(plan, PICTURES, SIDE)
    for view, rows in enumerate(plan.boxes):
        theirs = by_ultralytics(draws, view, some_labels(seed), monkeypatch)
        np.testing.assert_allclose(rows[rows[:, 2] > 0], np.c_[theirs["instances"].bboxes, theirs["cls"]], atol=1e-3)
        assert np.abs(pixels[view] - theirs["img"].astype(int)).mean() < 0.05


def test_colours_change_as_in_ultralytics():
    gains = np.random.RandomState(4).uniform(-1, 1, 3) * [0.3, 0.7, 0.4] + [0, 1, 1]
    np.random.seed(4)
    theirs = augment.RandomHSV(0.3, 0.7, 0.4)({"img": PICTURES[0][..., ::-1].copy()})["img"][..., ::-1]
    assert (render._recoloured_on_cpu(PICTURES[0], gains) == theirs).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_box_stays_on_its_object_through_mosaic_scaling_and_flips(seed):
    pictures, labels = {}, []
    for index, (width, height) in SIZES.items():
        pictures[index] = np.full((height, width, 3), 114, np.uint8)
        pictures[index][10:34, 20 + index : 50] = 214
        pictures[index] = cv2.GaussianBlur(pictures[index], (5, 5), 1)  # or shrinking would move its edges
        labels.append(np.array([[(20 + index) / width, 10 / height, 50 / width, 34 / height, 0]]))
    _, plan = planned(seed, 30, labels=labels, **PLAIN | {"mosaic": 0.5, "scale": 0.5, "fliplr": 0.5, "flipud": 0.5})
    checked = 0
    for pixels, rows in zip(render.on_cpu(plan, pictures, SIDE), plan.boxes, strict=True):
        for box in rows[((rows[:, :2] > 5) & (rows[:, 2:4] < SIDE - 5)).all(1), :4]:
            left, top, right, bottom = (box + np.array([-4, -4, 5, 5])).astype(int)
            moments = cv2.moments(pixels[top:bottom, left:right, 0] - 114.0)
            middle = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + [left, top] + 0.5
            np.testing.assert_allclose(middle, (box[:2] + box[2:]) / 2, atol=0.06)
            assert moments["m00"] / 100 == pytest.approx((box[2:] - box[:2]).prod(), rel=0.01)
            checked += 1
    assert checked > 5


def test_with_every_setting_at_zero_a_picture_is_left_as_it_is():
    assert (render.on_cpu(planned(0, 1, **PLAIN)[1], PICTURES, SIDE)[0] == PICTURES[0]).all()


def test_draws_follow_the_settings_and_the_last_epochs_mix_nothing():
    draws, plan = planned(0, 4000, **WILD | {"fliplr": 0.2, "flipud": 0.7})
    shares = [
        (draws.pictures[:, 1] >= 0).mean(),
        len(draws.mixed) / 4000,
        *(draws.warps[:, [0, 1], [0, 1]] < 0).mean(0),
    ]
    np.testing.assert_allclose(shares, [0.6, 0.4, 0.2, 0.7], atol=0.03)
    scales = np.abs(np.linalg.det(draws.warps[..., :2])) ** 0.5
    assert (scales == 1).mean() == pytest.approx(0.25, abs=0.03)
    spans = [(each.min(), each.max()) for each in (scales, draws.warps[..., 2] / SIDE, draws.centres / SIDE)]
    np.testing.assert_allclose(spans, [(0.5, 1.5), (0.4, 0.6), (0.5, 1.5)], atol=0.02)
    np.testing.assert_allclose([plan.gains.min(0), plan.gains.max(0)], [[-0.2, 0.3, 0.6], [0.2, 1.7, 1.4]], atol=0.01)
    late, _ = planned(0, 99, epoch=90, **WILD)
    assert (len(late.mixed), late.pictures[:, 1:].max()) == (0, augmentation.NO_PICTURE)


def test_a_mixed_sample_has_the_boxes_and_the_pixels_of_both_views():
    draws, plan = planned(2, 1, **PLAIN | {"mixup": 1})
    second, labels = draws.pictures[1, 0], some_labels(2)
    apart = augmentation.plan(draws._replace(mixed=draws.mixed[:0], gains=draws.gains[[0, 0]]), SIZES, labels, SIDE)
    assert second not in (0, 4)
    assert (plan.boxes[0] == apart.boxes[apart.boxes[..., 2] > 0]).all()
    blend = np.average(render.on_cpu(apart, PICTURES, SIDE), 0, [1 - plan.shares[0], plan.shares[0]])
    assert np.abs(render.on_cpu(plan, PICTURES, SIDE)[0] - blend).max() <= 0.51


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("settings", [{}, WILD, WILD | {"hsv_h": 0, "hsv_s": 0, "hsv_v": 0}])
def test_a_cards_pixels_are_a_processors_within_rounding(settings, device):
    sent = {index: torch.tensor(each, device=device) for index, each in PICTURES.items()}
    for seed in range(3):
        _, plan = planned(seed, **settings)
        on_card = render.on_card(plan, sent, SIDE, device).permute(0, 2, 3, 1).cpu().numpy()
        apart = np.abs(on_card - render.on_cpu(plan, PICTURES, SIDE))
        # A level of difference before the colours change can be a step of hue after it, which is up to nine levels.
        assert apart.mean() < 0.6
        assert np.quantile(apart, 0.999) <= 9
