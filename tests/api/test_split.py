from pathlib import Path

import pytest
from helpers.datasets import by_path, field, jpeg, labelled, leaf_photo, plantvillage_name, snapshot, tables, write
from helpers.splits import exported, published, version

import leafdata
from leafdata import LeafdataError


def places(workspace=None):
    images, _ = tables(workspace)
    return images.set_index("source_path")[["part", "fold"]].apply(tuple, axis="columns").to_dict()


@pytest.mark.slow
def test_groups_stay_whole_and_folds_partition_them():
    leafdata.ingest(
        labelled("export", {version(f"leaf_{n}", v): ["rust"] for n in range(50) for v in range(1 + n % 3)})
    )
    leafdata.split(ratio="8:1:1", kfold=5)
    tested = []
    for fold in (None, 1, 2, 3, 4, 5):
        parts = exported(fold)
        leaves = [{name.split("_jpg")[0] for name in names} for names in parts.values()]
        assert sum(map(len, leaves)) == len(set().union(*leaves)) == 50
        if fold:
            tested += parts["test"]
            assert parts["test"] == {Path(path).stem for path, at in by_path("fold").items() if at == str(fold)}
            assert len(parts["val"]) == 4
            assert len(parts["train"]) == sum(
                1 + int(leaf[5:]) % 3 for leaf in {n.split("_jpg")[0] for n in parts["train"]}
            )
    assert len(tested) == len({name.split("_jpg")[0] for name in tested}) == 50


@pytest.mark.slow
def test_backgrounds_sources_and_rare_classes_are_spread():
    photos = {f"IMG_{1000 + n}": [] if n < 20 else ["rare"] if n < 23 else ["rust"] for n in range(70)}
    leafdata.ingest([labelled("one", photos), labelled("two", {f"DSC_{1000 + n}": ["rust"] for n in range(30)})])
    counts = leafdata.split().parts.set_index(["counted", "class"])
    assert counts.loc[("backgrounds", "")].tolist() == [16, 2, 2]
    assert counts.loc[("boxes", "rare")].tolist() == [1, 1, 1]
    assert tables()[0].query("source == 'two'")["part"].value_counts().tolist() == [24, 3, 3]


def test_a_ratio_of_two_carves_val_from_train():
    leafdata.ingest(field(photos=90))
    assert leafdata.split(ratio="8:2").parts.set_index("counted").loc["photos"].tolist() == ["", 64, 8, 18]


@pytest.mark.slow
def test_the_seed_decides_and_names_do_not():
    for name, step in (("one", 1), ("two", -1)):
        leafdata.ingest(
            labelled(name, {f"{name}{2000 + n * step}": (jpeg(n), ["rust"]) for n in range(40)}), workspace=f"w{name}"
        )
        leafdata.split(workspace=f"w{name}", seed=3)
    first = list(places("wone").values())
    assert first == list(places("wtwo").values())[::-1]
    leafdata.split(workspace="wone", seed=4)
    assert sum(a == b for a, b in zip(first, places("wone").values(), strict=True)) < 15
    leafdata.split(workspace="wone", seed=3)
    assert list(places("wone").values()) == first


@pytest.mark.slow
def test_new_photos_are_placed_and_old_ones_stay():
    leafdata.ingest(field(photos=40))
    leafdata.split()
    before, val_before = places(), exported(2)["val"]
    leafdata.ingest(field(photos=80))
    assert leafdata.status().steps["split"] == "out of date"
    assert leafdata.split().parts.set_index("counted").loc["photos"].tolist() == ["", 64, 8, 8]
    assert before.items() <= places().items()
    assert val_before <= exported(2)["val"]
    leafdata.split(fresh=True)
    assert not before.items() <= places().items()


def test_a_merged_group_that_touches_train_goes_to_train():
    leafdata.ingest(labelled("one", {f"IMG_{1000 + n}": (jpeg(n), ["rust"]) for n in range(30)}))
    leafdata.split()
    number_in = {part: int(path[4:8]) - 1000 for path, part in by_path("part").items()}
    bridge = {version("leaf_7", n): (jpeg(number_in[part]), ["rust"]) for n, part in enumerate(["train", "test"])}
    leafdata.ingest(labelled("two", bridge))
    leafdata.split()
    moved = [places()[f"IMG_{1000 + number_in[part]}.jpg"] for part in ("train", "test")]
    assert moved[0] == moved[1]
    assert moved[0][0] == "train"


