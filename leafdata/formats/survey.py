"""Lists a source's photos and their provenance. It asks nothing of their labels, so any folder will do."""

from contextlib import suppress

import pandas as pd

from leafdata.core.errors import LeafdataError
from leafdata.formats import provenance
from leafdata.formats.annotations import Annotation
from leafdata.formats.discovery import discover, require_photos
from leafdata.formats.pairing import ImageFinder
from leafdata.formats.scan import Scan
from leafdata.formats.shelf import Shelf
from leafdata.formats.tree import SourceTree


def survey(tree: SourceTree) -> pd.DataFrame:
    scan = Scan(tree, ImageFinder(tree.files))
    require_photos(scan)
    origin, paths, label_files = provenance.Provenance(scan), scan.finder.images, {}
    if not any(map(origin.part, paths)):  # only the labels can still tell the split
        with suppress(LeafdataError), Shelf[Annotation]() as shelf:
            labels = discover(scan, shelf)
            label_files = {path: annotation.file for path in paths if (annotation := labels.of(path))}
    rows = [(path, *origin.row(path, label_files.get(path, ""))) for path in paths]
    return pd.DataFrame(rows, columns=["source_path", *provenance.ORIGIN])
