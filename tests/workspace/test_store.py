import errno
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from helpers.datasets import boxes_by_path, by_path, field, jpeg, labelled, run, snapshot, tables, voc, write, zipped

import leafdata
from leafdata import LeafdataError
from leafdata.workspace.database import Database
from leafdata.workspace.sources import Intake

WORKSPACE = Path("leafdata-workspace")


def assert_same(first, second):
    for ours, theirs in zip(first, second, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)


def changes(result):
    return [(source.name, source.added, source.updated, source.withdrawn) for source in result.sources]


@pytest.mark.slow
def test_repeating_an_ingest_changes_nothing_even_from_a_zip_or_a_new_place():
    leafdata.ingest(field(), rename={"rust": "brown rust"})
    leafdata.augment()
    before = tables()
    for source in ("field", zipped("field", "download.zip"), shutil.copytree("field", "moved")):
        assert changes(leafdata.ingest(source)) == [("field", 0, 0, 0)]
        assert_same(tables(), before)
        assert set(leafdata.status().steps.values()) == {"up to date"}


def test_two_folders_of_one_name_are_two_sources():
    result = leafdata.ingest([field("north/photos"), field("south/photos")])
    assert changes(result) == [("photos", 40, 0, 0), ("photos-2", 40, 0, 0)]


@pytest.mark.slow
def test_edited_labels_update_just_those_images():
    leafdata.ingest(field())
    leafdata.split()
    leafdata.exclude("IMG_1001.jpg")
    boxes, parts, ids = boxes_by_path(), by_path("part"), by_path("id")
    write("field", dict.fromkeys(["IMG_1000.xml", "IMG_1001.xml"], voc(("mildew", 1, 2, 30, 40))))
    assert changes(leafdata.ingest("field")) == [("field", 0, 2, 0)]
    assert boxes_by_path() == boxes | {name: [("mildew", 1, 2, 30, 40)] for name in ("IMG_1000.jpg", "IMG_1001.jpg")}
    assert (by_path("part"), by_path("id")) == (parts, ids)


def test_a_photo_that_leaves_its_source_is_excluded_not_lost():
    leafdata.ingest(field(photos=3))
    Path("field/IMG_1000.jpg").rename("away.jpg")
    write("field", {"IMG_1001.xml": "<annotation>"})
    for suffix in ("jpg", "xml"):
        Path(f"field/IMG_1002.{suffix}").rename(f"field/renamed.{suffix}")
    assert changes(leafdata.ingest("field")) == [("field", 0, 1, 2)]
    assert by_path("excluded") == {
        "IMG_1000.jpg": "no longer in its source",
        "IMG_1001.jpg": "faulty labels",
        "renamed.jpg": "",
    }
    Path("away.jpg").rename("field/IMG_1000.jpg")
    leafdata.ingest("field")
    assert by_path("excluded")["IMG_1000.jpg"] == ""


@pytest.mark.slow
def test_a_moved_workspace_needs_neither_its_sources_nor_its_cache():
    leafdata.ingest(field())
    leafdata.augment()
    leafdata.export("before")
    shutil.rmtree("field")
    shutil.rmtree(WORKSPACE / "cache")
    leafdata.export("after", workspace=WORKSPACE.rename("moved ใบ #1"))
    assert snapshot("after") == snapshot("before")


def test_a_newer_or_damaged_workspace_is_refused():
    leafdata.ingest(field(photos=3))
    with closing(sqlite3.connect(WORKSPACE / "leafdata.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(LeafdataError, match=r"format version 99.*Upgrade leafdata"):
        leafdata.ingest("field")
    (WORKSPACE / "leafdata.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(LeafdataError, match=r"leafdata\.sqlite: file is not a database"):
        leafdata.status()


@pytest.mark.parametrize(
    ("owner", "method", "error"),
    [
        (Intake, "keep", OSError(errno.ENOSPC, "No space left on device")),
        (Intake, "admit", OSError(errno.ENOSPC, "No space left on device")),
        (Database, "write", sqlite3.OperationalError("database or disk is full")),
    ],
)
def test_a_full_disk_leaves_the_workspace_as_it_was(monkeypatch, owner, method, error):
    leafdata.ingest(field(photos=5))
    before, real = snapshot(WORKSPACE), getattr(owner, method)

    def fill_the_disk(*arguments):
        real(*arguments)
        raise error

    monkeypatch.setattr(owner, method, fill_the_disk)
    for workspace in (WORKSPACE, "new"):
        result = run("ingest", field("more"), "-w", workspace)
        assert result.exit_code == 1
        assert str(error.args[-1]) in result.stderr
    assert snapshot(WORKSPACE) == before
    assert not Path("new").exists()


KILLED_INGEST = """
import os, sys, leafdata
from leafdata.workspace.sources import Intake

real = getattr(Intake, sys.argv[1])
setattr(Intake, sys.argv[1], lambda *arguments: (real(*arguments), os._exit(9)))
leafdata.ingest("more")
"""


@pytest.mark.parametrize("moment", ["keep", "admit"])
def test_a_killed_ingest_leaves_the_workspace_as_it_was(moment):
    leafdata.ingest(field(photos=5))
    before = tables()
    field("more")
    assert subprocess.run([sys.executable, "-c", KILLED_INGEST, moment]).returncode == 9
    assert_same(tables(), before)
    assert changes(leafdata.ingest("more")) == [("more", 40, 0, 0)]
    assert all(Path(name).stem == digest for name, digest in snapshot(WORKSPACE / "images").items())


@pytest.mark.slow
def test_commands_at_once_take_turns():
    sources = [field(f"field{number}", 60) for number in range(4)]
    commands = [subprocess.Popen([sys.executable, "-m", "leafdata", "ingest", source]) for source in sources]
    assert [command.wait() for command in commands] == [0] * 4
    assert len(tables()[0]) == len(snapshot(WORKSPACE / "images")) == 240


def test_exclude_and_include_are_reversible_and_keep_the_reason():
    source = labelled(
        "source", {"north/1": ["x"], "south/1": ["x"], "south/2": (jpeg(1), ["x"]), "twin": (jpeg(1), ["x"])}
    )
    leafdata.ingest(source)
    leafdata.dedupe()
    before = by_path("excluded")
    with pytest.raises(LeafdataError, match=r"could be source/north/1\.jpg and source/south/1\.jpg"):
        leafdata.exclude("1.jpg")
    leafdata.exclude("South/*", reason="wrong crop")
    assert by_path("excluded") == dict.fromkeys(before, "wrong crop") | {"north/1.jpg": ""}
    leafdata.include([source.resolve() / "south/1.jpg", by_path("id")["south/2.jpg"]])
    assert by_path("excluded") == before
