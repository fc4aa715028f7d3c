from pathlib import Path

import numpy as np
import pytest
from helpers.datasets import by_path, encoded, field, run, write
from helpers.networks import stock_checkpoint
from helpers.photos import blurred, scene, source
from helpers.studies import MINE, TINY, own_model
from PIL import Image

import leafdata
from leafdata.core.recipe import load_recipe
from leafdata.study.jobs.models import resolve_models


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "split", "growth", "training"),
    [
        ("cm-yolo", "5 folds", 4.68, {"epochs": 200, "batch": 32}),
        ("bed-yolo", "8:2", 2, {"epochs": 300, "batch": 16, "weight_decay": 0.005}),
        ("yolo-sew", "8:1:1", 2, {"epochs": 300, "batch": 16, "weight_decay": 0.0005, "patience": 10}),
        ("cfnet-yolo", "8:1:1", 1, {"epochs": 150, "batch": 8}),
    ],
)
def test_each_paper_has_its_protocol_and_it_runs(name, split, growth, training):
    listed = leafdata.recipes().recipes.set_index("name").loc[name]
    assert (listed["split"], listed["growth"]) == (split, growth)
    shared = {"imgsz": 640, "optimizer": "SGD", "lr0": 0.01, "momentum": 0.937}
    assert (training | shared).items() <= load_recipe(name).train.model_dump().items()
    result = leafdata.run(name, field(), dry_run=True, device="cpu")
    assert len(result.evaluation.plan.to_run) == (10 if split == "5 folds" else 2)
    assert result.evaluation.plan.to_run[1].startswith(name)
    assert result.augmented.variants >= round(result.augmented.photos * (growth - 1))


@pytest.mark.parametrize(
    ("name", "models"),
    [
        ("cm-yolo-ablation", 8), ("cm-yolo-attentions", 9), ("cm-yolo-losses", 6), ("cm-yolo-placements", 5),
        ("cfnet-yolo-ablation", 5), ("bed-yolo-ablation", 7), ("yolo-sew-ablation", 8), ("yolo-sew-attentions", 6),
    ],
)  # fmt: skip
def test_each_table_of_the_papers_is_a_study_by_their_protocol(name, models):
    study, paper = load_recipe(name), load_recipe(name.rpartition("-")[0])
    assert len({entrant.identity for entrant in resolve_models(study)}) == models
    assert study.model_copy(update={"models": paper.models}) == paper


def test_a_recipe_that_extends_another_changes_only_what_it_names():
    write(".", {"mine.yaml": "extends: bed-yolo\ntrain: {epochs: 7}", "lost.yaml": "extends: bed"})
    assert load_recipe("mine.yaml") == load_recipe("bed-yolo").with_settings({"epochs": 7})
    with pytest.raises(leafdata.LeafdataError, match="extends is bed, and can be one of"):
        load_recipe("lost.yaml")


def test_a_copy_and_the_printed_text_are_recipes_again():
    leafdata.recipes("bed-yolo", copy="mine.yaml")
    Path("printed.yaml").write_text(run("recipes", "mine.yaml").stdout, "utf-8")
    assert load_recipe("mine.yaml") == load_recipe("printed.yaml") == load_recipe("bed-yolo")


@pytest.mark.slow
def test_a_recipe_screens_and_the_next_one_undoes_that():
    shot = np.asarray(scene(3))
    again = Image.fromarray(np.roll(shot, 9, axis=1))
    again.paste((250, 250, 250), (150, 150, 170, 165))
    folder = source({"soft": blurred})
    write(folder, {"again.jpg": encoded(again, quality=90), "again.xml": (folder / "good3.xml").read_text()})
    own_model()
    quick = {"models": [MINE], "settings": {"augment.copies": 0}, **TINY}
    leafdata.run("yolo-sew", folder, **quick)
    screened = {path: reason.split(":")[0] for path, reason in by_path("excluded").items() if reason}
    assert screened in ({"soft.jpg": "blur", twin: "redundant"} for twin in ("again.jpg", "good3.jpg"))
    leafdata.run("cfnet-yolo", **quick)
    assert set(by_path("excluded").values()) == {""}


@pytest.mark.slow
def test_run_trains_by_the_settings_that_it_was_given():
    """Files of weights start pretrained unless the user says otherwise, however that is said."""
    stock_checkpoint("yolov8n", "best.pt")
    said = run("run", "cfnet-yolo", field(photos=10), "-m", "best.pt", "--set", "pretrained=false", "--dry-run").stderr
    assert "from scratch" in said
