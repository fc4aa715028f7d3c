"""Tables of boxes, and tables of each photo's classes."""

import io

import openpyxl
import pytest
from helpers.labels import RUST, RUST_ROW, SCAB, read, shapes_of

from leafdata import LeafdataError

PHOTOS = {"a.jpg": ..., "b.jpg": ...}
EDGE = ("scab", 70, 2, 98, 30)
SITES = {"north/a.jpg": ..., "north/b.jpg": ..., "south/c.jpg": ...}


@pytest.mark.parametrize(
    "text",
    [
        "Image Name;Label;X_Min;Y_Min;X_Max;Y_Max\na.jpg;rust;40;30;60;50\nb.jpg;scab;70;2;98;30",
        ",path,y1,x1,y2,x2,class_name\n0,D:\\x\\a.jpg,30,40,50,60,rust\n1,D:\\x\\b.jpg,2,70,30,98,scab",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,rust,0.4,0.6,0.375,0.625\nb,scab,0.7,0.98,0.025,0.375",
        "image_id,category,x,y,w,h\na,rust,40,30,20,20\nb,scab,70,2,28,28",
        "image_id,category,x,y,width,height\na,rust,50,40,20,20\nb,scab,84,16,28,28",
        "file,label,x,y,w,h\na.jpg,rust,0.5,0.5,0.2,0.25\nb.jpg,scab,0.84,0.2,0.28,0.35",
        "foto,class,x_center,y_center,width,height\na.jpg,rust,50,40,20,20\nb.jpg,scab,84,16,28,28",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
        "rust,80,60,40,40,a.jpg,200,160\nscab,70,2,28,28,b.jpg,100,80",
        "file,class,left,top,right,bottom,width,height\na.jpg,rust,40,30,60,50,20,20\nb.jpg,scab,70,2,98,30,28,28",
        "xmin,ymin,xmax,ymax,confidence,class,name,image\n40,30,60,50,.9,0,rust,a.jpg\n70,2,98,30,.8,1,scab,b.jpg",
        "file,class,x1,y1,x2,y2,x3,y3,x4,y4\na.jpg,rust,50,30,60,40,50,50,40,40\nb.jpg,scab,70,2,98,2,98,30,70,30",
        'image_id,bbox,label\na,"[40.0, 30.0, 20.0, 20.0]",rust\nb,"[70, 2, 28, 28]",scab',
        "image,class,xmin (px),ymin (px),xmax (px),ymax (px)\na.jpg,rust,40,30,60,50\nb.jpg,scab,70,2,98,30",
        "image,class,bbox-0,bbox-1,bbox-2,bbox-3\na.jpg,rust,30,40,50,60\nb.jpg,scab,2,70,30,98",
        "image,class,cx,cy,radius\na.jpg,rust,50,40,10\nb.jpg,scab,84,16,14",
        "image,label,x,y,width,height,original_width\na.jpg,rust,40,37.5,20,25,100\nb.jpg,scab,70,2.5,28,35,100",
        "image,species,disease_type,x1,y1,x2,y2\na.jpg,apple,rust,40,30,60,50\nb.jpg,apple,scab,70,2,98,30",
        'image_id,box,label\na,"(40, 30, 60, 50)",rust\nb,70 2 98 30,scab',
        """image,boxes,labels\na.jpg,"[[40, 30, 60, 50]]",['rust']\nb.jpg,"[[70, 2, 98, 30]]",['scab']""",
        """image_id,annotations\na,"[{'x': 40, 'y': 30, 'width': 20, 'height': 20, 'label': 'rust'}]"
b,"[{""x"": 70, ""y"": 2, ""width"": 28, ""height"": 28, ""label"": ""scab""}]\"""",
    ],
)
def test_boxes_under_the_usual_names(text):
    assert read(PHOTOS | {"train.csv": text}) == {"a.jpg": [RUST], "b.jpg": [EDGE]}


