import pandas as pd
import pytest
from helpers.datasets import field

import leafdata
from leafdata.core.dataset import BOX_COLUMNS, GROUPING_COLUMNS, IMAGE_COLUMNS, Dataset
from leafdata.workspace import view
from leafdata.workspace.matches import with_signatures
from leafdata.workspace.store import Workspace


def test_the_declared_columns_are_just_those_of_a_workspace():
    leafdata.ingest(field(photos=10))
    leafdata.augment()
    with (store := Workspace()).reading() as database:
        dataset, to_group = view.load(store, database, outlines=True), view.for_kinship(store, database, [])
        to_group = with_signatures(database, to_group)
    assert sorted(dataset.images) == sorted(IMAGE_COLUMNS)
    assert sorted(dataset.boxes) == sorted(BOX_COLUMNS)
    assert set(to_group) - set(IMAGE_COLUMNS) == set(GROUPING_COLUMNS)


@pytest.mark.parametrize(("images", "boxes"), [(["width", "plot"], ["x1"]), (["width"], ["x1", "plot"])])
def test_a_column_that_is_not_declared_is_refused(images, boxes):
    with pytest.raises(ValueError, match="plot"):
        Dataset(pd.DataFrame(columns=images), pd.DataFrame(columns=boxes), ())
