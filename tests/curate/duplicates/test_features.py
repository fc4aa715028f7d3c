import numpy as np
import pytest
from helpers.datasets import encoded, texture
from PIL import Image

from leafdata.curate.duplicates import features

pytestmark = pytest.mark.pixels


def test_a_sheared_copy_keeps_the_descriptors_of_its_keypoints():
    """Among 100,000 pictures, only descriptors this alike fall into one cell of the index."""
    close = []
    for seed in range(8):
        original = texture(seed, (320, 320))
        sheared = original.transform(original.size, Image.Transform.AFFINE, (1, 0.27, -43, 0.27, 1, -43))
        descriptors = (
            features.keypoints_of(features.sketch(encoded(each)))["descriptor"] * 1.0 for each in (original, sheared)
        )
        close.append((features.likeness(*descriptors)[0].max(axis=1) > 0.9 * 127**2).sum())
    assert np.mean(close) > 20
