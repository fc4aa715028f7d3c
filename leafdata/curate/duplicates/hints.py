"""What names, capture times and the user's columns tell of kinship. Images with one key are one group."""

from collections.abc import Iterator

import pandas as pd

_MOST_VERSIONS = 50  # a stem that more files share is a label, such as `leaf_1`, and not one photo's name
_SHORT_RUN = 20
_BURST_GAP = pd.Timedelta(seconds=3)


def longest_run(photos: int) -> int:
    """The most photos that a run of shots may join: about a tenth of all. It doubles, so blocks only ever merge."""
    return int(_SHORT_RUN * 2 ** (max(1, photos // 125).bit_length() - 1))


def lineage(images: pd.DataFrame) -> pd.Series[str]:
    """A name that the versions of one photo share, or nothing."""
    by_stem = images["source"] + "/" + images["stem"]
    stems = images["rewritten"].groupby(by_stem)
    trusted = stems.transform("any") & (stems.transform("size") <= _MOST_VERSIONS)
    return images["uuid"].where(images["uuid"] != "", by_stem.where(trusted, ""))


def lineage_by_hash(images: pd.DataFrame) -> pd.Series[str]:
    """In order of hash."""
    names = lineage(images).sort_values(ascending=False)
    return names.groupby(images["sha256"]).first()


def keys(images: pd.DataFrame, photos: int) -> Iterator[tuple[str, pd.Series[str]]]:
    """For each rule, the key of each image that has one."""
    names = lineage(images)
    yield "uuid", names[images["uuid"] != ""]
    yield "name", names[(images["uuid"] == "") & (names != "")]
    yield "leaf", (images["source"] + "/" + images["leaf"])[images["leaf"] != ""]
    frames = images[images["video"] != ""]
    yield "video", _in_blocks(frames["source"] + "/" + frames["video"], frames["frame"], longest_run(photos))
    yield "burst", _bursts(images)
    yield "column", images.loc[images["column"] != "", "column"]


def _bursts(images: pd.DataFrame) -> pd.Series[str]:
    times = pd.to_datetime(images["taken_at"], format="%Y-%m-%dT%H:%M:%S", errors="coerce")
    shots = images[["source"]].assign(time=times).dropna().sort_values(["source", "time"], kind="stable")
    starts = ~(shots.groupby("source")["time"].diff() <= _BURST_GAP)
    # Files that share a second are told apart too, as a camera with no clock gives them all one.
    return _in_blocks(starts.cumsum().astype("str"), pd.Series(range(len(shots)), shots.index), _SHORT_RUN)


def _in_blocks(runs: pd.Series[str], order: pd.Series[int], length: int) -> pd.Series[str]:
    block = (order.groupby(runs).rank(method="dense").astype(int) - 1) // length
    return runs + " #" + block.astype("str")
