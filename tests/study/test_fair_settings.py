"""Each model's own settings, and tuning."""

import json
import zipfile
from pathlib import Path

import pytest
from helpers.datasets import run, write
from helpers.networks import stock_checkpoint
from helpers.studies import EXAMPLES, TINY, Page, patches

import leafdata
from leafdata import LeafdataError
from leafdata.api._options import study_options
from leafdata.study.jobs.models import resolve_models
from leafdata.study.record import stored_studies

RUNS = Path("leafdata-workspace/runs")
# Its boxes are best at a learning rate of 0.006, and it diverges below 0.001. It notes every picture that it is shown.
SENSITIVE = """
import math, os, sys
import numpy as np
sys.path.append({examples!r})
from own_detector import ColourPatches

class Mine(ColourPatches):
    def train(self, context):
        if os.path.exists({root!r} + "/stop") and context.settings.lr0 != 0.002:
            raise OSError("the disk is full")
        self.rate = context.settings.lr0
        shown = [each.stem for each in context.out.parent.rglob("*") if each.suffix in (".jpg", ".png")]
        (context.out / "shown.txt").write_text(" ".join(shown))
        (context.out / "large.pt").touch()
        super().train(context)

    def predict(self, pictures):
        off = 3 * abs(math.log(self.rate / 0.006)) if self.rate > 0.001 else math.nan
        return [np.reshape(rows, (-1, 6)) + [off, 0, off, 0, 0, 0] for rows in super().predict(pictures)]
"""


def settings_of(models, recipe="default", **keywords):
    options = study_options(recipe, models, keywords)
    return [each.settings for each in resolve_models(options.recipe, False, options.stated_for_all)]


def ways(*arguments, **keywords):
    return [(each.optimizer, each.lr0) for each in settings_of(*arguments, **keywords)]


def test_each_family_brings_its_own_optimiser_and_whatever_is_stated_outranks_it():
    models = ["yolov8n", "faster-rcnn", "detr"]
    assert ways(models) == [("AdamW", 0.002), ("SGD", 0.02), ("AdamW", 0.0001)]
    assert [ways(models, batch=size)[1] for size in (4, 32)] == [("SGD", 0.005), ("SGD", 0.04)]
    assert ways(models, settings={"Faster-RCNN:lr0": "0.005"}) == [("AdamW", 0.002), ("SGD", 0.005), ("AdamW", 0.0001)]
    assert ways(models, settings={"lr0": 0.0005, "detr:lr0": 0.1}) == [("AdamW", 0.0005)] * 2 + [("AdamW", 0.1)]
    assert [
        settings_of(["detr"], settings={key: 10})[0].max_gradient for key in ("max_gradient", "detr:max_gradient")
    ] == [10, 10]
    assert ways(models, "cm-yolo") == [("SGD", 0.01)] * 3
    write(".", {"r.yaml": "per_model: {detr: {optimizer: SGD, lr0: 0.03}}\nmodels: [detr, ssd]\ntrain: {epochs: 7}"})
    assert ways((), "r.yaml") == [("SGD", 0.03), ("SGD", 0.001)]
    assert ways(["ssd"], "r.yaml") == [("SGD", 0.001)]


@pytest.mark.slow
def test_only_a_pretrained_backbone_learns_more_slowly():
    model = "yolov8n+timm/mobilenetv4_conv_small"
    assert [(each.pretrained, each.backbone_lr) for each in settings_of((), "small-data", imgsz=64)] == [
        (False, 1),
        (True, 0.25),
    ]
    assert [(each.pretrained, each.backbone_lr) for each in settings_of([model], imgsz=64)] == [(False, 1)]


@pytest.mark.slow
def test_every_row_of_an_ablation_that_has_the_backbone_has_its_weights():
    options = study_options("small-data", (), {"imgsz": 64}, ablate="yolov8n+se+timm/mobilenetv4_conv_small")
    assert [each.settings.pretrained for each in resolve_models(options.recipe, False)] == [False, False, True, True]


