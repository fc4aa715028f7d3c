"""A job is reused exactly when it would compute the same thing."""

import shutil
from pathlib import Path

import code_revisions
import pytest
from helpers.datasets import write
from pydantic import create_model

from leafdata.core.recipe import Recipe, Training
from leafdata.detectors import code_digest, revisions
from leafdata.study.jobs.models import resolve_models

MODELS = ["yolov8n", "yolov8n+se", "yolov8n+eca", "yolov8n+wiou", "cm-yolo", "bed-yolo", "yolo-sew", "ssdlite"]
YOLOS = MODELS[:-1]


def identities():
    code_digest._module.cache_clear(), revisions.digest_of.cache_clear()
    return {model.name: model.identity for model in resolve_models(Recipe(models=MODELS))}


@pytest.fixture
def retrained_after(monkeypatch):
    """Edits a copy of the package, and gives the models whose jobs would then run again."""
    before, copy = identities(), Path(shutil.copytree(Path(code_digest.__file__).parent, "detectors"))

    def edit(file, old, new):
        text = (copy / file).read_text("utf-8")
        assert old in text
        write(copy, {file: text.replace(old, new, 1)})
        monkeypatch.setattr(code_digest, "__file__", str(copy / "code_digest.py"))
        return [name for name, identity in identities().items() if identity != before[name]]

    yield edit
    monkeypatch.undo()
    identities()


@pytest.mark.parametrize(
    ("file", "old", "new", "models"),
    [
        ("papers/attention.py", "class SE(nn.Module):", "class SE(nn.Sequential):", ["yolov8n+se"]),
        ("papers/attention.py", "class EMA(nn.Module):", "class EMA(nn.Sequential):", ["bed-yolo", "yolo-sew"]),
        ("papers/deformable.py", "_TAPS = 9", "_TAPS = 25", ["bed-yolo"]),
        ("papers/losses.py", "pairs.plain * focus", "pairs.plain", ["yolov8n+wiou", "yolo-sew"]),
        ("papers/layouts.py", "{512: 384,", "{512: 256,", ["yolo-sew"]),
        ("papers/scan/lanes.py", "range(7)", "range(5)", ["cm-yolo"]),
        ("networks/yolo.py", "_NMS_IOU = 0.7", "_NMS_IOU = 0.6", YOLOS),
        ("networks/torchvision_models.py", "_FULL_SIDE = 640", "_FULL_SIDE = 800", ["ssdlite"]),
        ("training/optimiser.py", "_LEAST_STEPS = 400", "_LEAST_STEPS = 200", MODELS),
        ("training/loop.py", '"""From 1. Of equals, the last."""', "# Reworded.", []),
        ("training/loop.py", "context: TrainContext) -> Facts:", "context: object):", []),
        ("papers/attention.py", "def spatial_mean(", "class Unused:\n    pass\n\n\ndef spatial_mean(", []),
        ("papers/scan/for_export.py", "_LONGEST_CHUNK = 16", "_LONGEST_CHUNK = 8", []),
        ("networks/yolo.py", "or math.nan", "or 0.0", []),
    ],
)
def test_changed_code_trains_just_the_models_that_run_it(retrained_after, file, old, new, models):
    assert retrained_after(file, old, new) == models


def test_every_change_of_code_has_been_judged():
    assert not code_revisions.unrecorded(), "See 'Code that models run' in CONTRIBUTING.md."


def test_a_new_setting_names_a_job_only_once_it_is_set():
    later = create_model("Later", __base__=Training, label_smoothing=(float, 0.0))
    assert later(epochs=3).identity() == Training(epochs=3).identity() == Training(epochs=3).model_dump()
    assert later(label_smoothing=0.1).identity() != later().identity()


def test_a_removed_setting_leaves_the_names_of_jobs_that_had_its_default():
    kept = {name: (field.annotation, field) for name, field in Training.model_fields.items() if name != "mixup"}
    assert Training.identity(create_model("Later", **kept)()) == Training().identity()
