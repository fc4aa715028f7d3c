"""Fits `leaf_metric.txt`, the mixtures of traits that tell leaves apart. From `tests/`: `python leaf_metric.py`."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from helpers.datasets import encoded
from helpers.known_copies import share_of_pairs
from helpers.known_leaves import shots
from PIL import Image
from scipy.linalg import eigh

from leafdata.core import images
from leafdata.core.graphs import bounded_merges
from leafdata.curate.duplicates import leaf_traits, same_leaf

UNIT = 16  # two shots of one leaf differ by about this much along each of the first axes
SHRINKAGE = 0.02
SIDES = (0, 224, 416)  # 0 is the photo as published


def uploaded(path, side):
    """As another upload may have it. Fitting to those keeps a resized photo near its leaf's other shots."""
    return encoded(Image.open(path).resize((side, side)), quality=75) if side else path.read_bytes()


def described(data, sides=SIDES):
    """The shots in which a leaf is found, at each size, and their traits."""
    table = shots(data).merge(pd.DataFrame({"side": sides}), "cross")
    files = map(uploaded, table["path"], table["side"], strict=True)
    found = [leaf_traits.traits(images.load(file, leaf_traits.SIDE)) for file in files]
    return table[[each is not None for each in found]], np.array([each for each in found if each is not None])


def fitted(traits, leaves):
    """Linear discriminant analysis, with each axis weighted by the share of its variance that lies between leaves."""
    centre, spread = traits.mean(axis=0), traits.std(axis=0)
    known = pd.DataFrame((traits - centre) / spread, leaves.to_numpy())[leaves.notna().to_numpy()]
    residues = (known - known.groupby(level=0).transform("mean")).to_numpy()
    within = 2 * residues.T @ residues / (len(known) - leaves.nunique()) + SHRINKAGE * np.eye(len(centre))
    ratios, axes = eigh(2 * known.cov().to_numpy(), within)
    weighted = (axes * np.sqrt((1 - 1 / ratios).clip(0)))[:, ::-1][:, : leaf_traits.LENGTH]
    return np.vstack([centre, UNIT * weighted.T / spread])


def recall_on_unseen_classes(data):
    """The share of the pairs of one leaf that share a group, each class by a metric that was fitted without it."""
    table, traits = described(data)
    others = {name: (table["class"] != name).to_numpy() for name in table["class"].unique()}
    metrics = {name: fitted(traits[known], table["leaf"][known]) for name, known in others.items()}
    table, traits, found = table[table["side"] == 0], traits[table["side"] == 0], []
    for name, metric in metrics.items():
        own = (table["class"] == name).to_numpy()
        signatures = pd.Series([leaf_traits.projected(each, metric).hex() for each in traits])
        pairs = same_leaf.alike_leaves(signatures)[["first", "second"]].assign(
            limit=same_leaf.largest_group(len(table))
        )
        found.append(table.assign(group=bounded_merges([1] * len(table), pairs.to_numpy().tolist()))[own])
    return share_of_pairs(pd.concat(found).rename(columns={"leaf": "origin"}), "group")


if __name__ == "__main__":
    table, traits = described(Path(os.environ["LEAFDATA_TEST_DATA"]))
    origin = "Fitted by tests/leaf_metric.py to photos of PlantVillage (Hughes and Salathe, arXiv:1511.08060)."
    np.savetxt(leaf_traits.METRIC_FILE, fitted(traits, table["leaf"]), "%.4g", header=origin)
