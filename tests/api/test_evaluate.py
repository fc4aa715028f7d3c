import json
from pathlib import Path

import pandas as pd
import pytest
from helpers.datasets import labelled, leaf_photo, plantvillage_name, run, snapshot, write
from helpers.studies import MARKUP, MODELS, STUDY, TINY, Page, answer, truth_at
from scipy import stats

import leafdata
from leafdata import LeafdataError

pytestmark = pytest.mark.slow


def to_run(models=MODELS, **changes):
    return leafdata.evaluate(models, **STUDY | {"dry_run": True} | changes).plan.to_run


def test_the_results_folder(finished):
    results, tests = pd.read_csv("results/results.csv"), pd.read_csv("results/ttest.csv")
    assert ",".join(results) == "model,fold,seed,class,precision,recall,map50,map50_95"
    assert ",".join(tests) == "model,baseline,metric,n_folds,difference,ci_low,ci_high,t,p,p_corrected,p_holm"
    assert (len(results), len(tests)) == (2 * 2 * 3, 4)
    page = Page("results/report.html")
    assert MARKUP in page.text
    assert [tag for tag, _ in page.tags].count("script") == 1
    assert {attributes["src"][:15] for tag, attributes in page.tags if "src" in attributes} == {
        "data:image/jpeg",
        "data:image/png;",
    }
    assert "cm-yolo is not shown to differ from yolov8n" in page.text


def test_stored_predictions_become_the_right_tables(finished):
    for job in finished.record.jobs:
        perfect, skipped = truth_at(finished, 0.9), job.fold * (job.model == "cm-yolo")
        answer(finished, job, lambda image, boxes, perfect=perfect, skipped=skipped: perfect(image, boxes)[skipped:])
    outcome = leafdata.rebuild_report(out="results").outcome
    results = pd.read_csv("results/results.csv").query("`class` == 'all'").set_index("model")
    assert (results.loc["yolov8n", "precision":] == 1).all(axis=None)
    theirs = stats.ttest_rel(results.loc["cm-yolo", "recall"], results.loc["yolov8n", "recall"])
    assert pd.read_csv("results/ttest.csv").set_index("metric").loc["recall", "p"] == pytest.approx(theirs.pvalue)
    assert outcome.summary.query("`class` == 'all'")["boxes"].tolist() == [48, 48]
    boxes = finished.dataset.boxes["image_id"].value_counts()
    missed = sum(boxes[split.test].clip(upper=split.fold).sum() for split in finished.record.splits)
    assert outcome.errors["missed"].tolist() == [0, missed]
    assert f"Missed {missed} in all" in Page("results/report.html").text


def test_the_threshold_comes_from_val_alone(finished):
    for job in finished.record.jobs:
        val = next(split.val for split in finished.record.splits if split.fold == job.fold)
        answer(
            finished,
            job,
            lambda image, boxes, val=val: truth_at(finished, 0.9 if image["id"] in val else 0.2)(image, boxes),
        )
    mean = leafdata.rebuild_report().outcome.summary.query("`class` == 'all'")
    assert (mean["recall"].tolist(), mean["map50"].tolist()) == ([0, 0], [1, 1])


def test_no_model_saw_a_photo_that_it_is_tested_on(finished):
    hashes = finished.dataset.images["sha256"]
    for job in finished.record.jobs:
        tested = set(hashes[next(split.test for split in finished.record.splits if split.fold == job.fold)])
        assert set(json.loads(finished.folder(job).seen.read_text())) == set(hashes) - tested


def test_scoring_refuses_photos_that_are_now_grouped_with_seen_ones(finished):
    paths = [finished.dataset.images.loc[split.test[0], "source_path"] for split in finished.record.splits]
    bridge = {f"leaf_77_jpg.rf.{n:032}": (Path("field", path).read_bytes(), ["rust"]) for n, path in enumerate(paths)}
    leafdata.ingest(labelled("later", bridge))
    outcome = leafdata.rebuild_report().outcome
    assert "Left out: 2 test photos, now grouped with photos that the models saw." in outcome.notes
    assert outcome.summary["boxes"].max() < 48


def test_finished_jobs_are_reused_and_never_touched(finished):
    before, results = snapshot("leafdata-workspace/runs/jobs"), Path("results/results.csv").read_bytes()
    assert len(leafdata.evaluate(MODELS, **STUDY).plan.reused) == 4
    assert snapshot("leafdata-workspace/runs/jobs") == before
    assert Path("results/results.csv").read_bytes() == results
    leafdata.evaluate(MODELS, **STUDY | {"ttest": False})
    assert not Path("results/ttest.csv").exists()


def test_a_change_touches_only_its_own_jobs(finished):
    assert to_run([*MODELS, "yolov5n"]) == ["yolov5n, fold 1", "yolov5n, fold 2"]
    assert len(to_run(seeds=2)) == len(to_run(settings={"lr0": 0.02})) == 4
    tested_in_fold_1 = finished.dataset.images.loc[finished.record.splits[0].test[0], "source_path"]
    label = Path("field", tested_in_fold_1).with_suffix(".xml")
    label.write_text(label.read_text().replace("<ymax>40", "<ymax>44"))
    leafdata.ingest("field")
    assert to_run() == ["yolov8n, fold 2", "cm-yolo, fold 2"]


def test_a_diverged_job_withholds_its_model_and_exits_1(finished):
    flags = [
        "-m",
        "yolov8n",
        "-m",
        "yolo11n",
        "--epochs",
        3,
        "--imgsz",
        64,
        "--batch",
        4,
        "--device",
        "cpu",
        "--kfold",
        2,
        "--ttest",
        "--out",
        "results",
    ]
    result = run("eval", *flags, "--set", "lr0=1e30")
    assert result.exit_code == 1
    assert "4 jobs failed" in result.stderr
    assert "diverged" in result.stderr
    assert "withheld" in Page("results/report.html").text
    assert pd.read_csv("results/results.csv").empty


def test_train_then_eval_then_predict():
    names = [plantvillage_name(n, f"GH Leaf {n}") for n in range(20)]
    leafdata.ingest(write("village", {f"T___{n % 2}/{name}.JPG": leaf_photo(n) for n, name in enumerate(names)}))
    with pytest.raises(LeafdataError, match="no trained model"):
        leafdata.predict("village")
    trained = leafdata.train("yolo26n", **TINY)
    assert "On the val part" in trained.outcome.tables[0].caption
    evaluated = leafdata.evaluate(["yolo26n"], **TINY)
    assert evaluated.plan.reused == ["yolo26n"]
    assert all("derived leaf boxes" in table.caption for table in evaluated.outcome.tables)
    write("village", {"broken.jpg": b""})
    predicted = leafdata.predict("village", confidence=0, out="drawn", device="cpu")
    assert (predicted.photos, len(predicted.unreadable), len(list(Path("drawn").glob("*.jpg")))) == (20, 1, 20)
    assert predicted.boxes["x2"].between(0, 100).all()
    assert len(pd.read_csv("drawn/predictions.csv")) == len(predicted.boxes) > 0


@pytest.mark.gpu
def test_training_uses_the_gpu_when_there_is_one():
    summary = leafdata.demo().evaluation.outcome.summary
    assert summary.query("`class` == 'all'")["map50"].min() > 0.5
    receipts = Path("leafdata-demo/workspace/runs/jobs").glob("*/trained.json")
    assert {json.loads(path.read_text())["device"] for path in receipts} == {"cuda:0"}
