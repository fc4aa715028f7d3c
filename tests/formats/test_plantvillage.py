import pytest
from helpers.datasets import (
    account,
    boxes_by_path,
    by_path,
    encoded,
    ingested,
    leaf_photo,
    plantvillage_name,
    tables,
    voc,
    write,
)
from helpers.splits import exported
from PIL import Image

import leafdata

pytestmark = pytest.mark.pixels


def photo(folder, number, tail=None):
    return {f"{folder}/{plantvillage_name(number, tail or f'RS_Erly.B {number}')}.JPG": leaf_photo(number)}


def groups(files):
    ingested(files)
    leafdata.dedupe()
    return [by_path("group")[path] for path in files if not path.endswith(".json")]


def test_one_class_for_each_crop_and_condition():
    folders = ["Tomato___Early_blight", "Tomato_Early_blight", "Tomato - Early_blight", "Potato___Early_blight"]
    folders += ["Tomato__Target_Spot", "Pepper,_bell___healthy", "Pepper__bell___healthy"]
    source = write("source", {k: v for number, name in enumerate(folders) for k, v in photo(name, number).items()})
    assert len(leafdata.ingest(source).classes) == 4
    picked = leafdata.ingest(source, only=["tomato early blight", "Potato*"], workspace="picked")
    assert picked.classes == ["Potato___Early_blight", "Tomato - Early_blight"]
    assert account(picked.sources[0])["ignored", "class not picked by --only"] == {"images": 3}


def test_colour_only_and_once():
    files = photo("raw/color/Tomato___healthy", 1) | photo("raw/color/Tomato___Leaf_Mold", 2)
    for tree in ("raw/grayscale", "raw/segmented", "raw/color/PlantVillage"):
        files |= photo(f"{tree}/Tomato___healthy", 1) | photo(f"{tree}/Tomato___Leaf_Mold", 2)
    (source,) = leafdata.ingest(write("source", files)).sources
    assert sorted(boxes_by_path()) == sorted(list(files)[:2])
    assert account(source)["ignored", "greyscale or segmented version"] == {"images": 4}
    assert account(source)["ignored", "nested copy of the tree"] == {"images": 2}


def test_the_box_is_derived_around_the_leaf_and_a_doubtful_one_is_flagged():
    no_leaf = {f"Tomato___healthy/{plantvillage_name(2, 'RS_HL 2')}.JPG": encoded(Image.new("RGB", (99, 99), "grey"))}
    (source,) = leafdata.ingest(write("source", photo("Tomato___Leaf_Mold", 1) | no_leaf)).sources
    _, boxes = tables()
    found = boxes.set_index("class").loc["Tomato___Leaf_Mold"]
    assert found[["x1", "y1", "x2", "y2"]].tolist() == pytest.approx([20, 10, 80, 70], abs=2)
    assert boxes["derived"].all()
    assert account(source)["ingested", "leaf box is doubtful"]["images"] == 1


def test_one_class_folder_may_be_the_source():
    assert leafdata.ingest(write(".", photo("Tomato___healthy", 1)) / "Tomato___healthy").classes == [
        "Tomato___healthy"
    ]


def test_label_files_beside_the_images_win():
    files = photo("Tomato___Leaf_Mold", 1)
    (path,) = files
    assert ingested(files | {path.replace(".JPG", ".xml"): voc(("spot", 1, 2, 9, 8))}) == {path: [("spot", 1, 2, 9, 8)]}
    assert not tables()[1]["derived"].any()


def test_one_uuid_is_one_group_even_across_sources():
    name = plantvillage_name(1, "RS_Erly.B 7741")
    endings = ["", "_flipLR", "_90deg", "_new30degFlipTB"]
    write("village", {f"Tomato___Early_blight/{name}{end}.JPG": leaf_photo(end) for end in endings})
    rewritten = plantvillage_name(1, f"RS_Erly_B-7741_JPG.rf.{'a' * 32}")
    write("export", {f"{rewritten}.jpg": ..., f"{rewritten}.xml": voc(("Tomato_Early_blight", 5, 5, 90, 70))})
    leafdata.ingest(["village", "export"])
    result = leafdata.dedupe(without=["leaf"])
    assert (result.images, result.groups) == (5, 1)


def test_shots_of_one_numbered_leaf_are_one_group():
    tails = ["GHLB_PS Leaf 43.2 Day 18", "GHLB_PS leaf 43 Day 12 ", "GHLB_PS Leaf 44.1 Day 18"]
    first, second, other = groups({k: v for n, tail in enumerate(tails) for k, v in photo("T___Late", n, tail).items()})
    assert first == second != other


def test_the_leaf_map_decides_where_it_is_present():
    files = photo("Tomato___Early_blight", 19) | photo("Tomato___Early_blight", 20) | photo("Tomato___Early_blight", 21)
    leaves = {
        f"rs_erly.b {n}": ["Potato___Early_blight:::1.0", f"Tomato___Early_blight:::{n // 21}.0"] for n in (19, 20, 21)
    }
    first, second, other = groups(files | {"leaf-map.json": leaves})
    assert first == second != other


@pytest.mark.slow
def test_no_scored_shot_has_one_of_the_next_three_in_train_and_groups_stay_bounded():
    ingested({k: v for n in range(7000, 7200) for k, v in photo("Tomato___healthy", n).items()})
    assert leafdata.dedupe().largest_group == 20
    for fold in (None, 1, 2):
        numbers = {part: [int(name[-4:]) for name in names] for part, names in exported(fold).items()}
        assert min(abs(a - b) for a in numbers["train"] for b in numbers["val"] + numbers["test"]) > 3
        assert sum(map(len, numbers.values())) > 180


def test_crops_that_share_a_photographers_numbers_stay_apart():
    apple, tomato = groups(photo("Apple___healthy", 1, "RS_HL 7301") | photo("Tomato___healthy", 2, "RS_HL 7302"))
    assert apple != tomato


@pytest.mark.parametrize(
    "other",
    [
        "color/Tomato_healthy/{uuid}___RS_HL 7302.JPG",
        "healthy/RS_HL 7302.JPG",
        "healthy/{uuid}___RS_HL-7302_JPG.rf." + "a" * 32 + ".jpg",
    ],
)
@pytest.mark.parametrize("leaf_map", [{}, {"leaf-map.json": {"rs_hl 7301": ["Tomato___healthy:::5.0"]}}])
@pytest.mark.slow
def test_another_upload_has_other_shots_of_the_same_leaves(other, leaf_map):
    write("one", photo("Tomato___healthy", 1, "RS_HL 7301") | photo("Tomato___healthy", 2, "RS_HL 8000") | leaf_map)
    write("two", {other.format(uuid=plantvillage_name(3, "")[:36]): leaf_photo(3), "mould/IMG_7302.jpg": ...})
    leafdata.ingest(["one", "two"])
    assert leafdata.dedupe().groups == 3
