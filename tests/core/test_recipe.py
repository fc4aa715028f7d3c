"""A recipe means the same wherever it is used."""

import pytest
from helpers.datasets import field, write
from helpers.studies import MINE, own_model

import leafdata
from leafdata import LeafdataError
from leafdata.core.recipe import Splitting, Training, load_recipe

PLAN = {"models": [MINE], "device": "cpu", "dry_run": True}


def test_a_key_left_out_has_the_default_recipes_value():
    write(".", {"mine.yaml": "train: {epochs: 3}", "none.yaml": "augment: {transforms: []}"})
    default = load_recipe()
    assert load_recipe("mine.yaml") == default.with_settings({"epochs": 3})
    assert (default.train, default.split, load_recipe("none.yaml").augment.copies) == (Training(), Splitting(), 0)


@pytest.fixture
def said():
    leafdata.ingest(field(photos=20))
    own_model()

    class Lines(leafdata.Progress, list):
        say = list.append

    return Lines()


def test_eval_follows_a_recipes_folds_and_makes_its_variants(said):
    leafdata.split(kfold=3)
    plan = leafdata.evaluate(recipe="cm-yolo", progress=said, **PLAN).plan
    assert plan.to_run == [f"a, fold {fold}" for fold in range(1, 6)]
    assert any(line.startswith("Ran augment first") for line in said)


@pytest.mark.parametrize(
    ("prepare", "recipe", "cause"),
    [
        (leafdata.augment, "cm-yolo", "variants of another augmentation"),
        (leafdata.augment, "cfnet-yolo", "variants of another augmentation"),
        (lambda: leafdata.split(ratio="6:2:2"), "cfnet-yolo", "its split is 8:1:1, seed 0, and the workspace's 6:2:2"),
        (leafdata.split, "yolo-sew", "it screens out blur"),
    ],
)
def test_it_stops_where_following_would_replace_something(said, prepare, recipe, cause):
    prepare()
    with pytest.raises(LeafdataError, match=f"{cause}.*`leafdata run {recipe}`"):
        leafdata.evaluate(recipe=recipe, **PLAN)


def test_what_a_recipe_leaves_out_is_left_to_the_workspace(said):
    leafdata.split(ratio="6:2:2")
    write(".", {"mine.yaml": "train: {epochs: 3}"})
    assert leafdata.evaluate(recipe="mine.yaml", progress=said, **PLAN).plan.to_run == ["a"]
    assert not any("augment" in line or "split" in line for line in said)
