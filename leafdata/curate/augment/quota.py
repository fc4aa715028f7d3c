"""How many variants each photo of a training set gets. Nothing but that set's own labels decides."""

import math

import numpy as np
import pandas as pd

from leafdata.core.dataset import Dataset
from leafdata.core.recipe import Augmentation

_MOST_FOR_THE_RARE = 4  # times the mean


def allotment(photos: Dataset, settings: Augmentation) -> pd.Series[int]:
    """For each photo, the number of variants that gives the whole set exactly its growth."""
    most = math.ceil(settings.copies * (_MOST_FOR_THE_RARE if settings.balance else 1))
    ids = photos.images.index
    offers = pd.DataFrame({"parent": ids.repeat(most), "number": np.tile(np.arange(1, most + 1), len(ids))})
    return _best(offers, photos, settings)["parent"].value_counts().reindex(ids, fill_value=0)


def with_chosen_variants(train: Dataset, settings: Augmentation) -> Dataset:
    """A training set without the variants that it does not need."""
    is_variant = train.images["parent"] != ""
    photos = train.where(~is_variant & (train.images["excluded"] == ""))
    offers = train.images.loc[train.images["parent"].isin(photos.images.index), ["parent", "number"]]
    return train.where(~is_variant | train.images.index.isin(_best(offers, photos, settings).index))


def _best(offers: pd.DataFrame, photos: Dataset, settings: Augmentation) -> pd.DataFrame:
    """Photos take turns in an order that their hashes draw. To balance, the class that has least goes next."""
    hashes = photos.images["sha256"]
    lot = pd.Series([int(each[:12], 16) / 16**12 for each in hashes.tolist()], hashes.index, float)
    turn = offers["number"] + offers["parent"].map(lot)
    if settings.balance:
        turn *= offers["parent"].map(_photos_of_rarest_class(photos))
    return offers.iloc[np.argsort(turn.to_numpy(float), kind="stable")[: round(settings.copies * len(hashes))]]


def _photos_of_rarest_class(photos: Dataset) -> pd.Series[int]:
    pairs = photos.boxes[["image_id", "class"]].drop_duplicates()
    sizes = pairs.groupby("class")["image_id"].transform("size")
    return sizes.groupby(pairs["image_id"]).min().reindex(photos.images.index, fill_value=max(sizes, default=1))
