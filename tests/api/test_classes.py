import pytest
from helpers.datasets import boxes_by_path, by_path, field, labelled, run, snapshot, tables

import leafdata
from leafdata import LeafdataError


def classes_by_path():
    return {path: [box[0] for box in boxes] for path, boxes in boxes_by_path().items()}


def test_near_spellings_are_pointed_out_and_not_merged():
    result = leafdata.ingest(labelled("source", {"a": ["septoria", "stage1"], "b": ["septorria", "stage2"]}))
    assert len(result.classes) == 4
    (note,) = result.notes
    assert '--rename "septorria=septoria"' in note


def test_a_merge_lasts_through_an_ingest_and_can_be_undone():
    leafdata.ingest(labelled("source", {"a": ["septoria"], "b": ["septorria"]}))
    leafdata.classes(rename={"septorria": "Septoria"})
    leafdata.ingest("source")
    assert classes_by_path() == {"a.jpg": ["septoria"], "b.jpg": ["septoria"]}
    leafdata.classes(restore=["septorria"])
    assert classes_by_path() == {"a.jpg": ["septoria"], "b.jpg": ["septorria"]}


def test_two_classes_can_swap_names_in_one_source():
    leafdata.ingest([labelled("one", {"a": ["x", "y"]}), labelled("two", {"b": ["x", "y"]})])
    leafdata.classes(rename={"x": "y", "y": "x"}, source="two")
    assert classes_by_path() == {"a.jpg": ["x", "y"], "b.jpg": ["y", "x"]}


def test_a_photo_of_a_dropped_class_is_no_background():
    leafdata.ingest(labelled("source", {"both": ["rust", "scab"], "only": ["scab"], "none": []}))
    before = boxes_by_path()
    assert leafdata.classes(drop=["scab"]).dropped == ["scab"]
    assert classes_by_path() == {"both.jpg": ["rust"], "only.jpg": [], "none.jpg": []}
    assert by_path("excluded") == {"both.jpg": "", "only.jpg": "all its classes are dropped", "none.jpg": ""}
    leafdata.classes(restore=["scab"])
    assert boxes_by_path() == before


def test_variants_follow_a_rename():
    leafdata.ingest(field(photos=12))
    leafdata.augment()
    leafdata.classes(rename={"rust": "brown rust"})
    assert set(tables()[1]["class"]) == {"brown rust", "scab"}


def test_removing_a_source_takes_its_photos_and_leaves_its_folder():
    leafdata.ingest([field("keep", 12), field("drop", 5, ["mildew"])])
    leafdata.augment()
    before = snapshot("drop")
    with pytest.raises(LeafdataError, match="Did you mean drop"):
        leafdata.remove("dropp")
    assert leafdata.remove("drop").images == 5
    images, boxes = tables()
    assert (set(images["source"]), set(boxes["class"])) == ({"keep"}, {"rust", "scab"})
    assert [len(snapshot(f"leafdata-workspace/{folder}")) for folder in ("images", "variants")] == [12, 12]
    assert snapshot("drop") == before


@pytest.mark.parametrize(
    "command", ["status", "classes", "check", "dedupe", "split", "augment", "export out", "export out --format csv"]
)
def test_a_workspace_without_sources_is_explained(command):
    leafdata.ingest(field(photos=3))
    leafdata.remove("field")
    result = run(*command.split())
    assert result.exit_code == 0 or "leafdata ingest SOURCE" in result.stderr
