from itertools import product

import numpy as np
import pytest
from helpers.datasets import encoded, labelled, tables, texture
from PIL import Image

import leafdata

pytestmark = pytest.mark.slow


def groups(names):
    leafdata.ingest(labelled("source", {name: ["rust"] for name in names}))
    return leafdata.dedupe().groups


@pytest.mark.parametrize(
    "name",
    [
        "IMG_204{}_{}", "DJI_000{}-{}_jpg.rf." + "a" * 32, "IMG_20240508_14380{}_{}", "photo{}_{}",
        "P000{}__1__0___{}24", "orchard_{}_tile_{}", "tree{}_r0_c{}", "row-{}_x640_y{}0", "img_{}_0_{}40_640_1280",
        "IMG_204{}/tile_{}", "IMG_204{}.JPG_{}", "IMG_204{}_000{}", "IMG_204{} tile {}", "tile_{1}_IMG_204{0}",
        "DJI_2023051410153{0}_000{0}_D_{1}", "IMG_204{}_crop_{}", "tree{0}_0_{1}60_260_{1}20", "104{}_{}",
    ],
)  # fmt: skip
def test_names_tell_the_tiles_of_one_photo(name):
    assert groups(name.format(photo, tile) for photo in (1, 2) for tile in range(1, 4)) == 2


@pytest.mark.parametrize(
    "name",
    [
        "IMG_{1}{0}", "PHOTO_{}{}", "IMG_2024050{}_00{}", "class{}_{}", "{}_00{}", "brown_patch_{}{}",
        "rice_202{}_00{}", "photo_2024-05-0{}_14-38-0{}", "IMG_20240508_1438{}{}", "00{}_00{}",
        "day{}_black_rot_{}", "202{}_brown_patch_{}", "wheat_y202{}_r{}",
    ],
)  # fmt: skip
def test_a_counter_after_a_camera_a_class_or_a_date_joins_nothing(name):
    assert groups(name.format(series, number) for series in (1, 2) for number in range(1, 4)) == 6


@pytest.mark.pixels
@pytest.mark.parametrize(("name", "overlap"), [("{photo}_{tile}", 0.3), ("IMG_{serial}", 0.3), ("IMG_{serial}", 0.2)])
def test_overlapping_tiles_are_one_group_whatever_their_names_and_however_many(name, overlap):
    photos, files, step = ["north", "south", "east", "west", "middle"], {}, round(200 * (1 - overlap))
    for photo in photos:
        whole = Image.fromarray(
            np.vstack([np.hstack([texture((photo, y, x), (170, 170)) for x in range(5)]) for y in range(5)])
        )
        for tile, (top, left) in enumerate(product(range(0, 5 * step, step), repeat=2)):
            picture = whole.crop((left, top, left + 200, top + 200))
            files[name.format(photo=photo, tile=tile, serial=len(files))] = (encoded(picture), [photo])
    leafdata.ingest(labelled("tiles", files))
    assert leafdata.dedupe().groups == 5
    images, boxes = tables()
    assert images["scored"].all()
    assert (
        boxes.groupby("class")["image_id"].agg(lambda ids: images["group"][images["id"].isin(ids)].nunique()) == 1
    ).all()


@pytest.mark.parametrize("name", ["{}40523_{}", "plot10{}_{}"])
def test_a_day_or_a_plot_with_many_photos_is_not_one_photo(name):
    assert groups(name.format(series, number) for series in (1, 2) for number in range(25)) == 50


def test_the_tiles_of_a_photo_are_one_group_in_whichever_source_they_lie():
    for part, tiles in (("train", "01"), ("test", "2")):
        labelled(part, {f"IMG_204{photo}_r0_c{tile}": ["rust"] for photo in range(3) for tile in tiles})
    leafdata.ingest(["train", "test"])
    assert leafdata.dedupe().groups == 3
