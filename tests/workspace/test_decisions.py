"""The user's word outranks a recipe's, and metadata is what its table now says."""

import pytest
from helpers.datasets import blurred, by_path, field, labelled, tables, write
from helpers.studies import MINE, TINY, own_model

import leafdata


def follow(screen):
    write(".", {"recipe.yaml": f"screen: [{screen}]\naugment: {{copies: 0}}"})
    leafdata.run("recipe.yaml", models=[MINE], **TINY)
    return by_path("excluded")["soft.jpg"]


@pytest.mark.slow
def test_a_recipe_undoes_only_what_a_recipe_did():
    leafdata.ingest(labelled(field(photos=20), {"soft": (blurred(1), ["rust"])}))
    own_model()
    assert follow("blur") == "blur: screened out by the recipe"
    leafdata.include("soft.jpg")
    assert follow("blur") == ""
    leafdata.exclude(findings="blur")
    assert [follow("blur").startswith("blur"), follow("")] == [True, "blur"]


def test_a_row_or_a_column_that_leaves_the_table_leaves_the_workspace():
    write(".", {"m.csv": "file,plot,day\nIMG_1000.jpg,1,5\nIMG_1001.jpg,2,6"})
    leafdata.ingest(field(photos=2), metadata="m.csv")
    write(".", {"m.csv": "file,plot,date\nIMG_1000.jpg,3,5"})
    leafdata.ingest("field")
    assert (by_path("plot"), "day" in tables()[0]) == ({"IMG_1000.jpg": "3", "IMG_1001.jpg": ""}, False)


def test_a_row_for_another_folder_is_unmatched():
    write(".", {"m.csv": "file,plot\nsouth/IMG_03.jpg,1\nnorth/IMG_04.jpg,2"})
    notes = leafdata.ingest(labelled("field", {"north/IMG_03": ["x"], "north/IMG_04": ["x"]}), metadata="m.csv").notes
    assert by_path("plot") == {"north/IMG_03.jpg": "", "north/IMG_04.jpg": "2"}
    assert any("south/IMG_03.jpg" in note for note in notes)


def test_a_string_is_a_list_of_one():
    leafdata.ingest(field(photos=4))
    leafdata.classes(drop="rust")
    assert set(tables()[1]["class"]) == {"scab"}
    leafdata.classes(restore="rust")
    assert set(tables()[1]["class"]) == {"rust", "scab"}
    assert leafdata.dedupe(without="name").groups == 4
