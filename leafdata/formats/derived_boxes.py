"""`derived-boxes.txt`: the pictures of an export whose boxes nobody drew, since no standard format can say so."""

from collections.abc import Mapping
from pathlib import Path

from leafdata.core.dataset import Dataset
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.paths import stem_of
from leafdata.formats.write_images import picture_stems

_NAME = "derived-boxes.txt"


def write(parts: Mapping[str, Dataset], out: Path) -> None:
    for part, dataset in parts.items():
        stems = [
            stem for stem, derived in zip(picture_stems(dataset), dataset.images["derived"], strict=True) if derived
        ]
        if stems:
            (out / part / _NAME).write_bytes("".join(f"{stem}\n" for stem in stems).encode())


def read(source: SourceContext) -> set[str]:
    """The paths of the images that such lists name."""
    listed = set()
    for path in source.files(".txt"):
        if f"/{path}".endswith(f"/{_NAME}"):
            source.consulted.add(path)
            stems = {stem_of(f"{line}.") for line in source.tree.vital_text(path).splitlines()}
            below = (image for image in source.finder.images if image.startswith(path.removesuffix(_NAME)))
            listed |= {image for image in below if stem_of(image) in stems}
    return listed
