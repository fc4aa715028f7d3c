"""Opens each JSON file of a source once, and hands it to the format that it is in."""

import json
import re
from collections.abc import Iterator

from leafdata.core import limits
from leafdata.core.errors import LeafdataError
from leafdata.formats import coco, createml
from leafdata.formats.annotations import Annotation
from leafdata.formats.scan import Scan, attached
from leafdata.formats.tree import UnreadableFileError

_NAMED_LIKE_LABELS = re.compile(r"(annot|coco|instances|label|train|val|test)[^/]*$", re.IGNORECASE)


def read(scan: Scan) -> Iterator[Annotation]:
    for path in scan.files(".json"):
        try:
            document = json.loads(scan.tree.text(path, limits.DATASET_FILE_BYTES), object_hook=coco.compacted)
            if coco.recognises(document):
                yield from coco.read(scan, path, document)
            elif createml.recognises(document):
                yield from createml.read(scan, path, document)
        except (UnreadableFileError, ValueError, RecursionError) as error:
            yield from _unreadable(scan, path, str(error))
        except (KeyError, TypeError, AttributeError) as error:
            yield from _unreadable(scan, path, f"an entry is incomplete or of the wrong kind ({error})")


def _unreadable(scan: Scan, path: str, cause: str) -> Iterator[Annotation]:
    if images := scan.finder.for_label_file(path):
        yield from attached(Annotation(None, path, "CreateML", faults=[f"{path}: {cause}"]), images)
    elif _NAMED_LIKE_LABELS.search(path):
        raise LeafdataError(f"{scan.tree.root / path} cannot be read: {cause}.")
