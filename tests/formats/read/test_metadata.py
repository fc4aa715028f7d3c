from datetime import date
from pathlib import Path

import openpyxl
import pytest
from helpers.datasets import by_path, encoded, field, labelled, texture, write
from PIL import ExifTags, Image

import leafdata
from leafdata import LeafdataError


@pytest.mark.parametrize(
    "sheet",
    [
        "file,plot\na.jpg,07\nb.jpg,north\n",
        "\ufeffTrial 2024\r\n\r\nPlot;File Name\r\n07;A.JPG\r\nnorth;b\r\n;\r\n",
        "path\tplot\nD:\\photos\\day1\\a.jpg\t07\nday2/b.jpg\tnorth",
    ],
)
def test_a_table_as_people_save_it(sheet):
    source = labelled("source", {"day1/a": ["x"], "day2/b": ["x"]})
    leafdata.ingest(source, metadata=write(".", {"plots.csv": sheet}) / "plots.csv")
    assert by_path("plot") == {"day1/a.jpg": "07", "day2/b.jpg": "north"}


def test_a_row_reaches_every_roboflow_version_and_gaps_are_said():
    source = labelled("source", {f"IMG-1_jpg.rf.{n:032}": ["x"] for n in range(2)} | {"other": ["x"]})
    write(".", {"plots.csv": "file,plot\nIMG 1.jpg,north\ngone.jpg,south"})
    notes = leafdata.ingest(source, metadata="plots.csv").notes
    assert list(by_path("plot").values()) == ["north", "north", ""]
    assert [note.split(": ", 1)[1] for note in notes] == [
        "no image for 1 row: gone.jpg.",
        "no row for 1 image: source/other.jpg.",
    ]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("file,plot\na.jpg,1", "line 2: a.jpg could be source/day1/a.jpg or source/day2/a.jpg"),
        ("file,plot\nday1/a.jpg,1\nday1/a.jpg,2", "line 3: an earlier line gives day1/a.jpg another plot"),
        ("leaf,plot\na.jpg,1", "no line names a column file"),
        ("file,plot\nz.jpg,1", "names none of the images"),
    ],
)
def test_a_table_that_leaves_doubt_is_refused(sheet, message):
    write(".", {"plots.csv": sheet})
    with pytest.raises(LeafdataError, match=message):
        leafdata.ingest(labelled("source", {"day1/a": ["x"], "day2/a": ["x"]}), metadata="plots.csv")


def test_a_path_pattern_is_remembered_for_new_photos():
    leafdata.ingest(labelled("source", {"north/day1_a": ["x"]}), path_pattern="{plot}/day{day}_*")
    leafdata.ingest(labelled("source", {"south/day12_b": ["x"]}))
    assert [list(by_path(key).values()) for key in ("plot", "day")] == [["north", "south"], ["1", "12"]]


def test_the_capture_time_comes_from_exif():
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:05:08 14:38:09"
    leafdata.ingest(labelled("source", {"a": (encoded(texture(1), exif=exif), ["x"]), "b": ["x"]}))
    assert by_path("taken_at") == {"a.jpg": "2024-05-08T14:38:09", "b.jpg": ""}


@pytest.mark.slow
def test_the_table_is_read_again_so_no_new_photo_of_a_held_out_field_trains():
    def rows(numbers):
        return "file,field\n" + "".join(f"IMG_{1000 + n},{'north' if n % 4 == 0 else 'south'}\n" for n in numbers)

    leafdata.ingest(field(photos=16), metadata=write(".", {"fields.csv": rows(range(16))}) / "fields.csv")
    leafdata.split(hold_out="field=north")
    leafdata.ingest(field(photos=17))
    with pytest.raises(LeafdataError, match=r"no field for field/IMG_1016\.jpg"):
        leafdata.split()
    write(".", {"fields.csv": rows(range(17))})
    leafdata.ingest("field")
    leafdata.split()
    assert [path for path, part in by_path("part").items() if part == "test"] == [
        f"IMG_{n}.jpg" for n in range(1000, 1017, 4)
    ]


def test_a_source_that_a_shared_table_does_not_name_can_be_read_again_alone():
    table = write(".", {"plots.csv": "file,plot\nnamed/IMG_1000.jpg,1\n"}) / "plots.csv"
    leafdata.ingest([field("named", 1), labelled("other", {"DSC_1": ["rust"]})], metadata=table)
    assert leafdata.ingest("other").notes == ["plots.csv: no row for 1 image: other/DSC_1.jpg."]
    assert by_path("plot") == {"IMG_1000.jpg": "1", "DSC_1.jpg": ""}


def test_a_workbook_gives_what_its_cells_show():
    book = openpyxl.Workbook()
    book.active.append(["Notes on the trial"])
    varieties, north, south = (book.create_sheet(name) for name in ("Varieties", "North", "South"))
    varieties.append(["name", "origin"])
    varieties.append(["Gala", "NZ"])
    for row in (["Trial 3"], [], ["File", "Plot", "Day"], ["a.jpg", 11, date(2024, 5, 8)], [17, None, 2.5]):
        north.append(row)
    north.merge_cells("B4:B5")
    south.append(["plot", "file"])
    south.append(["007", "c.jpg"])
    book.save("plots.xlsx")
    assert (
        leafdata.ingest(labelled("source", {name: ["rust"] for name in ("a", "17", "c")}), metadata="plots.xlsx").notes
        == []
    )
    assert by_path("plot") == {"a.jpg": "11", "17.jpg": "11", "c.jpg": "007"}
    assert by_path("day") == {"a.jpg": "2024-05-08", "17.jpg": "2.5", "c.jpg": ""}
    Path("plots.xlsx").write_bytes(Path("plots.xlsx").read_bytes()[:-99])
    with pytest.raises(leafdata.LeafdataError, match=r"plots\.xlsx cannot be read"):
        leafdata.ingest("source")
