"""Keeps the matches between the stored pictures up to date, searching only for those that are new."""

from functools import partial

import pandas as pd

from leafdata.core.cache import DiskCache
from leafdata.core.dataset import rows
from leafdata.core.progress import Progress
from leafdata.curate.duplicates.hints import lineage_by_hash
from leafdata.workspace import view
from leafdata.workspace.database import Database
from leafdata.workspace.image_cache import cache_file, small_file
from leafdata.workspace.store import Workspace

_METHOD = 4  # raise it when the search finds kin that it missed before


def forget_outdated_search(database: Database) -> bool:
    """Drop what an earlier method found, so that all is searched again, and say whether there was any."""
    step = database.step("search")
    if outdated := len(database.read("searched")) > 0 and (step is None or step.settings["method"] < _METHOD):
        for table in ("searched", "matches"):
            database.delete(table)
        database.record_step("dedupe", view.dedupe_settings(database), "")
    return outdated


def sketch_cache(store: Workspace) -> DiskCache:
    return DiskCache(cache_file(store.cache, f"sketches-{_METHOD}.sqlite"))


def current_matches(store: Workspace, database: Database, images: pd.DataFrame, progress: Progress) -> pd.DataFrame:
    files = images.drop_duplicates("sha256")[["sha256", "path", "width", "height"]]
    hashes, stored = set(files["sha256"]), database.read("matches")
    whole = stored["first"].isin(hashes) & stored["second"].isin(hashes)
    # Two pictures may have been joined only through one that is gone.
    searched = set(database.read("searched")["sha256"]) - {*stored.loc[~whole, "first"], *stored.loc[~whole, "second"]}
    matches = stored[whole]
    if searched == hashes and whole.all():
        return matches
    if not searched:
        database.record_step("search", {"method": _METHOD}, "")
    signatures = database.read("searched").set_index("sha256")["signature"].to_dict()
    if new := hashes - searched:
        from leafdata.curate.duplicates.features import signature_of, sketch
        from leafdata.curate.duplicates.search import search

        with sketch_cache(store) as sketches:
            by_hash = {file["sha256"]: file for file in rows(files)}
            sketches.fill(by_hash, partial(small_file, store.cache), sketch, "Sketching", progress)
            matches = search(sketches, lineage_by_hash(images), new, matches, progress).drop_duplicates(
                ["first", "second"]
            )
            signatures |= {name: signature_of(sketches[name]) for name in new}
    done = files[["sha256"]].assign(signature=files["sha256"].map(signatures))
    for table, content in (("matches", matches), ("searched", done)):
        database.delete(table)
        database.write(table, content)
    return matches


def with_signatures(database: Database, images: pd.DataFrame) -> pd.DataFrame:
    """The images must have been searched."""
    return images.join(database.read("searched").set_index("sha256"), on="sha256")
