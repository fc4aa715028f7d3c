"""Datasets whose copies are known, saved under names that tell nothing."""

import hashlib

import cv2
import numpy as np
import pandas as pd

import leafdata
from helpers.copies import heavily_altered
from helpers.datasets import tables, write


def photos_in(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".jpg")


def by_name(folder, lineage):
    """Each file's bytes, with what its name tells of its origin."""
    return [(lineage(path), path.read_bytes()) for path in photos_in(folder)]


def apple(data):
    return by_name(data / "roboflow-apple", lambda path: path.name[:36])


def spots(data):
    return by_name(data / "roboflow-spots", lambda path: path.name.split("_")[0])


def plantvillage(data):
    return by_name(data / "plantvillage", lambda path: path.parent.name)


def altered(data, every=4):
    """Three altered copies of each photo, and not the original."""
    random, names = np.random.default_rng(0), ("plantvillage", "labelimg-rice", "roboflow-rice-pests")
    paths = [path for name in names for path in photos_in(data / name)[::every]]
    originals = [cv2.imread(str(path)) for path in paths]
    return [
        (number, cv2.imencode(".jpg", heavily_altered(original, random), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes())
        for number, original in enumerate(originals)
        for _ in range(3)
    ]


def deduped(files, without=()):
    """The `origin`, `photo` and `group` of each of these `(origin, bytes)`, from their pixels alone."""
    names = [f"{hashlib.sha256(str(number).encode()).hexdigest()[:12]}.jpg" for number in range(len(files))]
    leafdata.ingest(
        write("hidden", {name: data for name, (_, data) in zip(names, files, strict=True)}), unlabelled="background"
    )
    leafdata.dedupe(without=["burst", *without])
    origins = pd.DataFrame({"origin": [origin for origin, _ in files]}, names)
    return origins.join(tables()[0].set_index("source_path")[["photo", "group", "excluded"]])


def share_of_pairs(found, kind):
    """Of the pairs with one origin, those that have one `photo`, or one `group`."""
    together, known = (found.groupby(keys).size() for keys in (["origin", kind], "origin"))
    return (together * (together - 1)).sum() / (known * (known - 1)).sum()