def village(folder, photos=30):
    names = (plantvillage_name(n, f"GH Leaf {n}") for n in range(photos))
    return write("village", {f"{folder}/{name}.JPG": leaf_photo(name) for name in names})


@pytest.mark.slow
def test_derived_boxes_are_scored_only_while_there_are_no_drawn_ones():
    leafdata.ingest(village("healthy"))
    leafdata.split()
    assert tables()[0]["scored"].all()
    leafdata.ingest(field())
    leafdata.split()
    derived = tables()[0].query("source == 'village'")
    assert set(zip(derived["scored"], derived["part"], derived["fold"], strict=True)) == {(False, "train", "")}


def test_derived_boxes_need_an_opt_in_where_the_class_marks_lesions():
    leafdata.ingest([field(), village("rust")])
    assert leafdata.split().excluded == {"derived leaf box, but the drawn boxes of its class mark lesions": 30}
    leafdata.ingest("village", keep_derived=True)
    assert leafdata.split().excluded == {}


def test_an_unscored_photo_trains_only_when_its_group_does():
    names = [plantvillage_name(n, f"GH Leaf {n}") for n in range(20)]
    leafdata.ingest(labelled("drawn", {name: ["rust"] for name in names}))
    leafdata.ingest(labelled("extra", {f"{name}_flipLR": ["rust"] for name in names}), train_only=True)
    for fold in (None, 3):
        parts = exported(fold)
        assert {name for part in parts.values() for name in part if "flip" in name} == {
            f"{name}_flipLR" for name in parts["train"] if "flip" not in name
        }


def test_a_group_too_large_stops_the_split_and_says_how_to_part_it():
    leafdata.ingest(
        labelled("export", {version("plot_1", n): ["rust"] for n in range(30)} | {"a": ["rust"], "b": ["rust"]})
    )
    with pytest.raises(LeafdataError, match=r"(?s)holds 30 of the 32 photos.*29 links.*dedupe --without name"):
        leafdata.split()
    leafdata.dedupe(without=["name"])
    assert leafdata.split().kfold == 5


def test_too_few_groups():
    leafdata.ingest(field(photos=4))
    leafdata.dedupe()
    before = snapshot("leafdata-workspace")
    with pytest.raises(LeafdataError, match="4 groups of photos to score cannot fill 5 folds"):
        leafdata.split(kfold=5)
    assert snapshot("leafdata-workspace") == before
    assert leafdata.split().folds is None
    assert set(by_path("part").values()) == {"train", "val", "test"}


def part_of_leaf():
    return {int(path.split("_")[1]): part for path, part in by_path("part").items() if part}


def test_keep_original_moves_as_few_images_as_it_can():
    leaves = {0: (2, 1, 0), 1: (1, 0, 3), 2: (1, 1, 0), 3: (0, 1, 0), 4: (0, 0, 1)} | dict.fromkeys(
        range(5, 12), (1, 0, 0)
    )
    leafdata.ingest(published(leaves))
    result = leafdata.split(keep_original=True)
    assert part_of_leaf() == dict.fromkeys(leaves, "train") | {1: "test", 2: "val", 3: "val", 4: "test"}
    assert "Moved 3 of the 18 images in the sources' own split." in result.notes
    assert sorted(name[:6] for name in exported()["val"]) == ["leaf_2", "leaf_3"]


def test_keep_original_carves_a_missing_part_from_train():
    leafdata.ingest(published({leaf: (1, 0, 0) if leaf < 27 else (0, 0, 1) for leaf in range(37)}))
    leafdata.split(keep_original=True)
    parts = part_of_leaf()
    assert {leaf for leaf, part in parts.items() if part == "test"} == set(range(27, 37))
    assert list(parts.values()).count("val") == 3


@pytest.mark.slow
def test_a_whole_source_or_field_is_held_out():
    leafdata.ingest([field("farm/north", 27), field("farm/south", 9)], path_pattern="{field}/*")
    for wish in ("south", "field=South"):
        leafdata.split(hold_out=wish)
        assert tables()[0].groupby(["source", "part"]).size().to_dict() == {
            ("north", "train"): 24,
            ("north", "val"): 3,
            ("south", "test"): 9,
        }
    with pytest.raises(LeafdataError, match=r"no image has that field\. There are north and south"):
        leafdata.split(hold_out="field=east")
    assert leafdata.split(ratio="8:1:1").parts.set_index("counted").loc["photos", "test"] in (3, 4)
