"""`+tiles` and `+p2`, the two ways to tiny lesions."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafdata import LeafdataError
from leafdata.core.boxes import box_iou
from leafdata.detectors import registry, tiles


@given(st.integers(1, 5000), st.integers(1, 5000), st.integers(200, 2000))
def test_tiles_cover_the_photo_and_overlap(width, height, tile):
    places = tiles.windows(width, height, tile)
    assert bool(len(places)) == (max(width, height) > tile)
    for starts, ends, side in zip(places.T[:2], places.T[2:], (width, height), strict=True) if len(places) else ():
        assert (starts.min(), ends.max(), set(ends - starts)) == (0, side, {min(tile, side)})
        assert (np.unique(ends)[:-1] - np.unique(starts)[1:] >= tiles.OVERLAP * tile - 1).all()


def scattered(seed, longest):
    """A photo with bright rectangles that do not touch."""
    random, photo, boxes = np.random.default_rng(seed), np.zeros((700, 900, 3), np.uint8), []
    for _ in range(25):
        start = random.integers(0, (880, 680))
        x1, y1, x2, y2 = box = [*start, *np.minimum(start + random.integers(6, longest, 2), (900, 700))]
        if not photo[max(0, y1 - 12) : y2 + 12, max(0, x1 - 12) : x2 + 12].any():
            photo[y1:y2, x1:x2] = 255
            boxes.append(box)
    return photo, np.array(boxes, float)


def seeing(random, whole_too):
    """It boxes every bright patch of a tile, cut or not, with any score."""

    def predictor(pictures):
        found = []
        for picture in pictures:
            patches = cv2.connectedComponentsWithStats(np.uint8(picture[..., 0] > 127))[2][1:, :4]
            patches = patches if whole_too or picture.shape[0] == picture.shape[1] else patches[:0]
            scores = random.uniform(0.3, 1, len(patches))
            found.append(np.c_[patches[:, :2], patches[:, :2] + patches[:, 2:], scores, np.zeros(len(patches))])
        return found

    return predictor


@given(st.integers(0, 10**6), st.sampled_from([30, 120, 500]), st.booleans())
def test_each_object_comes_back_once_and_whole_across_any_seam(seed, longest, whole_too):
    photo, truth = scattered(seed, longest)
    (found,) = tiles.tiled(seeing(np.random.default_rng(seed), whole_too), 200, 200, 7, 300)([photo])
    overlaps = box_iou(truth, found[:, :4])
    assert len(found) == len(truth)
    assert overlaps.max(1).min() > (0.5 if whole_too else 0.7)  # the whole photo is seen at under a quarter


def test_a_tile_learns_its_boxes_where_they_lie_in_it():
    photo, truth = scattered(0, 30)
    places = tiles.windows(900, 700, 200)
    chosen = tiles.to_learn(truth, places, 0)
    assert {index for _, kept, _ in chosen for index in kept} == set(range(len(truth)))
    assert 1 <= sum(not len(kept) for _, kept, _ in chosen) <= len(chosen) / 4
    for number, kept, inside in chosen:
        picture = tiles.cut(photo, places[number], 200)
        assert picture.any() == bool(len(kept))
        assert all(picture[y1:y2, x1:x2].all() for x1, y1, x2, y2 in inside.astype(int))


def test_any_model_takes_tiles_and_stays_the_detector_that_it_was():
    for name in ("yolov8n+se", "faster-rcnn", "mine.yaml"):
        assert registry.find(f"{name}+tiles@960") == registry.find(name)
    assert [tiles.tile_size(name, 640) for name in ("a+Tiles+se", "a+tiles@960", "x+tiles/a.pt")] == [640, 960, 0]
    for name in ("yolov8n+tiles@big", "yolov8n+tiles@8", "yolov8n+tiles+tiles"):
        with pytest.raises(LeafdataError, match=r"write \+tiles once"):
            registry.find(name)


@pytest.mark.slow
def test_p2_is_ultralytics_own_p2_model():
    from ultralytics.nn.tasks import DetectionModel

    from leafdata.detectors.networks import factory

    ours = factory.build(registry.find("yolov8n+p2").configuration(3, 64)).inner
    theirs = DetectionModel("yolov8n-p2.yaml", nc=3, verbose=False)
    assert [(layer.f, layer.type) for layer in ours.model] == [(layer.f, layer.type) for layer in theirs.model]
    assert {name: each.shape for name, each in ours.state_dict().items()} == {
        name: each.shape for name, each in theirs.state_dict().items()
    }


@pytest.mark.slow
@pytest.mark.parametrize("base", ["yolov5n", "yolo11n", "yolo26n", "cm-yolo", "bed-yolo", "yolo-sew"])
def test_p2_goes_with_other_bases_and_options(base):
    import torch

    from leafdata.detectors.networks import factory
    from leafdata.detectors.networks.base import Batch

    network = factory.build(registry.find(f"{base}+p2").configuration(2, 64)).train()
    assert network.inner.stride.tolist() == [4, 8, 16, 32]
    assert network.loss(Batch(torch.rand(2, 3, 64, 64), torch.tensor([[[9.0, 9, 15, 15, 1]]] * 2))).isfinite()


def test_a_thin_object_is_not_counted_again_from_the_whole_photo():
    places = np.array([[0, 0, 300, 100], [0, 0, 100, 100]])
    blurred, sharp = np.array([[20.0, 38, 30, 66, 0.9, 0]]), np.array([[22.0, 30, 28, 72, 0.8, 0]])
    np.testing.assert_array_equal(tiles.merged([blurred, sharp], places, 100, 10), sharp)
