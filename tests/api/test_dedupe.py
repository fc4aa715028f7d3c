import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.copies import heavily_altered
from helpers.datasets import by_path, encoded, jpeg, labelled, texture
from lxml import html
from PIL import ExifTags, Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

import leafdata
from leafdata import LeafdataError
from leafdata.curate.duplicates import features

pytestmark = pytest.mark.pixels

SIDE = 320


def picture(seed):
    return texture(seed, (SIDE, SIDE))


def ingest(pictures, name="source", **options):
    return leafdata.ingest(
        labelled(name, {stem: (encoded(each), ["rust"]) for stem, each in pictures.items()}), **options
    )


def groups(*sources):
    leafdata.ingest([labelled(f"source{number}", photos) for number, photos in enumerate(sources)])
    return leafdata.dedupe().groups


def sets(column):
    """The stems that share each photo or group."""
    stems = pd.Series(by_path(column)).rename(lambda path: path.removesuffix(".jpg"))
    return {frozenset(own.index) for _, own in stems.groupby(stems)}


def of(*texts):
    return {frozenset(text.split()) for text in texts}


def in_use():
    return {path.removesuffix(".jpg") for path, reason in by_path("excluded").items() if not reason}


def test_the_same_bytes_are_one_photo_and_one_copy_stands_for_it():
    assert groups({"a": (jpeg(1), ["rust"]), "a_flip": (jpeg(1), ["rust"])}, {"z": (jpeg(1), ["rust"])}) == 1
    assert len(sets("photo")) == 1
    assert by_path("excluded") == {"a.jpg": "", "a_flip.jpg": "spare copy", "z.jpg": "spare copy"}


