"""leafdata deletes and overwrites only what it made."""

from pathlib import Path

import pytest
from helpers.datasets import field, jpeg, run, snapshot, write
from helpers.studies import MINE, TINY, own_model

import leafdata
from leafdata import LeafdataError
from leafdata.core.own_files import OwnFiles

WORKSPACE = Path("leafdata-workspace")


def test_a_file_is_its_own_until_it_is_edited():
    own = OwnFiles(Path("out"))
    own.write({"a.txt": b"1", "deep/b.txt": b"1", "deep/c.txt": b"1"})
    write("out", {"deep/b.txt": "edited", "theirs.txt": "theirs"})
    for name, cause in (("deep/b.txt", "has been changed"), ("theirs.txt", "is not leafdata's own")):
        with pytest.raises(LeafdataError, match=cause):
            own.write({"a.txt": b"2", name: b"2"})
    assert Path("out/a.txt").read_bytes() == b"1"
    own.delete([*own.names(), "theirs.txt"])
    assert set(snapshot("out")) == {"deep/b.txt", "theirs.txt"}


def test_a_record_that_is_cut_short_or_points_outside_deletes_nothing_there():
    write(".", {"precious.txt": "mine", "out/.leafdata-files": '\n["../precious.txt", "any"]\n["a.tx'})
    own = OwnFiles(Path("out"))
    own.write({"b.txt": b"1"})
    own.delete([*own.names(), "../precious.txt"])
    assert list(snapshot(".")) == ["precious.txt"]


@pytest.mark.parametrize("command", [["clean", "--unfinished"], ["remove", "field"], ["augment", "--copies", "0"]])
def test_the_users_files_in_the_workspace_stay(command):
    leafdata.ingest(field(photos=8))
    leafdata.augment()
    shaped = f"ab/{'ab' * 32}.jpg"
    places = ["images/plot7/a.jpg", f"images/{shaped}", f"variants/{shaped}", "cache/notes.txt", "runs/jobs/mine/a.txt"]
    before = snapshot(write(WORKSPACE, dict.fromkeys(places, ...)))
    assert run(*command).exit_code == 0
    assert {place: snapshot(WORKSPACE).get(place) for place in places} == {place: before[place] for place in places}


def test_photos_ingested_from_inside_the_workspace_or_linked_there_stay():
    leafdata.ingest(field(photos=4))
    inside, outside = field(WORKSPACE / "images/plot7", 4), field("elsewhere", 4)
    try:
        (WORKSPACE / "images/linked").symlink_to(outside.resolve(), target_is_directory=True)
    except OSError:
        pytest.skip("this account cannot make links")
    before = snapshot(inside), snapshot(outside)
    leafdata.ingest(inside)
    leafdata.remove(["plot7", "field"])
    leafdata.clean()
    assert (snapshot(inside), snapshot(outside)) == before
    assert not list(WORKSPACE.glob("images/??/*"))


@pytest.mark.parametrize("name", ["results.csv", "report.html", "ttest.csv"])
def test_a_folder_with_the_users_results_is_refused_before_training(name):
    leafdata.ingest(field(photos=10))
    own_model()
    before = snapshot(write("paper", {name: "mine"}))
    with pytest.raises(LeafdataError, match=name):
        leafdata.evaluate([MINE], out="paper", **TINY)
    assert (snapshot("paper"), (WORKSPACE / "runs").exists()) == (before, False)


@pytest.mark.slow
def test_an_edited_report_a_file_beside_the_weights_and_what_macos_leaves_are_all_kept():
    leafdata.ingest(field(photos=10))
    own_model()
    leafdata.evaluate([MINE], out="paper", **TINY)
    before = snapshot(write("paper", {"methods.txt": "my own words"}))
    with pytest.raises(LeafdataError, match=r"methods\.txt has been changed"):
        leafdata.rebuild_report(out="paper")
    assert snapshot("paper") == before

    (study,), (job,) = (WORKSPACE / "runs/studies").iterdir(), (WORKSPACE / "runs/jobs").iterdir()
    write(WORKSPACE / "runs", {f"studies/._{study.name}": b"\0\5\26\7", f"jobs/{job.name}/model/notes.txt": "mine"})
    for command in (["runs"], ["report"], ["predict", "field"], ["clean"], ["runs", study.stem, "--delete"]):
        assert run(*command).exit_code == 0, command
    assert set(snapshot(WORKSPACE / "runs")) == {f"studies/._{study.name}", f"jobs/{job.name}/model/notes.txt"}


@pytest.mark.parametrize("command", [["dedupe"], ["audit", "set"]])
def test_a_table_beside_a_page_does_not_replace_the_users(command):
    field("set/train", 4), field("set/test", 3)
    leafdata.ingest("set")
    write(".", {"x.csv": "mine", "audit.csv": "mine"})
    refused = run(*command, "--out", "x.html")
    assert (refused.exit_code, "x.csv is not leafdata's own" in refused.stderr) == (1, True)
    assert [run(*command).exit_code for _ in range(2)] == [0, 0]
    assert [Path(name).read_text() for name in ("x.csv", "audit.csv")] == ["mine", "mine"]
    assert not Path("audit-3.html").exists()


@pytest.mark.parametrize("more", [[], ["--preview"]])
def test_a_contact_sheet_does_not_replace_a_photo(more):
    leafdata.ingest(field(photos=4))
    write(".", {"photo.jpg": jpeg(1)})
    assert run("augment", "--copies", "2", "--out", "photo.jpg", *more).exit_code != 0
    assert Path("photo.jpg").read_bytes() == jpeg(1)
