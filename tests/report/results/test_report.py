import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.datasets import run, write
from helpers.studies import MARKUP, MODELS, TINY, Page, answer, answer_with_every_error, truth_at

import leafdata
from leafdata import LeafdataError
from leafdata.core.fingerprint import content_hash
from leafdata.core.own_files import OwnFiles
from leafdata.core.recipe import load_recipe
from leafdata.metrics.average_precision import METRICS
from leafdata.metrics.errors import KINDS
from leafdata.report.results import score_tables
from leafdata.study.jobs.models import design_of

pytestmark = pytest.mark.slow


@pytest.fixture
def erring(finished):
    answer_with_every_error(finished)
    return leafdata.rebuild_report(out="results", by="plot", verify=True, protocol="ultralytics").outcome


def test_every_table_and_figure_is_there_in_every_form(erring):
    links = {attributes["href"] for tag, attributes in Page("results/report.html").tags if tag == "a"}
    files = {path.relative_to("results").as_posix() for path in Path("results").glob("*/*")}
    assert files - links == {"tables/all.tex"}
    assert all(Path("results", link).exists() for link in links if not link.startswith("#"))
    assert all(path.read_bytes().startswith(b"%PDF") for path in Path("results/figures").glob("*.pdf"))
    models = pd.read_csv("results/tables/models.csv").set_index("model")
    assert models["parameters"].diff().iloc[1] == 3_290_527 - 3_006_623
    assert (models[["gflops", "megabytes", "milliseconds", "fps"]] > 0).all(axis=None)
    assert f"**{models['map50'].max():.3f} ±" in Path("results/tables/models.md").read_text("utf-8")
    assert f"'{MARKUP}" in set(pd.read_csv("results/tables/classes.csv")["class"])
    assert "<script>" not in Path("results/tables/classes.md").read_text("utf-8").replace("\\<", "")
    methods = Path("results/methods.txt").read_text("utf-8")
    assert all(words in methods for words in ("2 folds", "from field, 24 in all", "at 64 px and batch 8", "Nadeau"))

    counts = pd.read_csv("results/errors.csv").groupby(["model", "kind"]).size().unstack().loc[MODELS, list(KINDS)]
    assert (counts > 0).all(axis=None)
    assert counts.to_numpy().tolist() == erring.errors[list(KINDS)].to_numpy().tolist()
    assert (erring.errors["found"] + erring.errors["nearly"] + erring.errors["missed"]).tolist() == [48, 48]

    assert "mosaic" not in methods
    assert "would be overwritten" in run("report", "--out", write("paper", {"methods.txt": "mine"})).stderr
    write("results/tables", {"mine.csv": "kept"})
    leafdata.rebuild_report(out="results")
    assert (Path("results/tables/mine.csv").exists(), Path("results/tables/by-plot.csv").exists()) == (True, False)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles(erring):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(command, cwd="results/tables", capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    paper = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{../methods}\clearpage"
    write("results/tables", {"paper.tex": paper + r"\input{ttest-cm-yolo}\input{models}\end{document}"})
    done = subprocess.run([*command[:-1], "paper"], cwd="results/tables", capture_output=True, text=True)
    assert (done.returncode, "Overfull" in done.stdout.partition("ttest")[2]) == (0, False), done.stdout[-1500:]
    assert all(word in Path("results/tables/models.tex").read_text("utf-8") for word in (r"\toprule", r"\textbf{"))


def test_the_galleries_filter_and_count_in_a_browser(erring, browser_page):
    complaints, errors = [], pd.read_csv("results/errors.csv")
    browser_page.on("console", lambda message: complaints.append(message.text))
    browser_page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    browser_page.goto(Path("results/report.html").resolve().as_uri())
    assert browser_page.inner_text("#fitting") == str(len(errors))
    for name, value in {"model": "cm-yolo", "class": MARKUP, "size": "large", "kind": "wrong class"}.items():
        browser_page.select_option(f"[name={name}]", value)
        errors = errors[errors[name].str.removeprefix("'") == value]
        assert browser_page.inner_text("#fitting") == str(len(errors))
    cards = browser_page.locator("section figure:visible")
    assert cards.count() == errors["file"].nunique() > 0
    assert all(text.startswith(f"cm-yolo: {MARKUP} 0.90, labelled rust") for text in cards.all_inner_texts())
    assert browser_page.get_by_text("cm-yolo found it, yolov8n missed it").count() == 1
    assert complaints == []


def test_slices_and_intervals_tell_where_a_model_is_blind(finished):
    perfect = truth_at(finished, 0.9)
    for job in finished.record.jobs:
        seen_from = "IMG_1009" if job.model == "cm-yolo" else ""
        answer(
            finished, job, lambda image, boxes, start=seen_from: perfect(image, boxes * (image["source_path"] >= start))
        )
    outcome = leafdata.rebuild_report(by=["Plot"]).outcome
    slices = outcome.slices.set_index(["by", "slice", "model"])
    assert slices.loc["plot", "recall"].to_dict() == {
        ("north", "yolov8n"): 1,
        ("north", "cm-yolo"): 0,
        ("south", "yolov8n"): 1,
        ("south", "cm-yolo"): 1,
    }
    assert slices.loc["plot", "boxes"].tolist() == [18, 18, 30, 30]
    np.testing.assert_allclose(
        slices.loc[("size", "large"), METRICS], outcome.summary.query("`class` == 'all'")[METRICS]
    )
    recall = outcome.intervals.set_index(["model", "metric"]).loc[("cm-yolo", "recall")]
    assert recall["ci_low"] < recall["value"] < recall["ci_high"]
    assert recall["difference"] < 0


def test_an_ablation_has_tick_columns():
    def table(recipe):
        designs = {model: design_of(model).name for model in load_recipe(recipe).models}
        summary = pd.DataFrame({"model": list(designs), "class": "all", **dict.fromkeys(METRICS, 0.5)})
        return score_tables.ablation(summary, summary[["model"]].assign(parameters=1, gflops=1.0), designs, "")

    ablation = table("bed-yolo-ablation")
    assert ablation.header[:4] == ["model", "dcn", "bifpn", "c2f-ema"]
    assert ["".join(cell or "-" for cell in row[1:4]) for row in ablation.rows] == [
        "---",
        "✓--",
        "-✓-",
        "--✓",
        "✓✓-",
        "✓-✓",
        "✓✓✓",
    ]
    assert all(table(f"{paper}-ablation") for paper in ("cm-yolo", "cfnet-yolo", "yolo-sew"))
    assert table("cm-yolo-attentions") is None


def test_the_bundle_alone_gives_every_number_again(erring):
    shutil.rmtree("leafdata-workspace")
    again = leafdata.recompute("results/bundle.zip", out="again")
    tables = {
        path.relative_to("results").as_posix(): path.read_bytes() for path in Path("results").glob("tables/*.csv")
    }
    assert set(again.tables) == {*tables, "results.csv", "ttest.csv"}
    assert all(Path("again", name).read_bytes() == data for name, data in tables.items())

    zipfile.ZipFile("results/bundle.zip").extractall("bundle")
    manifest, claimed = json.loads(Path("bundle/manifest.json").read_text()), Path("bundle/reported/results.csv")
    assert manifest["licences"] == {"field": "CC BY 4.0"}
    tested = pd.read_csv("bundle/splits.csv").query("part == 'test'")["sha256"]
    assert sorted(tested) == sorted(content_hash(path.read_bytes()) for path in Path("field").glob("*.jpg"))
    pd.read_csv(claimed).eval("map50 = map50 + 0.0001").to_csv(claimed, index=False)
    assert "results.csv has changed" in run("recompute", "bundle").stderr
    manifest["sha256"]["reported/results.csv"] = content_hash(claimed.read_bytes())
    write("bundle", {"manifest.json": manifest})
    with pytest.raises(LeafdataError, match=r"do not give what is reported in results\.csv"):
        leafdata.recompute("bundle")


def test_trained_models_are_explained_and_exported(finished):
    from ultralytics import YOLO

    explained = leafdata.explain(["field/IMG_1000.jpg", "field/IMG_1001.jpg"], MODELS)
    assert sorted(path.name for path in explained.pictures)[:2] == ["IMG_1000-cm-yolo.jpg", "IMG_1000-yolov8n.jpg"]
    assert [tag for tag, _ in Page(explained.page).tags].count("img") == 6
    exported = leafdata.export_model("cm.onnx", model="cm-yolo", fold=2)
    assert exported.boxes > 0
    theirs = YOLO("cm.onnx")("field/IMG_1000.jpg", conf=0.001, imgsz=TINY["imgsz"])[0]
    ours = leafdata.predict("field/IMG_1000.jpg", model="cm-yolo", fold=2, confidence=0).boxes
    assert list(theirs.names.values()) == exported.classes
    assert theirs.boxes.conf.max().item() == pytest.approx(ours["score"].max(), rel=0.02)


def test_runs_are_listed_compared_and_deleted(finished):
    leafdata.evaluate(["yolov8n"], kfold=2, **TINY)
    listed = leafdata.runs().runs
    assert listed["models"].tolist() == [["yolov8n"], MODELS]
    compared = leafdata.runs(listed["name"].tolist())
    assert (compared.scores["model"].tolist(), len(compared.settings)) == (["yolov8n", *MODELS], 0)
    assert "cm-yolo" in run("runs", *listed["name"]).stdout
    assert leafdata.runs(listed["name"][1], delete=True).jobs == 2
    OwnFiles.of_store(Path("leafdata-workspace/runs")).claim(["jobs/interrupted/model/"])
    write("leafdata-workspace/runs/jobs/interrupted", {"model/checkpoint.pt": "x"})
    assert (leafdata.clean().jobs, leafdata.clean(unfinished=True).jobs) == (0, 1)
    assert not Path("leafdata-workspace/cache").exists()
    assert leafdata.rebuild_report().outcome.summary["model"].unique().tolist() == ["yolov8n"]
