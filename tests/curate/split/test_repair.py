from itertools import product

import numpy as np
import pytest

from leafdata.curate.split.repair import repaired


@pytest.mark.parametrize("seed", range(12))
def test_no_split_as_even_moves_fewer_photos(seed):
    """Against every way to place eight groups."""
    random = np.random.default_rng(seed)
    staying, shares = random.integers(0, 9, (8, 3)) * [3.0, 1, 1] + [1, 0, 0], np.full(3, 1 / 3)
    sizes, every = staying.sum(axis=1), np.array(list(product(range(3), repeat=8)))
    gaps = abs(np.stack([(every == slot) @ sizes for slot in range(3)]) - sizes.sum() / 3).max(axis=0)
    stay = staying[np.arange(8), every].sum(axis=1)
    found = repaired(sizes[:, None], shares, staying.argmax(axis=1), every[gaps.argmin()], staying)
    allowed = gaps <= gaps.min() + 0.02 * sizes.sum()
    (chosen,) = np.flatnonzero((every == found).all(axis=1))
    assert allowed[chosen]
    assert stay[chosen] == stay[allowed].max()


def test_thousands_of_groups_are_evened_out_with_few_moves():
    random = np.random.default_rng(0)
    counts = np.c_[np.ones(5000), random.poisson(1, (5000, 4))]
    before, fresh = random.choice(3, 5000, p=[0.96, 0.02, 0.02]), random.choice(3, 5000, p=[0.8, 0.1, 0.1])
    found = repaired(counts, np.array([0.8, 0.1, 0.1]), before, fresh, np.eye(3)[before])
    assert np.bincount(found) / 5000 == pytest.approx([0.8, 0.1, 0.1], abs=0.03)
    assert (found != before).sum() <= 0.15 * 5000
