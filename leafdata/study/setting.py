"""What a report takes from the workspace and the user, beside the stored study."""

from typing import Literal

import pandas as pd
from pydantic import BaseModel

from leafdata.study.record import Study


class Setting(BaseModel):
    """A bundle stores it, so that the same report comes out anywhere.

    Attributes:
        groups: Today's group of each content hash.
        metadata: For each column that scores are sliced by, the value of each image id.
        licences: What each source says of its own.
    """

    groups: dict[str, str] = {}
    metadata: dict[str, dict[str, str]] = {}
    licences: dict[str, str] = {}
    protocol: Literal["coco", "ultralytics"] = "coco"

    @property
    def group_of_hash(self) -> pd.Series[str]:
        return pd.Series(self.groups, dtype="str")

    def groups_of(self, study: Study) -> pd.Series[str]:
        """By image id. A photo that has left the workspace keeps the group that it had."""
        images = study.dataset.images
        return images["sha256"].map(self.group_of_hash).fillna(images.get("group", images["sha256"]))

    def facts(self, images: pd.DataFrame) -> pd.DataFrame:
        """The columns to slice these images by."""
        table = pd.DataFrame(self.metadata, images.index, dtype="str")
        return table.assign(source=images["source"]) if images["source"].nunique() > 1 else table
