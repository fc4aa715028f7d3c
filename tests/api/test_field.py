"""From the comparison to the field: tiles, robustness, other datasets, the final model and what it reports."""

import json
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from helpers.datasets import by_path, encoded, run, texture, voc, write
from helpers.studies import OWN, TINY, Page, answer, patches, truth_at

import leafdata
from leafdata import LeafdataError, UsageError
from leafdata.core import images
from leafdata.curate.corruptions import CORRUPTIONS, corrupted
from leafdata.metrics.photo_scores import covered_share
from leafdata.study.record import stored_studies

pytestmark = pytest.mark.slow
MODEL = f"colours={OWN}"


@pytest.fixture(scope="module")
def studied_once(tmp_path_factory):
    with chdir(root := tmp_path_factory.mktemp("field")):
        write(patches("farm", range(24)), {"README.txt": "License: CC BY 4.0"})
        leafdata.ingest("farm")
        leafdata.evaluate([MODEL], kfold=2, robustness=True, out="results", **TINY)
    return root


@pytest.fixture
def studied(studied_once):
    shutil.copytree(studied_once, ".", dirs_exist_ok=True)
    return stored_studies(Path("leafdata-workspace/runs"))[0]


def test_tiles_find_what_the_whole_photo_hides_and_stay_with_their_photo():
    files = {}
    for number in range(14):
        picture, random = texture(number, (480, 360)).point(lambda level: level // 2), np.random.default_rng(number)
        boxes = [
            (x, y, x + 9, y + 9)
            for x, y in random.integers(0, 100, (3, 2)) + np.array([[0, 0], [180, 120], [360, 240]])
        ]
        for box in boxes:
            picture.paste((240, 30, 30), box)
        files |= {
            f"IMG_{number}.png": encoded(picture, "PNG"),
            f"IMG_{number}.xml": voc(*(("rust", *b) for b in boxes), size=(0, 0)),
        }
    leafdata.ingest(write("large", files))
    assert "-m yolov8n+tiles@64" in leafdata.check(imgsz=64).advice
    assert leafdata.check(imgsz=480).advice == ""
    result = leafdata.evaluate([MODEL, f"tiled={OWN}+tiles"], **TINY)
    plain, tiled = result.outcome.summary.query("`class` == 'all'")["map50"]
    assert plain < 0.4 < 0.9 < tiled
    assert "tiles of 64 px" in (result.report.parent / "methods.txt").read_text()
    (study,) = stored_studies(Path("leafdata-workspace/runs"))
    assert len({study.folder(job).seen.read_text() for job in study.record.jobs}) == 1
    found = leafdata.predict("large/IMG_13.png", model="tiled").boxes.sort_values("x1")
    np.testing.assert_allclose(found[["x1", "y1", "x2", "y2"]], boxes, atol=2)


@pytest.mark.parametrize("kind", CORRUPTIONS)
def test_a_corruption_is_seeded_and_grows_with_its_strength(kind):
    photo, boxes = np.asarray(texture(1, (320, 240))), np.array([[0.1, 0.2, 0.5, 0.6]])
    altered = [corrupted(photo, kind, strength, "a", boxes)[0] for strength in (0, 1, 2, 2)]
    mild, medium, strong, _ = (np.mean((each.astype(float) - photo) ** 2) for each in altered)
    assert mild > 0
    assert kind == "distance" or mild < medium < strong
    assert np.array_equal(*altered[2:])


def test_occlusion_hides_its_share_of_each_box_and_distance_says_where_the_photo_went():
    photo = np.zeros((200, 300, 3), np.uint8)
    photo[40:120, 30:150] = 255
    for name in "abcdef":
        assert corrupted(photo, "occlusion", 2, name, np.array([[0.1, 0.2, 0.5, 0.6]]))[0].sum() == photo.sum() / 2
    far, place = corrupted(photo, "distance", 1, "a", np.zeros((0, 4)))
    assert (place.tolist(), cv2.boundingRect(far[..., 0])) == ([0.25, 0.25, 0.75, 0.75], (90, 70, 60, 40))


def test_robustness_is_in_the_report_and_its_bundle(studied):
    outcome = leafdata.rebuild_report(out="results").outcome
    table = outcome.robustness.set_index(["corruption", "strength"])
    assert len(table) == 1 + 7 * 3
    assert table.loc[("none", 0), "score"] == pytest.approx(outcome.summary["map50_95"].iloc[-1])
    # It goes by colour alone, and its boxes are carried back from the distance.
    assert table.loc[("dim light", 2), "kept"] < 0.2 < 0.6 < table.loc[("distance", 0), "kept"]
    assert "on altered test photos" in Page("results/report.html").text
    assert Path("results/figures/robustness.pdf").exists()
    assert {"tables/robustness.csv", "tables/photos.csv"} <= set(leafdata.recompute("results").tables)


def test_counts_sensitivity_and_specificity(studied):
    def one_too_many_on_some(image, boxes):
        number, true = int(image["source_path"][4:-4]), truth_at(studied, 0.9)(image, boxes)
        return [] if number in (0, 2, 4) else true + [[80, 60, 95, 75, 0.9, 0]] * (number in (1, 6))

    for job in studied.record.jobs:
        answer(studied, job, one_too_many_on_some)
    rust, scab = leafdata.rebuild_report(out="results").outcome.photos.drop(columns="model").to_numpy().tolist()
    assert rust == ["rust", 12, 12, 0.5, 5 / 24, -1 / 24, 9 / 12, 11 / 12]
    assert scab == ["scab", 12, 12, 0.5, 0, 0, 1, 1]


def test_the_covered_share_is_that_of_painted_pixels():
    random = np.random.default_rng(0)
    for number in range(20):
        corners, painted = np.sort(random.integers(0, 50, (number, 2, 2)), 1).reshape(-1, 4), np.zeros((50, 50))
        for x1, y1, x2, y2 in corners:
            painted[y1:y2, x1:x2] = 1
        assert covered_share(corners / 50) == pytest.approx(painted.mean())


def test_several_datasets_give_one_table(studied):
    patches("north", range(100, 106), ("rust", "scab")), patches("south", range(200, 206), ("roya", "scab"))
    done = run("eval", "--on", "north", "--on", "south", "--rename", "roya=rust", "--out", "across", "--device", "cpu")
    assert done.exit_code == 0, done.output
    table = pd.read_csv("across/datasets.csv").query("metric == 'map50_95'").set_index("dataset")["value"]
    for name in ("north", "south"):
        assert table[name] == pd.read_csv(f"across/{name}/tables/intervals.csv")["value"].iloc[-1] > 0.3
    with pytest.raises(LeafdataError, match="rost"):
        leafdata.evaluate(on=["north", "south"], rename={"rost": "rust"})


def test_the_final_model_learns_every_photo_and_quotes_its_study(finished):
    for job, best in zip((job for job in finished.record.jobs if job.model == "yolov8n"), (1, 2), strict=True):
        finished.folder(job).receipt.write_text(json.dumps(finished.receipt(job) | {"best_epoch": best}))
        answer(finished, job, truth_at(finished, 0.8))
    result = leafdata.train(all=True, device="cpu")
    final, made = result.final, stored_studies(Path("leafdata-workspace/runs"))[0]
    assert (result.outcome, final.model, final.photos, final.epochs, final.study) == (
        None,
        "yolov8n",
        24,
        2,
        finished.short_name,
    )
    assert made.receipt(made.record.jobs[0])["best_epoch"] == 2
    assert final.scores["value"].tolist() == [1, 1, 1, 1]
    assert leafdata.predict("field/IMG_1000.jpg").confidence == final.threshold
    with pytest.raises(UsageError, match="has no scores"):
        leafdata.runs(made.name)
    with pytest.raises(UsageError, match="takes its settings from the study"):
        leafdata.train(all=True, epochs=9)
    with pytest.raises(LeafdataError, match="eval -m yolov5n"):
        leafdata.train("yolov5n", all=True)

    card = leafdata.export_model("final.pt").card.read_text()
    for fact in (
        "24 photos",
        "CC BY 4.0",
        "no score of its own",
        f"{final.threshold:.3f}",
        "mAP50-95 | 1.000",
        "1: rust",
    ):
        assert fact in card
    assert "<script>" not in card
    pixels = np.asarray(texture(1, (64, 64)))
    Path("square.png").write_bytes(images.encode(pixels, ".png"))
    script = (
        "import sys; sys.modules['leafdata'] = None; from ultralytics import YOLO; model = YOLO('final.pt');"
        "print(model.names[1], *model.predict('square.png', conf=0.001, verbose=False)[0].boxes.conf[:1].tolist())"
    )
    name, *score = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split()
    ours = leafdata.predict("square.png", confidence=0).boxes["score"]
    assert (name, list(map(float, score))) == ("rust", pytest.approx(ours.nlargest(1).tolist(), rel=1e-3))
    assert len(score) == 1
    assert "Ultralytics lacks" in leafdata.export_model("paper.pt", model="cm-yolo").how_to_run


def test_an_export_has_a_card_and_still_ingests(studied):
    leafdata.export("out", "coco")
    card = Path("out/DATASET_CARD.md").read_text()
    assert "| farm | CC BY 4.0 | 24 |" in card
    assert leafdata.ingest("out", workspace="again").sources[0].images == 24


def test_a_row_for_each_photo_and_each_frame(studied):
    patches("new", [50, 51])
    write("new", {"bare.jpg": encoded(texture(9).point(lambda level: level // 2))})
    film = cv2.VideoWriter("walk.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (100, 80))
    for name in ("IMG_50", "bare", "IMG_51", "bare", "bare"):
        film.write(cv2.imread(f"new/{name}.jpg"))
    film.release()
    Path("broken.mp4").write_bytes(b"no video")
    result = leafdata.predict(["new", "walk.avi", "broken.mp4"], every=2, out="seen")
    table = pd.read_csv("seen/photos.csv")
    assert table[["rust count", "scab count"]].to_numpy().tolist() == [[1, 0], [0, 1], [0, 0]] * 2
    assert table["seconds"].tolist()[3:] == [0, 0.2, 0.4]
    assert table["rust cover"].tolist() == pytest.approx([30 * 30 / 8000, 0, 0] * 2, abs=0.02)
    assert cv2.VideoCapture("seen/walk.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 3
    assert result.unreadable == ["broken.mp4: not a video that can be read"]
    assert list(leafdata.predict("new").boxes) == ["file", "class", "score", "x1", "y1", "x2", "y2"]


@pytest.mark.parametrize("format", ["yolo", "voc", "coco", "labelme"])
def test_labels_that_come_back_unchanged_are_never_scored_until_confirmed(studied, format):
    patches("new", range(60, 64))
    result = leafdata.predict(["new", "farm/IMG_1.jpg"], format=format, top=3, out="out")
    assert (result.to_label["rank"].tolist(), result.to_label["disagreement"].notna().all()) == ([1, 2, 3, 4], True)
    first, second, third, _ = result.to_label["written_as"]
    shutil.copytree("out/to-label", "elsewhere")
    Path("out/to-label/model-labels.json").unlink()  # as after a labelling tool's own export
    notes = leafdata.ingest("out/to-label").notes
    assert notes[0].startswith("3 photos came back with just the boxes that a model proposed")
    assert leafdata.ingest("elsewhere", workspace="fresh").notes == notes
    assert leafdata.include(first, confirm=True).confirmed == 1
    write("out/to-label", {f"mended/{second}": Path("out/to-label", second).read_bytes()})
    write("out/to-label", {f"mended/{second[:-4]}.xml": voc(("rust", 1, 1, 20, 20))})
    leafdata.ingest("out/to-label")
    leafdata.split()
    scored = by_path("scored")
    assert [scored[name] for name in (first, second, f"mended/{second}", third)] == [True, False, True, False]
    assert by_path("part")[third] == "train"
    with pytest.raises(LeafdataError, match="3 of its photos have just the boxes that a model proposed"):
        leafdata.score("elsewhere", "out/predictions.csv")
    leafdata.export("exported", "coco")
    assert leafdata.ingest("exported", workspace="from-export").notes[0].startswith("1 photo came back")


def test_proposals_follow_a_renamed_class_and_are_known_when_respelt_or_saved_anew(studied):
    patches("new", range(60, 63))
    Path("new/IMG_60.jpg").rename("new/classes.jpg")
    texture(7, (96, 96)).convert("L").save("new/bare.jpg")
    leafdata.classes(rename={"rust": "roya"})
    assert leafdata.predict("new", format="yolo", out="out").by_photo.filter(like="count").sum(axis=1).min() == 0
    names = Path("out/to-label/classes.txt")
    assert "roya" in names.read_text().split()
    names.write_text(names.read_text().upper())
    for path in Path("out/to-label").glob("*.jpg"):
        path.write_bytes(images.encode(images.load(path), quality=70))
    assert leafdata.ingest("out/to-label", workspace="fresh").notes[0].startswith("4 photos came back")


def test_the_final_model_outranks_a_later_scoring(studied):
    leafdata.train(all=True, device="cpu")
    leafdata.evaluate(on=str(patches("north", range(70, 74))), device="cpu")
    assert leafdata.predict("north").model.startswith("the final")


def test_the_ranking_prefers_doubt_and_disagreement_and_spreads_over_groups():
    from leafdata.metrics import usefulness

    box, other = np.array([[0, 0, 9, 9, 0.3, 0.0]]), np.array([[0, 0, 9, 9, 0.99, 1.0]])
    assert usefulness.doubt(box.repeat(5, 0), 0.3) == pytest.approx(1)
    assert usefulness.doubt(box[:0], 0.3) == 0 < usefulness.doubt(other, 0.3) < usefulness.doubt(box, 0.3)
    assert [usefulness.disagreement(each) for each in ([box, box], [box, other], [box, box, box[:0]])] == [0, 1, 2 / 3]
    photos = pd.DataFrame({"doubt": [0.9, 0.8, 0.1, 0.2], "disagreement": [0, 0, 0.6, 0], "group": [1, 1, 2, 3]})
    assert usefulness.in_order(photos).index.tolist() == [0, 2, 3, 1]
