"""Commands that run at once, in a read-only workspace, or as a dry run."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers.datasets import field, run, snapshot
from helpers.studies import MINE, TINY, own_model

import leafdata
from leafdata import LeafdataError

WORKSPACE = Path("leafdata-workspace")
SECOND_JOB_WAITS = """import pathlib, time
        if pathlib.Path("first").exists():
            pathlib.Path("second").touch()
            while not pathlib.Path("go").exists():
                time.sleep(0.05)
        pathlib.Path("first").touch()"""


@pytest.mark.slow
def test_nothing_removes_what_a_running_study_needs():
    leafdata.ingest([field(photos=12), field("more", 6)])
    leafdata.augment()
    own_model(training=SECOND_JOB_WAITS)
    with ThreadPoolExecutor() as pool:
        study = pool.submit(leafdata.evaluate, [MINE], kfold=3, threads=1024, **TINY)
        try:
            while not (Path("second").exists() or study.done()):
                time.sleep(0.05)
            with pytest.raises(LeafdataError, match="is using"):
                leafdata.clean(unfinished=True)
            leafdata.remove("more")
            leafdata.augment(settings={"augment.seed": 1})
        finally:
            Path("go").touch()
    outcome = study.result().outcome
    assert outcome.results["fold"].nunique() == 3
    assert "6 of its photos have been excluded, withdrawn or removed" in outcome.notes[0]
    leafdata.clean()
    assert len(list(WORKSPACE.glob("variants/*/*"))) == 12


@pytest.mark.slow
def test_a_read_only_workspace_is_read_reported_on_and_exported(monkeypatch):
    leafdata.ingest(field(photos=10))
    own_model()
    leafdata.evaluate([MINE], **TINY)
    leafdata.ingest(field("later", 3))  # so that there is something to work out
    before = snapshot(WORKSPACE), sorted(WORKSPACE.rglob("*"))
    monkeypatch.setattr("os.access", lambda path, _: WORKSPACE.name not in str(path))  # root may write anywhere
    for command in ("report --out r", "export y", "classes", "check --out c.html", "status", "runs", "predict field"):
        assert (done := run(*command.split())).exit_code == 0, done.output
    assert (snapshot(WORKSPACE), sorted(WORKSPACE.rglob("*"))) == before
    assert len(list(Path("y").rglob("*.jpg"))) == 13
    assert "is read-only" in run("split").stderr


@pytest.mark.parametrize(
    "command",
    ["run cfnet-yolo", "run yolo-sew more", "eval --kfold 4", "eval --on more", "train --set split.seed=5"],
)
def test_a_dry_run_changes_nothing(command):
    leafdata.ingest(field(photos=16))
    leafdata.split(ratio="6:2:2", kfold=3)
    leafdata.augment()
    own_model(), field("more", 5)
    before = snapshot("."), sorted(Path().rglob("*"))
    done = run(*command.split(), "-m", MINE, "--device", "cpu", "--dry-run")
    assert (done.exit_code, "to run: a" in done.stdout) == (0, True), done.output
    assert (snapshot("."), sorted(Path().rglob("*"))) == before


def test_a_dry_run_makes_no_workspace():
    own_model()
    planned = leafdata.run("default", field(photos=10), models=[MINE], dry_run=True, **TINY)
    assert (planned.evaluation.plan.to_run, planned.augmented.variants, WORKSPACE.exists()) == (["a"], 10, False)


@pytest.mark.slow
def test_a_dry_run_names_the_weights_and_fetches_none(monkeypatch):
    leafdata.ingest(field(photos=10))
    own_model(training="pass\n    def pretrained_weights(self): raise OSError('fetched')")
    monkeypatch.setenv("LEAFDATA_WEIGHTS", "weights")
    monkeypatch.setattr("urllib.request.urlopen", lambda *_, **__: pytest.fail("it downloads"))
    done = run("eval", "-m", "yolov8n", "-m", MINE, "--pretrained", "--device", "cpu", "--dry-run")
    assert (done.exit_code, "yolov8n.pt" in done.stderr, Path("weights").exists()) == (0, True, False)
