"""The mechanism, with steps made up for the purpose. test_format_1.py puts a stored workspace through the real ones."""

import json
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from helpers.datasets import by_path, field, run, snapshot

import leafdata
from leafdata import LeafdataError
from leafdata.workspace import migrations

WORKSPACE, NOW = Path("leafdata-workspace"), migrations.format_version()
DATABASE, BACKUP = WORKSPACE / "leafdata.sqlite", WORKSPACE / f"leafdata.format-{NOW}.sqlite"
ADD, FILL = "CREATE TABLE remarks (text TEXT);", "INSERT INTO remarks SELECT name FROM sources;"


def dump(path=DATABASE):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0], list(connection.iterdump())


@pytest.fixture
def before():
    leafdata.ingest(field(photos=6))
    leafdata.split()
    return dump()


@pytest.fixture
def add_steps(monkeypatch):
    def add(*scripts):
        for number, script in enumerate(scripts, NOW + 1):
            monkeypatch.setitem(
                migrations.STEPS, number, lambda connection, _, sql=script: connection.executescript(sql)
            )

    return add


def test_steps_are_numbered_without_a_gap():
    assert sorted(migrations.STEPS) == list(range(2, NOW + 1))


def test_the_steps_run_in_order_once_and_after_a_backup(before, add_steps):
    parts = by_path("part")
    add_steps(ADD, FILL)
    said = [run("classes").stderr for _ in range(2)]
    assert (f"from format {NOW} to {NOW + 2}" in said[0], BACKUP.name in said[0], said[1]) == (True, True, "")
    assert dump(BACKUP) == before
    assert dump()[1].count("INSERT INTO \"remarks\" VALUES('field');") == 1
    assert (leafdata.status().format_version, dump()[0], by_path("part")) == (NOW + 2, NOW + 2, parts)


def test_only_the_steps_that_a_workspace_lacks_are_run(before, add_steps):
    add_steps(ADD)
    leafdata.status()
    add_steps(ADD, FILL)
    assert leafdata.status().format_version == NOW + 2
    assert [dump(path)[0] for path in sorted(WORKSPACE.glob("*.format-*"))] == [NOW, NOW + 1]


def test_a_step_can_rebuild_a_table_without_losing_what_refers_to_it(before, add_steps):
    parts = by_path("part")
    add_steps(
        "CREATE TABLE new (name TEXT PRIMARY KEY, path TEXT, format TEXT, contents TEXT, options TEXT, "
        "train_only INTEGER, keep_derived INTEGER); INSERT INTO new SELECT name, path, format, contents, options, "
        "train_only, keep_derived FROM sources; DROP TABLE sources; ALTER TABLE new RENAME TO sources;"
    )
    assert by_path("part") == parts
    assert dump()[0] == NOW + 1


@pytest.mark.parametrize(
    ("last", "cause"), [("DROP TABLE nowhere;", "no such table"), ("DELETE FROM images;", "without their images")]
)
def test_a_step_that_fails_undoes_those_before_it(before, add_steps, last, cause):
    add_steps(ADD, last)
    with pytest.raises(LeafdataError, match=rf"leafdata\.sqlite: .*{cause}.* Nothing was changed"):
        leafdata.status()
    assert dump() == before


KILLED = f"""
import os, leafdata
from leafdata.workspace.migrations import STEPS

STEPS[{NOW + 1}] = lambda connection, _: connection.executescript("PRAGMA cache_size = 0; DELETE FROM boxes; {ADD}")
STEPS[{NOW + 2}] = lambda *_: os._exit(9)
leafdata.status()
"""


@pytest.mark.slow
def test_a_killed_upgrade_changes_nothing_and_the_next_one_works(before, add_steps):
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == 9
    assert dump() == dump(BACKUP) == before
    add_steps(ADD)
    assert leafdata.status().format_version == NOW + 1


def test_a_read_only_workspace_of_an_older_format_is_read_through_a_copy(before, add_steps, monkeypatch):
    add_steps(ADD)
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write anywhere
    files = snapshot(WORKSPACE)
    assert leafdata.status().format_version == NOW + 1
    with pytest.raises(LeafdataError, match="is read-only"):
        leafdata.split()
    assert snapshot(WORKSPACE) == files


@pytest.mark.parametrize(("version", "message"), [(NOW + 1, "Upgrade leafdata"), (0, "not a workspace's")])
def test_a_newer_format_or_none_is_refused_and_left_untouched(before, version, message):
    with closing(sqlite3.connect(DATABASE)) as connection:
        connection.execute(f"PRAGMA user_version = {version}")
    files = snapshot(WORKSPACE)
    with pytest.raises(LeafdataError, match=message):
        leafdata.split()
    assert snapshot(WORKSPACE) == files


def test_a_bundle_of_a_newer_format_is_refused():
    with zipfile.ZipFile("bundle.zip", "w") as bundle:
        bundle.writestr("manifest.json", json.dumps({"format_version": NOW + 1}))
    with pytest.raises(LeafdataError, match=rf"bundle\.zip has format version {NOW + 1}.*Upgrade leafdata"):
        leafdata.recompute("bundle.zip")
