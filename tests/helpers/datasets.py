"""Makes the files that tests ingest, and reads back what the workspace holds."""

import hashlib
import io
import json
import tempfile
import uuid
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageFilter
from typer.testing import CliRunner

import leafdata
from leafdata.cli.main import app

SIZE = (100, 80)


def texture(seed, size=SIZE):
    """A picture unlike that of any other seed, with detail at several scales."""
    random = np.random.default_rng(zlib.crc32(str(seed).encode()))
    layers = [Image.fromarray(random.integers(0, 256, (cells, cells, 3), np.uint8)) for cells in (5, 14, 30)]
    mean = np.mean([np.asarray(layer.resize(size, Image.Resampling.BICUBIC)) for layer in layers], axis=0)
    return Image.fromarray(((mean - 128) * 1.8 + 128).clip(0, 255).astype(np.uint8))


def encoded(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def jpeg(seed, size=SIZE):
    return encoded(texture(seed, size))


def with_exif(data, text):
    """The same JPEG with another description and a place, as a photo manager would save it."""
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = text
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (48.0, 51.0, 24.0)
    block = exif.tobytes()
    if data[2:4] == b"\xff\xe1":
        data = data[:2] + data[4 + int.from_bytes(data[4:6]) :]
    return data[:2] + b"\xff\xe1" + (len(block) + 2).to_bytes(2) + block + data[2:]


def blurred(seed):
    return encoded(texture(seed).filter(ImageFilter.GaussianBlur(6)))


def write(root, files):
    """Write `{path: content}`. Content is text, bytes, JSON data, or `...` for a photo of its own."""
    root = Path(root)
    for name, content in files.items():
        content = jpeg((root / name).as_posix()) if content is ... else content
        content = json.dumps(content) if isinstance(content, dict | list) else content
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def zipped(folder, target, prefix=""):
    with zipfile.ZipFile(target, "w") as archive:
        for path in Path(folder).rglob("*"):
            archive.write(path, prefix + path.relative_to(folder).as_posix())
    return Path(target)


def voc(*boxes, size=SIZE, head=""):
    """Each box is `(name, x1, y1, x2, y2)`, and then any further XML."""
    objects = "".join(
        f"<object><name>{name}</name>{''.join(more)}<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax>"
        f"<ymax>{y2}</ymax></bndbox></object>\n"
        for name, x1, y1, x2, y2, *more in boxes
    )
    return f"<annotation>{head}<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>"


def labelled(root, photos):
    """A LabelImg folder from `{name: [class, ...]}`, or `{name: (bytes, [class, ...])}`."""
    files = {}
    for name, entry in photos.items():
        data, classes = entry if isinstance(entry, tuple) else (..., entry)
        boxes = [(label, 10 + 2 * index, 10, 40 + 2 * index, 40) for index, label in enumerate(classes)]
        files |= {f"{name}.jpg": data, f"{name}.xml": voc(*boxes, size=(0, 0))}
    return write(root, files)


def field(root="field", photos=40, classes=("rust", "scab")):
    return labelled(root, {f"IMG_{1000 + n}": [classes[n % len(classes)]] * (1 + n % 3) for n in range(photos)})


def plantvillage_name(seed, tail):
    return f"{uuid.uuid5(uuid.NAMESPACE_OID, str(seed))}___{tail}"


def leaf_photo(seed, box=(20, 10, 80, 70)):
    """A green block on a grey backdrop."""
    picture = Image.new("RGB", SIZE, (150, 145, 155))
    patch = np.asarray(texture(seed, (box[2] - box[0], box[3] - box[1]))) // 4 + np.array([20, 100, 10], np.uint8)
    picture.paste(Image.fromarray(patch), box[:2])
    return encoded(picture, quality=95)


def tables(workspace=None):
    """`images.csv` and `boxes.csv`, with an empty cell as empty text."""
    with tempfile.TemporaryDirectory() as folder:
        leafdata.export(folder, "csv", workspace=workspace)
        read = {"keep_default_na": False, "dtype": dict.fromkeys(["fold", "class", "plot", "day"], str)}
        return pd.read_csv(f"{folder}/images.csv", **read), pd.read_csv(f"{folder}/boxes.csv", **read)


def by_path(column, workspace=None):
    images, _ = tables(workspace)
    return images[images["parent"] == ""].set_index("source_path")[column].to_dict()


def boxes_by_path(workspace=None):
    """`{path: [(class, x1, y1, x2, y2), ...]}` for every ingested image."""
    images, boxes = tables(workspace)
    rounded = boxes.round(3).set_index("image_id")[["class", "x1", "y1", "x2", "y2"]]
    return {
        image.source_path: list(rounded[rounded.index == image.id].itertuples(index=False, name=None))
        for image in images[images["parent"] == ""].itertuples()
    }


def ingested(files, **options):
    """Write a source, ingest it, and return its boxes."""
    leafdata.ingest(write("source", files), **options)
    return boxes_by_path()


def account(source):
    """`{(outcome, reason): {kind: number}}`, without the zeros."""
    counts = source.account.set_index(["outcome", "reason"])
    return {key: row[row > 0].to_dict() for key, row in counts.iterrows()}


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])
