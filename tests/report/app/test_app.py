import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from signal import SIGINT

import pandas as pd
import psutil
import pytest
from helpers.datasets import boxes_by_path, by_path, field, labelled, run, tables, with_exif, write
from helpers.processes import assert_all_end
from helpers.studies import answer_with_every_error

import leafdata

needs_mongod = pytest.mark.skipif(not shutil.which("mongod"), reason="mongod is not on PATH")


@contextmanager
def opened_app(end):
    command = [sys.executable, "-m", "leafdata", "app", "--no-browser"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        said = ""
        while not (address := re.search(r"http://[\d.]+:\d+", said)):
            said += (line := process.stderr.readline())
            assert line, said
        family = process.children(recursive=True)
        try:
            listening = [link for member in family for link in member.net_connections() if link.status == "LISTEN"]
            assert {link.laddr.ip for link in listening} == {"127.0.0.1"}
            yield address[0]
        finally:
            end(process)
            process.wait(60)
    assert_all_end(family)


def choose_view(page, name):
    page.get_by_text("Dismiss", exact=True).click()  # FiftyOne's own advertisement
    page.locator("[data-cy=saved-views-selection]").click()
    page.get_by_text(name, exact=True).click()


@pytest.mark.slow
@needs_mongod
def test_the_app_shows_the_errors_and_its_tags_come_back(finished, browser_page):
    from playwright.sync_api import expect

    answer_with_every_error(finished)
    leafdata.rebuild_report(out="results")
    strays = set(pd.read_csv("results/errors.csv").query("kind == 'background'")["file"])
    with opened_app(lambda process: process.send_signal(SIGINT)) as address:
        assert "The app is open" in run("app", "--apply-tags").stderr
        browser_page.goto(address)
        counts = browser_page.locator("[data-cy=entry-counts]")
        expect(counts).to_have_text("24 samples", timeout=60_000)
        for name in ("truth", "yolov8n", "cm_yolo", "plot", "errors"):
            expect(browser_page.locator(f"[data-cy=sidebar-field-{name}]")).to_be_attached()
        choose_view(browser_page, "error: background")
        expect(counts).to_have_text(f"{len(strays)} samples", timeout=30_000)
        browser_page.locator("[data-cy=action-tag-sample-labels]").click()
        browser_page.locator("[data-cy=tagger-switch-sample]").click()
        browser_page.locator("[data-cy=sample-tag-input]").fill("exclude")
        browser_page.keyboard.press("Enter")
        with browser_page.expect_response("**/tag"):
            browser_page.get_by_text("Apply", exact=True).click()
    assert set(leafdata.apply_tags().excluded) == strays
    assert {f"field/{path}" for path, reason in by_path("excluded").items() if reason == "tagged in the app"} == strays


@pytest.mark.slow
@needs_mongod
def test_the_app_opens_before_any_training_and_ends_with_a_killed_command(browser_page):
    from playwright.sync_api import expect

    source = field(photos=6)
    leafdata.ingest(labelled(source, {"twin": ((source / "IMG_1000.jpg").read_bytes(), ["scab"])}))
    write("leafdata-workspace", {"tags.json": (tags := [[by_path("id")["twin.jpg"], "", "look again"]])})
    with opened_app(psutil.Process.kill) as address:
        browser_page.goto(address)
        counts = browser_page.locator("[data-cy=entry-counts]")
        expect(counts).to_have_text("7 samples", timeout=60_000)
        choose_view(browser_page, "check: conflict")
        expect(counts).to_have_text("2 samples", timeout=30_000)
    assert json.loads(Path("leafdata-workspace/tags.json").read_text()) == tags


def test_without_a_server_one_message_tells_how_to_get_one(monkeypatch):
    from leafdata.report.app import mongo

    leafdata.ingest(field(photos=3))
    monkeypatch.setattr(mongo, "find_server", lambda: None)
    result = run("app")
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert "conda install -c conda-forge mongodb" in result.stderr


@pytest.mark.slow
def test_a_relabelled_box_lasts_and_takes_its_copies_and_variants_with_it():
    source = field(photos=12)
    leafdata.ingest(labelled(source, {"copy": ((source / "IMG_1002.jpg").read_bytes(), ["rust"] * 3)}))
    leafdata.augment()
    ids = by_path("id")
    used = next(path for path in ("copy.jpg", "IMG_1002.jpg") if not by_path("excluded")[path])
    tags = [
        [ids[used], "12.00 10.00 42.00 40.00", "relabel:Scab"],
        [ids["IMG_1001.jpg"], "", "relabel rust"],
        [ids["IMG_1003.jpg"], "", "relabel"],
    ]
    write("leafdata-workspace", {"tags.json": tags})
    applied = leafdata.apply_tags()
    assert (len(applied.relabelled), len(applied.notes)) == (3, 1)
    for path in source.glob("*.jpg"):
        path.write_bytes(with_exif(path.read_bytes(), "plot 7"))
    leafdata.ingest(source.rename("moved"))
    classes = {path: [box[0] for box in boxes] for path, boxes in boxes_by_path().items()}
    assert (classes[used], classes["IMG_1001.jpg"], classes["IMG_1003.jpg"]) == (
        ["rust", "scab", "rust"],
        ["rust"] * 2,
        ["scab"],
    )
    assert by_path("excluded")[used] == ""
    assert ids[used] not in set(tables()[0]["parent"])
    assert leafdata.status().steps["augment"] == "out of date"
    assert json.loads(Path("leafdata-workspace/tags.json").read_text()) == tags[2:]