def test_a_workbook_and_a_table_for_each_photo():
    book = openpyxl.Workbook()
    for row in (["Boxes of 2024"], [], ["file", "class", "xmin", "ymin", "xmax", "ymax"], ["a.jpg", *RUST]):
        book.active.append(row)
    book.save(data := io.BytesIO())
    files = {"boxes.xlsx": data.getvalue(), "~$boxes.xlsx": b"lock", "b.csv": "label,x1,y1,x2,y2\nscab,10,8,30,24"}
    assert read(PHOTOS | files) == {"a.jpg": [RUST], "b.jpg": [SCAB]}


def test_many_boxes_or_none_in_a_cell_and_no_class():
    files = PHOTOS | {"train.csv": "image_name,BoxesString,domain\na,40 30 60 50;10 8 30 24,1\nb,no_box,2"}
    with pytest.raises(LeafdataError, match=r"train\.csv does not say what class it marks"):
        read(files)
    assert read(files, classes=["ear"]) == {"a.jpg": [("ear", *SCAB[1:]), ("ear", *RUST[1:])], "b.jpg": []}


def test_numbers_that_fit_either_way_are_asked_about():
    files = {"a.jpg": ..., "t.csv": 'file,class,bbox\na.jpg,scab,"[10, 8, 30, 24]"'}
    with pytest.raises(LeafdataError, match=r"t\.csv: its boxes could be xywh or xyxy.*--box-format"):
        read(files)
    assert read(files, box_format="xyxy") == {"a.jpg": [SCAB]}
    assert read(files, box_format="xywh") == {"a.jpg": [("scab", 10, 8, 40, 32)]}


def test_flags_faults_and_backgrounds_in_rows():
    rows = "a.jpg,rust,40,30,60,50,1,0\nb.jpg,healthy,,,,,,\nc.jpg,rust,,,,,,\nd.jpg,rust,40,30,60,50,0,45"
    found = read({f"{name}.jpg": ... for name in "abcd"} | {"t.csv": f"file,class,x1,y1,x2,y2,iscrowd,angle\n{rows}"})
    assert (found["a.jpg"], found["b.jpg"], found["c.jpg"]) == ([RUST], [], "t.csv, line 4: a number is missing")
    assert found["d.jpg"].startswith("t.csv, line 5: the box is turned")
    assert shapes_of({}) == [(False, True, "")]


@pytest.mark.parametrize(
    "listing",
    [
        {"classes.txt": "mildew\nrust"},
        {"label_num_to_disease_map.json": {"0": "mildew", "1": "rust"}},
        {"label_map.pbtxt": "item {\n  name: 'rust'\n  id: 1\n}"},
        {"classes.csv": "id,name\n0,mildew\n1,rust"},
    ],
)
def test_ids_are_named_by_a_list_beside_them(listing):
    assert read({"1.jpg": ..., "t.csv": "file,class_id,x1,y1,x2,y2\n1.jpg,1.0,40,30,60,50"} | listing) == {
        "1.jpg": [RUST]
    }


@pytest.mark.parametrize(
    "text",
    [
        "image_id,label,variety\na.jpg,rust,x\nb.jpg,scab,x\nc.jpg,rust;scab,y",
        "image,labels\na.jpg,rust\nb.jpg,scab\nc.jpg,scab rust",
        "id,Disease\na,rust\nb,scab\nc,rust\nc,scab",
        """file,tags\na.jpg,['rust']\nb.jpg,['scab']\nc.jpg,"['rust', 'scab']\"""",
        "image_id,rust,scab\na,1,0\nb,0,1\nc,1,1",
        "filename, rust, scab, Unlabeled\na.jpg, 1, 0, 0\nb.jpg, 0, 1, 0\nc.jpg, 1, 1, 0",
    ],
)
def test_a_table_of_classes_outranks_the_folders(text):
    found = read(SITES | {"train.csv": text, "sample_submission.csv": "image_id,label\na.jpg,0"})
    assert found == {"north/a.jpg": [("rust",)], "north/b.jpg": [("scab",)], "south/c.jpg": [("rust",), ("scab",)]}


