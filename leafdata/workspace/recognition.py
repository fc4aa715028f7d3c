"""Knows a source and its photos again by what they show, wherever they now lie and whatever their tags now say."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from leafdata.core import images
from leafdata.core.parallel import in_threads
from leafdata.core.progress import Progress
from leafdata.formats.read.dataset import ReadOptions, pixel_digests
from leafdata.formats.source.files import open_source
from leafdata.formats.source.mask_pictures import photos_and_masks
from leafdata.workspace.database import Database
from leafdata.workspace.store import Workspace

_SAMPLE = 32
# The least shares of a source's photos that a folder must hold to be that source: if it has gone from where it was, and
# if it is still there. And the least share of the folder that they must be.
_IF_GONE, _IF_STILL_THERE, _OF_THE_FOLDER = 0.5, 0.8, 0.25


@dataclass(frozen=True)
class Known:
    """A source of the workspace. With `is_copy`, it is also still at its `path`, and this is elsewhere."""

    name: str
    path: Path
    options: ReadOptions
    is_copy: bool = False


def stored_images(store: Workspace, database: Database, progress: Progress) -> pd.DataFrame:
    """The table of images with `pixels`, which is worked out now for any that format 1 stored."""

    def digest(path: str) -> str:
        try:
            data = Path(path).read_bytes()
            return images.pixel_digest(data, images.inspect(data))
        except OSError, images.UnreadableImageError:
            return Path(path).stem

    table, known = database.read("images"), database.read("pixels").set_index("sha256")["digest"]
    lacking = table[~table["sha256"].isin(known.index)].drop_duplicates("sha256")
    paths = store.image_paths(lacking["sha256"] + lacking["suffix"]).tolist()
    found = pd.Series(list(in_threads(digest, paths, "Reading the stored photos", progress)), lacking["sha256"], "str")
    database.write_rows("pixels", ["sha256", "digest"], found.items())
    return table.assign(pixels=table["sha256"].map(pd.concat([known, found])))


def find_source(
    database: Database, stored: pd.DataFrame, path: Path, taken: Collection[str], progress: Progress
) -> Known | None:
    """The source whose photos this folder or zip holds, or else the one that was last read from here.

    `stored` is as `stored_images` gives it. The sources that are `taken` have been found elsewhere already.
    """
    sources = {
        name: Known(name, Path(place), ReadOptions.model_validate_json(options))
        for name, place, options in database.read("sources")[["name", "path", "options"]].to_numpy()
    }
    here = next((each for each in sources.values() if each.path == path.resolve()), None)
    present = stored[(stored["problem"] == "") & ~stored["source"].isin(taken)]
    is_own = present["source"] == (here.name if here else None)
    if is_own.all():
        return here
    with open_source(path, "latin-1") as tree:
        photos = photos_and_masks(tree)[0]
        sampled = present["pixels"].isin(pixel_digests(tree, photos[:: len(photos) // _SAMPLE + 1]))
        if not sampled.any() or sampled[is_own].any():
            return here
        digests = pixel_digests(tree, photos, progress)
    held = present["pixels"].isin(digests).groupby(present["source"]).agg(["mean", "sum"])
    held = held[(held["mean"] > _IF_GONE) & (held["sum"] >= _OF_THE_FOLDER * len(digests))]
    found = [sources[name] for name in held.sort_values(["sum", "mean"], ascending=False).index]
    if (
        len(gone := [each for each in found if not each.path.exists()]) == 1
        and held["sum"].max() == held["sum"][gone[0].name]
    ):
        return gone[0]
    copied = (each for each in found if _is_copy(present[present["source"] == each.name], digests))
    return next((Known(each.name, each.path, each.options, each.path.exists()) for each in copied), here)


def _is_copy(own: pd.DataFrame, digests: pd.Series[str]) -> bool:
    """Whether nearly all are there, and little else, under the same paths but for a folder more or less on top."""
    paths_of = digests.index.to_series().groupby(digests).agg(list)
    kept = sum(
        any(f"/{path}".endswith(f"/{other}") or other.endswith(f"/{path}") for other in paths_of.get(pixels, ()))
        for path, pixels in own[["source_path", "pixels"]].to_numpy()
    )
    return kept >= _IF_STILL_THERE * len(own) and kept > _IF_GONE * len(digests)


def has_its_labels(own: pd.DataFrame, photos: pd.DataFrame) -> bool:
    """Whether most of a source's stored images are labelled as these `photos` are. If not, another labelled these."""
    return bool((own["pixels"] + own["labels_hash"]).isin(photos["pixels"] + photos["labels_hash"]).mean() >= 0.5)


def as_stored(own: pd.DataFrame, photos: pd.DataFrame) -> pd.DataFrame:
    """A photo that differs from one of its source's stored images only in its tags is given that one's file.

    Splits, variants and jobs all go by that file's hash, and so they all stay.
    """
    photos, file = photos.copy(), ["sha256", "suffix", "plain"]
    for keys in (["source_path", "pixels"], ["pixels"]):
        earlier = photos[keys].merge(own.drop_duplicates(keys), "left", keys).set_axis(photos.index)
        edited = earlier["sha256"].notna() & ~photos["sha256"].isin(own["sha256"])
        photos.loc[edited, file] = earlier.loc[edited, file].astype(photos.dtypes[file])
    return photos
