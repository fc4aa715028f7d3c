"""A dataset as two tables and no pictures."""

from pathlib import Path

from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.core.files import write_csv

IMAGE_COLUMNS = [
    "id", "source", "source_path", "width", "height", "photo", "group", "part", "fold", "scored", "parent", "excluded",
]  # fmt: skip
BOX_COLUMNS = ["image_id", "class", *CORNERS, "derived"]


def write(dataset: Dataset, out: Path) -> None:
    write_csv(out / "images.csv", dataset.images.reset_index(names="id")[IMAGE_COLUMNS])
    write_csv(out / "boxes.csv", dataset.boxes[BOX_COLUMNS])
