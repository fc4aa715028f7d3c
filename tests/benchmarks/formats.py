"""`ingest` of one set of photos and boxes in each format, beside FiftyOne's import of that format, or else of COCO."""

import json
import os
import shutil
from functools import partial

import numpy as np
from helpers.datasets import voc, write
from helpers.labels import label_studio, labelme, mask, via

from benchmarks import sources
from benchmarks.timing import api, best_of, cli, mongodb, peer, print_row
from leafdata.core.files import new_folder

NAMES = ["blight", "mildew", "rust", "scab", "spot"]
SIDE = 640
SIZED = {"width": SIDE, "height": SIDE}


def _coco(boxes_of):
    entries = [(number, box) for number, boxes in enumerate(boxes_of.values()) for box in boxes]
    annotations = [
        {"id": n, "image_id": image, "category_id": NAMES.index(name), "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for n, (image, (name, x1, y1, x2, y2)) in enumerate(entries)
    ]
    images = [{"id": number, "file_name": f"{stem}.jpg", **SIZED} for number, stem in enumerate(boxes_of)]
    categories = [{"id": number, "name": name} for number, name in enumerate(NAMES)]
    return {"labels.json": json.dumps({"images": images, "categories": categories, "annotations": annotations})}


def _cvat(boxes_of):
    box = '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>\n'.format
    images = "".join(
        f'<image id="{n}" name="{stem}.jpg" width="{SIDE}" height="{SIDE}">'
        f"{''.join(box(*each) for each in boxes)}</image>"
        for n, (stem, boxes) in enumerate(boxes_of.items())
    )
    return {"labels.xml": f"<annotations><version>1.1</version>{images}</annotations>"}


def _voc(boxes_of):
    return {
        f"labels/{stem}.xml": voc(*boxes, size=(SIDE, SIDE), head=f"<filename>{stem}.jpg</filename>")
        for stem, boxes in boxes_of.items()
    }


def _labelme(boxes_of):
    def document(stem, boxes):
        shapes = [(name, "rectangle", [box[:2], box[2:]]) for name, *box in boxes]
        return json.dumps(labelme(*shapes, imagePath=f"{stem}.jpg", imageWidth=SIDE, imageHeight=SIDE), indent=2)

    return {f"data/{stem}.json": document(stem, boxes) for stem, boxes in boxes_of.items()}


def _label_studio(boxes_of):
    def region(name, x1, y1, x2, y2):
        percent = np.array([x1, y1, x2 - x1, y2 - y1]) / SIDE * 100
        return dict(zip(("x", "y", "width", "height"), percent.tolist(), strict=True), rectanglelabels=[name])

    size = {"original_width": SIDE, "original_height": SIDE}
    tasks = [
        label_studio(*(region(*box) for box in boxes), image=f"/data/upload/1/0a1b2c3d-{stem}.jpg", **size)
        for stem, boxes in boxes_of.items()
    ]
    return {"labels.json": json.dumps(tasks)}


def _via(boxes_of):
    def region(name, x1, y1, x2, y2):
        return {"name": "rect", "x": x1, "y": y1, "width": x2 - x1, "height": y2 - y1}, {"class": name}

    files = (via(*(region(*box) for box in boxes), name=f"{stem}.jpg") for stem, boxes in boxes_of.items())
    return {"labels.json": json.dumps({key: entry for file in files for key, entry in file.items()})}


def _table(boxes_of):
    rows = (
        f'{stem},"{[x1, y1, x2 - x1, y2 - y1]}",{name}\n'
        for stem in boxes_of
        for name, x1, y1, x2, y2 in boxes_of[stem]
    )
    return {"labels.csv": "image_id,bbox,label\n" + "".join(rows)}


def _masks(boxes_of):
    return {"classes.txt": "\n".join(NAMES)} | {
        f"labels/{stem}.png": mask(*((NAMES.index(name) + 1, *box) for name, *box in boxes), size=(SIDE, SIDE))
        for stem, boxes in boxes_of.items()
    }


# With FiftyOne's name for it, if it has one.
WRITERS = {
    "COCO": (_coco, "COCODetectionDataset"),
    "Pascal VOC": (_voc, "VOCDetectionDataset"),
    "CVAT": (_cvat, "CVATImageDataset"),
    "masks": (_masks, "ImageSegmentationDirectory"),
    "LabelMe": (_labelme, None),
    "Label Studio": (_label_studio, None),
    "VIA": (_via, None),
    "table": (_table, None),
}


def in_format(name, photos):
    if not (root := sources.KEPT_IN / f"{name}-{photos}").exists():
        yolo, boxes_of = sources.web_photos(photos) / "train", {}
        with new_folder(root) as folder:
            shutil.copytree(yolo / "images", folder / "data", copy_function=os.link)
            for path in sorted((yolo / "labels").iterdir()):
                rows = np.loadtxt(path, ndmin=2)
                corners = np.c_[rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2].clip(0, 1) * SIDE
                boxes_of[path.stem] = [
                    (NAMES[int(row[0])], *box) for row, box in zip(rows, corners.astype(int).tolist(), strict=True)
                ]
            write(folder, WRITERS[name][0](boxes_of))
    return root


def formats(photos=7000):
    with mongodb() as address:
        os.environ["FIFTYONE_DATABASE_URI"] = address
        theirs = {}
        for name, (_, kind) in WRITERS.items():
            source = in_format(name, photos)
            theirs[name] = best_of(2, partial(peer, "fiftyone_import", source, kind)) if kind else theirs["COCO"]
            ways = partial(cli, "ingest", source), partial(api, f"leafdata.ingest({str(source)!r})")
            print_row(
                "ingest", f"{photos:,} as {name}", *(best_of(2, way) for way in ways), "FiftyOne import", theirs[name]
            )
