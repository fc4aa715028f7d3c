import pytest
from making import by_path, encoded, jpeg, labelled, texture
from PIL import Image, ImageEnhance

import leafdata


def groups(*sources):
    leafdata.ingest([labelled(f"source{number}", photos) for number, photos in enumerate(sources)])
    return leafdata.dedupe().groups


def test_the_same_bytes_are_one_photo_and_one_copy_stands_for_it():
    assert groups({"a": (jpeg(1), ["rust"]), "a_flip": (jpeg(1), ["rust"])}, {"z": (jpeg(1), ["rust"])}) == 1
    assert len(set(by_path("photo").values())) == 1
    assert by_path("excluded") == {"a.jpg": "", "a_flip.jpg": "spare copy", "z.jpg": "spare copy"}


@pytest.mark.parametrize("ending", ["_flipLR", "_90deg", "_aug_3", "-rotated", " - Copy", "_hflip_bright2"])
def test_an_augmenters_suffix_joins_a_group(ending):
    assert groups({"IMG_2041": ["rust"], f"IMG_2041{ending}": ["rust"], "IMG_2042": ["rust"]}) == 2


def test_a_name_alone_joins_nothing_across_sources():
    assert groups({f"IMG_2041_jpg.rf.{'a' * 32}": ["rust"]}, {f"IMG_2041_jpg.rf.{'b' * 32}": ["rust"]}) == 2


CHANGES = {
    "mirrored": lambda picture: picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "turned": lambda picture: picture.rotate(105),
    "cropped": lambda picture: picture.crop((40, 20, 300, 290)),
    "darkened": lambda picture: ImageEnhance.Brightness(picture).enhance(0.7),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("stem", ["image", "1"])
def test_a_generic_stem_needs_the_pixels_to_agree(stem, change):
    original = texture(1, (320, 320))
    pictures = [original, CHANGES[change](original), texture(2, (320, 320))]
    assert groups({f"{stem}_jpg.rf.{n:032}": (encoded(each), ["rust"]) for n, each in enumerate(pictures)}) == 2
    first, second, _ = by_path("group").values()
    assert first == second


def test_two_exports_of_one_project_are_joined_by_name_and_pixels():
    exports = ({f"IMG_2041_jpg.rf.{side:032}": (jpeg(1, (side, side)), ["rust"])} for side in (200, 320))
    assert groups(*exports) == 1


def test_the_leak_of_the_published_split_is_counted():
    leafdata.ingest(labelled("source", {"train/a": (jpeg(1), ["x"]), "test/b": (jpeg(1), ["x"]), "valid/c": ["x"]}))
    result = leafdata.dedupe()
    assert (result.leaking, result.held_out) == (1, 2)
