"""A stored result is tied to what made it."""

import json
import shutil
from pathlib import Path

import pytest
from helpers.datasets import field, jpeg, labelled, run, snapshot, voc, write
from helpers.studies import MINE, TINY, Page, own_model

import leafdata
from leafdata import LeafdataError

pytestmark = pytest.mark.slow
WORKSPACE = Path("leafdata-workspace")


@pytest.fixture(scope="module")
def studied_once(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root := tmp_path_factory.mktemp("origin"))
        leafdata.ingest(field(photos=16))
        own_model("self.epochs / 100")
        leafdata.train(MINE, **TINY)
        leafdata.evaluate([MINE], kfold=2, **TINY | {"epochs": 50})
    return root


@pytest.fixture
def studied(studied_once):
    """Trained for 1 epoch on the hold-out split, and then for 50 on two folds. A score tells the epochs."""
    shutil.copytree(studied_once, ".", dirs_exist_ok=True)


def scores(photos="field", **options):
    return set(leafdata.predict(photos, confidence=0, device="cpu", **options).boxes["score"])


def methods(folder="results"):
    return (WORKSPACE / folder / "methods.txt").read_text("utf-8")


def test_the_page_the_terminal_and_the_bundle_say_that_it_is_out_of_date_and_why(studied):
    assert "out of date" not in run("report").output
    leafdata.exclude("IMG_101*")
    leafdata.classes(rename={"rust": "mould"})
    why = "6 of its photos have been excluded, withdrawn or removed; the classes have become mould and scab"
    assert why in " ".join(run("report").stdout.split())
    assert why in Page(WORKSPACE / "results/report.html").text
    assert why in leafdata.recompute(WORKSPACE / "results").outcome.notes[0]
    assert "out of date" not in methods()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda: leafdata.ingest(field("more", 2)), "2 photos have come into use"),
        (lambda: leafdata.ingest(write("field", {"IMG_1001.xml": voc(("scab", 5, 5, 50, 50))})), "boxes of 1 photo"),
        (lambda: leafdata.split(seed=1), "the split has changed"),
        (leafdata.augment, "the offline augmentation has changed"),
        (lambda: leafdata.remove("field"), "16 of its photos"),
    ],
)
def test_each_way_of_moving_on_is_named(studied, change, reason):
    assert leafdata.predict("field", device="cpu").notes == []
    change()
    assert reason in leafdata.predict("field", device="cpu").notes[0]


def test_predict_uses_the_latest_model_and_names_it(studied):
    found = leafdata.predict("field", model="a", device="cpu")
    assert (found.model, found.run, found.epochs) == ("a, fold 1", leafdata.runs().runs["name"][0], 50)
    assert scores(model="a") == {0.5}
    assert f"a, fold 1 of run {found.run}, trained for 50 epochs" in run("predict", "field").stdout


def test_a_model_runs_the_code_that_trained_it_from_any_folder_or_with_none(monkeypatch):
    leafdata.ingest(field(photos=10))
    own_model("__import__('helper').SCORE", "import helper")
    write(".", {"helper.py": "SCORE = 0.25", "elsewhere/a.jpg": ...})
    leafdata.train(MINE, **TINY)
    write(".", {"helper.py": "SCORE = 0.875"})
    assert scores() == {0.25}
    assert "helper.py has been edited" in leafdata.predict("field", device="cpu").notes[0]
    leafdata.train(MINE, **TINY)
    assert scores() == {0.875}
    monkeypatch.chdir("elsewhere")
    assert scores("a.jpg", workspace=".." / WORKSPACE) == {0.875}
    Path("../own.py").unlink(), Path("../helper.py").unlink()
    assert scores("a.jpg", workspace=".." / WORKSPACE) == {0.875}


def test_a_module_that_has_changed_is_refused(monkeypatch):
    leafdata.ingest(field(photos=10))
    own_model(file="my_module.py")
    leafdata.train("my_module:Mine", **TINY)
    own_model("0.75", file="my_module.py")
    with pytest.raises(LeafdataError, match="has changed since it was trained"):
        scores()


@pytest.mark.parametrize("models", [[MINE], ["a"], []])
def test_on_scores_the_trained_models_and_trains_none(studied, models):
    leafdata.classes(rename={"rust": "mould"})
    other = labelled("other", {"a": ["rust"], "b": ["Mildew"], "c": (jpeg("field/IMG_1000.jpg"), ["rust"])})
    write(other, {"empty.jpg": b""})
    trained = {name: digest for name, digest in snapshot(WORKSPACE).items() if name.endswith("trained.json")}
    outcome = leafdata.evaluate(models, on=other, rename={"Mildew": "scab"}, device="cpu").outcome
    assert trained == {name: digest for name, digest in snapshot(WORKSPACE).items() if name.endswith("trained.json")}
    assert outcome.results.groupby("class")["boxes"].sum()[["rust", "scab"]].tolist() == [3, 2]
    assert "the classes have become" in outcome.notes[0]
    text = methods("results-on-other")
    assert "2 folds, which only gave the training sets" in text
    assert "1 file of other could not be used." in text
    assert not any(words in text for words in ("cross-validation", "`", "--"))


def test_on_trains_only_if_asked_and_not_blind_to_copies(studied):
    other = field("other", 3)
    with pytest.raises(LeafdataError, match="yolov8n is not one"):
        leafdata.evaluate([MINE, "yolov8n"], on=other)
    assert leafdata.evaluate([MINE], on=other, epochs=7, dry_run=True, device="cpu").plan.to_run == ["a"]
    leafdata.remove("field")
    with pytest.raises(LeafdataError, match="left the workspace"):
        leafdata.evaluate(on=other)


def test_a_stored_run_with_a_setting_that_is_gone_still_opens(studied):
    for path in [*WORKSPACE.glob("runs/studies/*.json"), *WORKSPACE.glob("runs/jobs/*/job.json")]:
        stored = json.loads(path.read_bytes())
        (stored["recipe"]["train"] if "recipe" in stored else stored["settings"])["retired"] = 1
        path.write_text(json.dumps(stored))
    assert leafdata.evaluate(on=field("other", 3), device="cpu").outcome.results["fold"].nunique() == 2


def test_the_methods_state_only_what_ran():
    copies = {
        f"copy{n}": (jpeg(f"field/IMG_100{n}.jpg"), ["rust", "scab"][n % 2 : n % 2 + 1] * (1 + n % 3)) for n in range(6)
    }
    leafdata.ingest(labelled(field(photos=12), copies))
    leafdata.dedupe(without=["overlap", "shot", "uuid", "name", "leaf", "video", "burst", "tile", "look"])
    own_model()
    done = leafdata.evaluate(["yolov8n+mine=own.py:Mine"], keep_copies=True, **TINY)
    assert list(done.outcome.costs["model"]) == ["yolov8n+mine"]
    assert "the training part held all copies" in methods()
    assert not any(words in methods() for words in ("spare copy", "one subject"))