CHANGES = {
    "mirrored": lambda picture: ImageOps.mirror(picture).resize((300, 300)),
    "turned": lambda picture: picture.rotate(105),
    "cropped and enlarged": lambda picture: picture.crop((40, 20, 300, 290)).resize((640, 640)),
    "darkened": lambda picture: ImageEnhance.Brightness(picture).enhance(0.4).resize((200, 200)),
    "grey": lambda picture: picture.convert("L").resize((200, 200)),
    "stretched": lambda picture: picture.resize((300, 180)),
    "padded": lambda picture: ImageOps.pad(picture, (640, 480), color=(114, 114, 114)),
    "all at once": lambda picture: Image.fromarray(heavily_altered(np.asarray(picture), np.random.default_rng(0))),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_renamed_copy_is_found_and_the_original_stands_for_it(change):
    ingest({"original": picture(1), "changed": CHANGES[change](picture(1)), "other": picture(2)})
    leafdata.dedupe()
    assert sets("photo") == of("original changed", "other")
    assert in_use() == {"original", "other"}


def test_tight_clusters_of_copies_still_join():
    crop = picture(1).crop((30, 30, 300, 300))
    ingest(
        {
            f"{name}{n}": each.resize((300 + n, 300))
            for name, each in (("a", picture(1)), ("b", crop))
            for n in range(12)
        }
    )
    assert leafdata.dedupe().photos == 1


def test_a_collage_or_a_small_crop_joins_the_group_and_displaces_nothing():
    collage = Image.new("RGB", (2 * SIDE, 2 * SIDE))
    for number in range(4):
        collage.paste(picture(number), (number % 2 * SIDE, number // 2 * SIDE))
    detail = picture(5).crop((60, 80, 220, 240)).resize((900, 900))
    ingest({"a": picture(0), "b": picture(3), "collage": collage, "c": picture(5), "detail": detail})
    leafdata.dedupe()
    assert sets("group") == of("a b collage", "c detail")
    assert len(in_use()) == 5


def test_overlapping_tiles_are_one_group_and_all_in_use():
    wide = Image.fromarray(np.hstack([picture(number) for number in range(3)]))
    ingest({f"tile{left}": wide.crop((left, 0, left + SIDE, SIDE)) for left in range(0, 641, 80)})
    assert leafdata.dedupe().groups == 1
    assert len(in_use()) == 9


def test_the_same_scene_with_another_insect_is_another_photo():
    later = picture(1)
    ImageDraw.Draw(later).ellipse((200, 90, 222, 104), "white")
    ingest({"before": picture(1), "later": later})
    assert (leafdata.dedupe().groups, in_use()) == (1, {"before", "later"})


def watermarked(number):
    marked = picture(number)
    ImageDraw.Draw(marked).text(
        (160, 160), "AGRI\nSTOCK", "white", ImageFont.load_default(70), "mm", stroke_width=2, stroke_fill=0
    )
    return marked


def on_backdrop(number, side, place):
    backdrop = texture("table", (160, 160)).resize((SIDE, SIDE))
    backdrop.paste(texture(number, (side, side)), place)
    return backdrop


SHARED = {
    "watermark": watermarked,
    "border": lambda number: on_backdrop(number, 240, (40, 40)),
    "backdrop": lambda number: on_backdrop(number, 150, (85, 85)),
    "backdrop with small leaves anywhere": lambda n: on_backdrop(
        n, 70, np.random.default_rng(n).integers(0, 250, 2).tolist()
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("shared", SHARED)
def test_what_many_photos_share_links_nothing_and_hides_no_copy(shared):
    pictures = {f"photo{number}": SHARED[shared](number) for number in range(20)}
    ingest(pictures | {"copy": ImageOps.mirror(pictures["photo7"]).resize((256, 256))})
    leafdata.dedupe()
    assert {kin for kin in sets("group") if len(kin) > 1} == of("photo7 copy")


@pytest.mark.parametrize("shared", ["watermark", "border", "backdrop"])
def test_nor_does_what_just_two_share(shared):
    ingest({"a": SHARED[shared](1), "b": SHARED[shared](2)})
    assert leafdata.dedupe().groups == 2


def test_blank_and_minute_pictures_link_nothing():
    ingest(
        {f"blank{level}": Image.new("L", (99, 70), level) for level in (0, 1, 128, 255)}
        | {"strip": texture(1, (3000, 45))}
    )
    assert leafdata.dedupe().groups == 5


def test_only_copies_of_one_view_can_conflict():
    versions = {
        "whole": picture(1),
        "crop": picture(1).crop((0, 0, 270, 270)),
        "two": picture(2),
        "flip": ImageOps.flip(picture(2)),
    }
    classes = {"whole": ["rust", "scab"], "crop": ["rust"], "two": ["rust"], "flip": ["scab"]}
    leafdata.ingest(labelled("source", {stem: (encoded(each), classes[stem]) for stem, each in versions.items()}))
    page = html.parse(leafdata.dedupe().page)
    assert in_use() == {"whole"}
    assert page.xpath("//div[@class='pairs']//span/text()") == ["flip.jpg", "two.jpg"]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["_flipLR", "_90deg", "_aug_3", "-rotated", " - Copy", "_hflip_bright2"])
def test_an_augmenters_suffix_joins_a_group(ending):
    assert groups({"IMG_2041": ["rust"], f"IMG_2041{ending}": ["rust"], "IMG_2042": ["rust"]}) == 2


def test_a_name_alone_joins_nothing_across_sources():
    assert groups({f"IMG_2041_jpg.rf.{'a' * 32}": ["rust"]}, {f"IMG_2041_jpg.rf.{'b' * 32}": ["rust"]}) == 2


@pytest.mark.parametrize("stem", ["image", "1"])
def test_a_generic_stem_needs_the_pixels_to_agree(stem):
    ingest({f"{stem}_jpg.rf.{n:032}": each for n, each in enumerate([picture(1), picture(1).rotate(90), picture(2)])})
    assert leafdata.dedupe().groups == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["{}_frame_{:06}", "{}_mp4-{}_jpg.rf." + "0" * 32, "VID_2024{}_{:04}", "{}/frame{}"])
def test_the_frames_of_a_video_are_one_group(name):
    assert groups({name.format(video, 30 * n): ["rust"] for video in ("north", "south") for n in range(6)}) == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["frame_{}", "IMG_{}"])
def test_a_long_pan_is_cut_into_blocks_and_not_chained(name):
    row = Image.fromarray(np.hstack([texture(number, (160, 160)) for number in range(26)]))
    ingest({name.format(1000 + n): row.crop((40 * n, 0, 40 * n + 160, 160)) for n in range(100)})
    result = leafdata.dedupe()
    assert result.largest_group <= 20
    assert 3 <= result.groups <= 10


def test_a_burst_is_one_group_and_its_shots_are_not_copies():
    def shot(seed, time):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2024:05:08 14:{time}"
        return encoded(picture(seed), exif=exif), ["rust"]

    groups({"a": shot(1, "00:58"), "b": shot(1, "00:59"), "c": shot(2, "01:01"), "later": shot(3, "01:30")})
    assert sets("group") == of("a b c", "later")
    assert len(in_use()) == 4


def test_group_by_a_column_is_remembered_and_follows_new_photos():
    ingest({"north/a": picture(1), "north/b": picture(2), "south/c": picture(3)}, path_pattern="{plot}/*")
    with pytest.raises(LeafdataError, match="Did you mean plot"):
        leafdata.dedupe(group_by="plots")
    leafdata.dedupe(group_by="Plot")
    ingest({"south/d": picture(4)})
    leafdata.dedupe()
    assert sets("group") == of("north/a north/b", "south/c south/d")
    assert leafdata.dedupe(group_by=[]).groups == 4


@pytest.mark.slow
def test_the_user_joins_and_parts_and_each_link_keeps_its_reason():
    ingest({"IMG_2041": picture(1), "IMG_2041_flip": picture(2), "twin": picture(2).rotate(90), "other": picture(3)})
    leafdata.part("IMG_2041_flip.jpg")
    assert sets("group") == of("IMG_2041", "IMG_2041_flip twin", "other")
    leafdata.join(["twin.jpg", "other.jpg"])
    page = leafdata.dedupe(show="other.jpg").page
    assert sorted(pd.read_csv(page.with_suffix(".csv"))["rule"]) == ["copy", "user"]
    assert len(html.parse(page).xpath("//img")) == 3
    leafdata.part("twin.jpg", alone=True)
    assert len(sets("group")) == len(in_use()) == 4
    leafdata.part("*", undo=True)
    assert sets("group") == of("IMG_2041 IMG_2041_flip twin", "other")


@pytest.mark.slow
def test_new_photos_cost_only_their_own_sketches_and_find_old_kin(monkeypatch):
    ingest({f"old{number}": picture(number) for number in range(12)})
    leafdata.dedupe()
    sketched, real = [], features.sketch
    monkeypatch.setattr(features, "sketch", lambda file: sketched.append(file) or real(file))
    ingest({"new": picture(3).rotate(180), "fresh": picture(99)}, "more")
    assert (leafdata.dedupe().photos, len(sketched)) == (13, 2)
    shutil.rmtree(Path("leafdata-workspace/cache"))
    ingest({"newer": picture(4).rotate(90)}, "more")
    assert leafdata.dedupe().photos == 13


def test_copies_stay_joined_when_the_one_between_them_is_removed():
    ingest({"middle": picture(1)}, "first")
    for name, turn in (("left", 90), ("right", 180)):
        ingest({name: picture(1).rotate(turn)}, name)
        leafdata.dedupe()
    leafdata.remove("first")
    assert leafdata.dedupe().photos == 1


def test_an_excluded_photo_takes_its_copies_but_a_copy_goes_alone():
    ingest({"a": picture(1), "a_flip": picture(1).rotate(90), "b": picture(2), "b_flip": picture(2).rotate(90)})
    leafdata.exclude(["a.jpg", "b_flip.jpg"], reason="wrong crop")
    assert in_use() == {"b"}
    leafdata.include("a.jpg")
    assert by_path("excluded") == {"a.jpg": "", "a_flip.jpg": "spare copy", "b.jpg": "", "b_flip.jpg": "wrong crop"}
