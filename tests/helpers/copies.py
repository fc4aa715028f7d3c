"""Copies of a photo as an augmenter makes them, with every change at once."""

import cv2
import numpy as np


def heavily_altered(pixels, random):
    """Flips, quarter turns, a crop of up to 20%, ±15° rotation and shear, ±25% exposure, blur and 5% specks."""
    pixels = np.rot90(pixels[:, :: random.choice([1, -1])], random.integers(4))
    size = np.array(pixels.shape[1::-1])
    kept = np.round(size * (1 - random.uniform(0, 0.2))).astype(int)
    left, top = random.integers(size - kept + 1)
    cropped = cv2.resize(np.ascontiguousarray(pixels[top : top + kept[1], left : left + kept[0]]), tuple(size))
    turn, across, down = np.radians(random.uniform(-15, 15, 3))
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear = np.array([[1, np.tan(across)], [np.tan(down), 1]]) @ rotation
    moved = cv2.warpAffine(cropped, np.c_[linear, size / 2 - linear @ size / 2], tuple(size))
    exposed = cv2.convertScaleAbs(moved, alpha=random.uniform(0.75, 1.25))
    soft = cv2.GaussianBlur(exposed, (0, 0), random.uniform(0.1, 2.5) * max(size.max(), 400) / 640)
    specks = random.random(soft.shape[:2])
    soft[specks < 0.05] = 255
    soft[specks < 0.025] = 0
    return soft
