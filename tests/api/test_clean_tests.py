"""Photos that were published only in augmented versions are trained on, and scored only if they must be."""

import pandas as pd
import pytest
from helpers.datasets import labelled, tables, write
from helpers.splits import exported, version
from helpers.studies import MINE, TINY, own_model

import leafdata

pytestmark = pytest.mark.slow


def export(augmented, unaltered, name="export", classes=lambda part, n: ["rust"]):
    parts = {"train": range(augmented), "valid": range(augmented, augmented + unaltered)}
    photos = {
        f"{part}/{version(f'IMG_{1000 + n}', 0)}": classes(part, n) for part, numbers in parts.items() for n in numbers
    }
    return write(labelled(name, photos), {"README.roboflow.txt": "The following augmentation was applied to create 3"})


def scored():
    return tables()[0].query("scored")["source_path"].str.split("/").str[0].value_counts().to_dict()


def test_they_only_train_and_the_test_part_keeps_its_size():
    leafdata.ingest(export(120, 40))
    assert leafdata.split().unscored == {"published only in augmented versions": 120}
    parts = exported()
    assert {part: len(names) for part, names in parts.items()} == {"train": 128, "val": 16, "test": 16}
    assert min(int(name[4:8]) for name in parts["val"] | parts["test"] | exported(2)["test"]) >= 1120


def test_those_of_a_class_with_too_few_unaltered_photos_are_scored():
    leafdata.ingest(export(20, 30, classes=lambda part, n: ["scab" if n < 6 else "rust"]))
    leafdata.split()
    assert scored() == {"valid": 30, "train": 6}


def test_so_are_those_of_a_held_out_source():
    leafdata.ingest([export(0, 30, "ours"), export(8, 0)])
    leafdata.split()
    assert scored() == {"valid": 30}
    leafdata.split(hold_out="export")
    assert len(exported()["test"]) == 8


def test_where_they_are_scored_the_verdict_says_so_and_gives_both_figures():
    source = export(18, 6)
    for label in (source / "valid").glob("*.xml"):  # the model finds only the boxes of the augmented photos
        label.write_text(label.read_text().replace("<xmin>10", "<xmin>60").replace("<xmax>40", "<xmax>90"))
    leafdata.ingest(source)
    own_model(), own_model("0.6", file="other.py")
    result = leafdata.evaluate([MINE, "b=other.py:Mine"], kfold=2, ttest=True, out="results", **TINY)
    (verdict,), whole = result.outcome.verdicts, result.outcome.summary["map50_95"].iloc[-1]
    assert "augmented photos, which are 18 of the 24 that were scored" in verdict
    assert whole > 0.4
    assert (
        f"is {whole:.3f} for b and {whole:.3f} for a; on the 6 unaltered, it is 0.000 for b and 0.000 for a." in verdict
    )
    assert set(pd.read_csv("results/tables/by-augmentation.csv")["slice"]) == {"augmented", "unaltered"}
    assert leafdata.recompute("results/bundle.zip").outcome.verdicts == [verdict]


def test_photos_that_share_a_name_but_not_their_classes_are_all_scored():
    leafdata.ingest(
        labelled("export", {version(f"leaf_{n}", v): [["rust", "scab"][v % 2]] for n in range(9) for v in range(3)})
    )
    assert leafdata.split().unscored == {"with another version that is scored": 9}


@pytest.mark.parametrize("name", ["black_rot_{}", "day1_root_rot{}", "maize_crop_{}", "field_new{}", "IMG_20{}_crop_1"])
def test_a_disease_or_a_crop_in_a_name_is_no_augmentation(name):
    leafdata.ingest(
        [
            labelled("named", {name.format(n): ["rot"] for n in range(10, 20)}),
            labelled("more", {f"a{n}": ["rot"] for n in range(30)}),
        ]
    )
    result = leafdata.split()
    assert (result.unscored, result.parts.iloc[0, 2:].sum()) == ({}, 40)
