"""Labels and photos that the tests of several formats share."""

import numpy as np
from PIL import Image, ImageOps

from helpers.datasets import SIZE, encoded, write
from leafdata.formats.read import ledger
from leafdata.formats.read.dataset import ReadOptions, read_source

RUST, SCAB = ("rust", 40, 30, 60, 50), ("scab", 10, 8, 30, 24)
RUST_ROW, SCAB_ROW = "0 0.5 0.5 0.2 0.25", "1 0.2 0.2 0.2 0.2"
HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"


def createml(name, label, x, y, width, height):
    coordinates = {"x": x, "y": y, "width": width, "height": height}
    return [{"image": name, "annotations": [{"label": label, "coordinates": coordinates}]}]


def turned_photo(orientation, kind="JPEG"):
    """A white patch at (10, 8, 30, 24) of the stored pixels, and where Pillow finds it once they are upright."""
    picture = Image.new("RGB", (100, 80))
    picture.paste("white", (10, 8, 30, 24))
    picture.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(picture)
    return encoded(picture, kind, exif=picture.getexif().tobytes()), upright.size, ("scab", *upright.getbbox())


def read(files, **options):
    """Write a source and read it, with no workspace. A photo that is set aside gives its fault, not boxes."""
    with read_source(write("source", files), ReadOptions(**options), lambda *_: None) as tables:
        found = {
            path: sorted((label,) if derived else (label, *np.round(box, 1).tolist()) for label, *box, derived in rows)
            for path in tables.photos["source_path"]
            for rows in [[shape[:6] for shape in tables.shapes.get(path)]]
        }
        return found | {row.path: row.detail or row.reason for row in ledger.set_aside(tables.ledger).itertuples()}


def shapes_of(files, **options):
    """Of `a.jpg`: the difficult and crowd flags and the outline of each."""
    with read_source(write("source", files), ReadOptions(**options), lambda *_: None) as tables:
        return [shape[6:] for shape in tables.shapes.get("a.jpg")]


def coco(boxes_of, names=("rust", "scab"), **more):
    """From `{file: [(class, x1, y1, x2, y2), ...]}`. `more` goes into each annotation."""
    entries = [(number, box) for number, boxes in enumerate(boxes_of.values(), 1) for box in boxes]
    return {
        "images": [{"id": n, "file_name": name, "width": 100, "height": 80} for n, name in enumerate(boxes_of, 1)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
        "annotations": [
            {"id": n, "image_id": image, "category_id": names.index(name) + 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            | more
            for n, (image, (name, x1, y1, x2, y2)) in enumerate(entries, 1)
        ],
    }


def labelme(*shapes, **more):
    """Each shape is `(class, kind, points)`, and then any further keys."""
    entries = [
        {"label": name, "shape_type": kind, "points": points, "group_id": None, **dict(*rest)}
        for name, kind, points, *rest in shapes
    ]
    return {"flags": {}, "shapes": entries, "imagePath": "..\\a.jpg", "imageWidth": 100, "imageHeight": 80} | more


def cvat(shapes, name="a.jpg", more=""):
    image = f'<image id="0" name="{name}" width="100" height="80" {more}>{shapes}</image>'
    return f"<annotations><version>1.1</version><meta/>{image}</annotations>"


def label_studio(*values, image="/data/upload/3/0a1b2c3d-a.jpg", key="annotations", **more):
    results = [
        {"id": value.get("id", f"r{n}"), "original_width": 100, "original_height": 80, "value": value} | more
        for n, value in enumerate(values)
    ]
    return {"id": 1, "data": {"image": image}, "annotations": []} | {key: [{"result": results}]}


def via(*regions, name="a.jpg"):
    """Each region is its shape and its attributes."""
    entries = [{"shape_attributes": shape, "region_attributes": said} for shape, said in regions]
    return {f"{name}123": {"filename": name, "size": 123, "regions": entries, "file_attributes": {}}}


def mask(*patches, mode="L", backdrop=0, kind="PNG", palette=None, size=SIZE):
    """Each patch is `(value, x1, y1, x2, y2)`."""
    picture = Image.new(mode, size, backdrop)
    for value, *box in patches:
        picture.paste(value, box)
    if palette:
        picture.putpalette(palette)
    return encoded(picture, kind)