def test_a_name_with_a_space_or_a_comma_is_one_class():
    found = read(SITES | {"t.csv": 'file,label\na.jpg,Early blight\nb.jpg,"Pepper,_bell___healthy"\nc.jpg,'})
    assert list(found.values()) == [[("Early blight",)], [("Pepper,_bell___healthy",)], "no labels (see --unlabelled)"]
    with pytest.raises(LeafdataError, match=r"t\.csv.*'leaf rust' could be one class or several"):
        read({"t.csv": "file,labels\na.jpg,leaf rust\nb.jpg,rust"})


def test_ids_that_follow_the_folders_take_their_names():
    assert read(SITES | {"t.csv": "file,label\na.jpg,0\nb.jpg,0\nc.jpg,1"})["south/c.jpg"] == [("south",)]


@pytest.mark.parametrize(
    "text", ["file,species\na.jpg,rice\nb.jpg,oat\nc.jpg,rice", "file,wet,sprayed\na.jpg,1,0\nb.jpg,0,0\nc.jpg,1,1"]
)
def test_what_may_be_metadata_is_not_taken_for_classes_in_silence(text, tmp_path):
    with pytest.raises(LeafdataError, match=r"t\.csv could give the photos' classes, and so could their folders"):
        read(SITES | {"t.csv": text})
    assert read({}, metadata=str(tmp_path.resolve() / "source/t.csv"))["south/c.jpg"] == [("south",)]


def test_beside_boxes_a_table_fills_gaps_or_disagrees_or_is_about_something_else():
    files = SITES | {"north/a.txt": RUST_ROW, "north/b.txt": "1 0.2 0.2 0.2 0.2", "classes.txt": "rust\nscab"}
    assert read(files | {"t.csv": "file,class\na.jpg,rust\nb.jpg,rust\nc.jpg,scab"}) == {
        "north/a.jpg": [RUST],
        "north/b.jpg": "north/b.txt: t.csv labels the same image differently",
        "south/c.jpg": [("scab",)],
    }
    assert read({"t.csv": "file,class\na.jpg,field\nb.jpg,lab\nc.jpg,lab"}) == {
        "north/a.jpg": [RUST],
        "north/b.jpg": [SCAB],
        "south/c.jpg": "no labels (see --unlabelled)",
    }


def test_a_stray_cell_loses_its_row_and_not_its_column():
    text = "image,rust,scab,mildew\na.jpg,1,0,0\nb.jpg,n/a,0,1\nc.jpg,0,1.0E+00,0"
    assert read(PHOTOS | {"c.jpg": ..., "t.csv": text}) == {
        "a.jpg": [("rust",)],
        "b.jpg": "t.csv, line 3: 'n/a' is neither 0 nor 1",
        "c.jpg": [("scab",)],
    }
    assert read({"t.csv": "image,label\na.jpg,rust\nb.jpg,NaN"})["b.jpg"] == "no labels (see --unlabelled)"


def test_the_user_names_the_column_where_it_is_unclear():
    text = "imagen,especie,enfermedad\na.jpg,arroz,roya\nb.jpg,avena,sarna\nc.jpg,avena,roya"
    with pytest.raises(LeafdataError, match=r"etiquetas\.csv.*--class-column"):
        read(SITES | {"etiquetas.csv": text})
    assert read({}, class_column="Enfermedad")["south/c.jpg"] == [("roya",)]
    with pytest.raises(LeafdataError, match="the class could be in species or pathogen"):
        read({"etiquetas.csv": text.replace("imagen,especie,enfermedad", "image,species,pathogen")})


def test_bare_ids_beside_names_are_the_same_labels_again():
    files = {
        "labels.csv": "Filename,Label,Species\na.jpg,0,rust\nb.jpg,1,scab",
        "train_subset0.csv": "Filename,Label\na.jpg,0",
    }
    assert read(PHOTOS | files) == {"a.jpg": [("rust",)], "b.jpg": [("scab",)]}


def test_test_photos_whose_boxes_are_withheld_are_no_backgrounds():
    head = "Image_ID,class,xmin,ymin,xmax,ymax\n"
    found = read(PHOTOS | {"Train.csv": f"{head}a.jpg,rust,40,30,60,50", "Test.csv": f"{head}b.jpg,,,,,"})
    assert found == {"a.jpg": [RUST], "b.jpg": "no labels (see --unlabelled)"}