def test_a_variant_has_its_settings_however_it_is_spelt_and_a_short_name_has_its_own():
    assert ways(["yolov8n", "cm-yolo"], settings={"yolov8n+diou+msda+ss2d:lr0": 0.1})[1] == ("AdamW", 0.1)
    assert ways(["yolov8n", "fast=yolov8n"], settings={"fast:lr0": 0.1}) == [("AdamW", 0.002), ("AdamW", 0.1)]


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("ssd:epochs", "epochs is the same for all models"),
        ("ssd:mosaic", "mosaic is the same for all models"),
        ("ssd.lr0", "For one model, write ssd:lr0"),
        ("ssd:rate", "rate is no key"),
        ("sdd:lr0", "settings for sdd, which is not among the models: yolov8n and ssd"),
        ("ssd:momentum", "ssd: train.momentum is '9'"),
    ],
)
def test_what_one_model_cannot_have_is_refused(key, words):
    with pytest.raises(LeafdataError, match=words):
        settings_of(["yolov8n", "ssd"], settings={key: "9"})


@pytest.mark.slow
def test_the_report_lists_what_differs_and_each_models_start(monkeypatch):
    monkeypatch.setenv("LEAFDATA_WEIGHTS", ".")
    stock_checkpoint("yolov8n", "yolov8n.pt")
    leafdata.ingest(patches("field", range(20)))
    done = leafdata.evaluate(["yolov8n", "ssdlite"], settings={"yolov8n:pretrained": True}, out="results", **TINY)
    (table,) = (each for each in done.outcome.tables if each.name == "settings")
    assert table.header == ["model", "start", "optimizer", "lr0", "weight_decay"]
    assert table.rows == [
        ["yolov8n", "from pretrained weights", "AdamW", "0.002", "0.0005"],
        ["ssdlite", "from scratch", "SGD", "0.00625", "4e-05"],
    ]
    assert "also differ in their start, optimizer, lr0 and weight_decay" in done.outcome.tables[0].caption
    text = Page(done.report).text
    assert "did not start alike: yolov8n from pretrained weights; ssdlite from scratch" in text
    assert "ssdlite was trained from scratch by SGD (learning rate 0.00625, momentum 0.9, weight decay 4e-05)" in text
    assert ways((), zipfile.ZipFile("results/bundle.zip").extract("recipe.yaml")) == [
        ("AdamW", 0.002),
        ("SGD", 0.00625),
    ]
    assert "tables/settings.csv" in leafdata.recompute("results/bundle.zip").tables


@pytest.mark.slow
def test_tuning_finds_the_best_rate_on_val_alone_and_resumes(tmp_path):
    write(".", {"mine.py": SENSITIVE.format(examples=str(EXAMPLES), root=str(tmp_path)), "stop": ""})
    leafdata.ingest(patches("field", range(30)))
    study = {"kfold": 2, "tune": 4, **TINY, "epochs": 8}
    assert (
        "First come 8 trials of 2 epochs"
        in run("eval", "-m", "mine.py:Mine", "--dry-run", *(f"--{key}={value}" for key, value in study.items())).stderr
    )
    with pytest.raises(LeafdataError, match=r"trial 2 failed: the disk is full"):
        leafdata.evaluate(["mine.py:Mine"], **study)
    kept = {path: path.stat().st_mtime_ns for path in RUNS.glob("jobs/*/trained.json")}
    Path("stop").unlink()
    done = leafdata.evaluate(["mine.py:Mine"], **study)
    assert (len(kept), {path: path.stat().st_mtime_ns for path in kept}) == (2, kept)

    (stored,) = stored_studies(RUNS)
    record, hashes = stored.record, stored.dataset.images["sha256"].str[:20]
    for job in record.jobs:
        trials = [each for each in record.trials if each.fold == job.fold]
        assert [each.settings["lr0"] for each in trials[:3]] == [0.002, 0.006, 0.000667]
        assert (len(trials), trials[2].score) == (4, 0)
        assert trials[0].score < trials[1].score
        final = json.loads(stored.folder(job).spec.read_bytes())["settings"]
        assert (final["lr0"], final["epochs"]) == (max(trials, key=lambda each: each.score).settings["lr0"], 8)
        shown = {
            name for each in trials for name in (RUNS / "jobs" / each.folder / "model/shown.txt").read_text().split()
        }
        assert set(hashes[stored.split(job.fold).val]) <= shown
        assert shown.isdisjoint(hashes[stored.split(job.fold).test])
    assert len(list(RUNS.rglob("large.pt"))) == 2
    assert "Tuning trials" in Page(done.report).text
    assert leafdata.clean(unfinished=True).jobs == 0
    assert leafdata.evaluate(["mine.py:Mine"], **study, dry_run=True).plan.to_run == []
    assert leafdata.runs(stored.name, delete=True).jobs == 10
