"""Reads a leaf's or a shot's number from a PlantVillage name. It means the same in every upload of that dataset."""

import pandas as pd

# A leaf is shot about four times running, and nothing tells where the next begins. So the numbers are cut into blocks.
_BLOCK = 20
_CROPS = r"(apple|blueberry|cherry|corn|grape|orange|peach|pepper|potato|raspberry|soybean|squash|strawberry|tomato)"
_TAIL = r"^(?:.*[0-9a-f]{12}_{2,3})?(.*)$"
_LEAF_NUMBER = r"^(?P<series>.*leaf)[ _-]*(?P<number>[0-9]{1,9})"
_SHOT_NUMBER = r"^(?P<series>.*?)[ _-]*(?P<number>[0-9]{1,9})(?:\.[0-9]+)?[^0-9]*$"


def numbered_shots(images: pd.DataFrame) -> pd.DataFrame:
    """For each image with such a name, the `key` of its leaf or block, and for a block its `series` and `number`."""
    named = images["uuid"] != ""
    tails = images.loc[images.index if named.any() else [], "stem"].str.extract(_TAIL, expand=False)
    leaves = tails.str.extract(_LEAF_NUMBER).dropna().assign(is_leaf=True)
    shots = tails.drop(index=leaves.index).str.extract(_SHOT_NUMBER).dropna().assign(is_leaf=False)
    found = pd.concat([leaves, shots]).astype({"number": int})
    series = found["series"].str.replace(r"[\W_]+", "", regex=True)
    # Some uploads have dropped the UUID, and are known by a series that another has.
    series = series[named[series.index] | series.isin(set(series[named[series.index]]) - {""})]
    found = found.loc[series.index]
    block = found["number"].where(found["is_leaf"], found["number"] // _BLOCK)
    crop = _crops(images.loc[found.index], series)
    key = crop + " " + series + " " + block.astype("str")
    table = pd.DataFrame(
        {"key": key, "series": (crop + " " + series).mask(found["is_leaf"]), "number": found["number"]}
    )
    # The dataset's own map of leaves knows better, but not of photos that came without it.
    unmapped: pd.Series[bool] = key.isin(key[images.loc[found.index, "leaf"] == ""])
    return table[unmapped]


def _crops(images: pd.DataFrame, series: pd.Series[str]) -> pd.Series[str]:
    """Crops share a photographer's numbers. They are told apart where the folders of the whole series name them."""
    folders = images["source_path"].str.lower().str.replace(r"[^/]*$", "", regex=True)
    crop = folders.str.extract(f".*{_CROPS}", expand=False)
    return crop.where(crop.notna().groupby(series).transform("all"), "").astype("str")
