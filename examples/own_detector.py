"""A detector of your own, small enough to read: it learns each class's colours, and boxes the patches that have them.

    leafdata eval -m yolov8n -m examples/own_detector.py:ColourPatches --kfold 5 --ttest

leafdata calls `train` once, and stores the object's attributes. Later it restores them and calls `predict`.
"""

import cv2
import numpy as np

LEVELS = 16


def colour_codes(picture):
    red, green, blue = np.moveaxis(picture.astype(int) * LEVELS // 256, 2, 0)
    return (red * LEVELS + green) * LEVELS + blue


class ColourPatches:
    def train(self, context):
        """`context.data` is a YOLO dataset. The last row of the counts is for what lies outside every box."""
        counts = np.ones((len(context.classes) + 1, LEVELS**3))
        for path in sorted((context.data / "train" / "images").iterdir()):
            codes = colour_codes(cv2.imread(str(path))[..., ::-1])
            owners, sides = np.full(codes.shape, len(context.classes)), np.array(codes.shape[::-1])
            for line in (context.data / "train" / "labels" / f"{path.stem}.txt").read_text().splitlines():
                kind, x, y, width, height = map(float, line.split())
                (left, top), (right, bottom) = np.add((x, y), np.outer([-0.5, 0.5], [width, height])) * sides
                owners[round(top) : round(bottom), round(left) : round(right)] = kind
            np.add.at(counts, (owners, codes), 1)
        self.chances = (counts / counts.sum(axis=0)).astype(np.float32)

        # Settings are chosen on val, by leafdata's own scorer.
        scores = {}
        for self.blur in (1, 2, 4):
            scores[self.blur] = context.score(self.predict)["map50_95"]
        self.blur = max(scores, key=scores.get)
        context.on_progress(context.settings.epochs)

    def predict(self, pictures):
        """For each RGB picture, rows of x1, y1, x2, y2 in its pixels, score and class id."""
        return [self.boxes_in(picture) for picture in pictures]

    def boxes_in(self, picture):
        codes, boxes = colour_codes(picture), []
        maps = [cv2.GaussianBlur(chances[codes], (0, 0), self.blur) for chances in self.chances]
        likeliest = np.argmax(maps, axis=0)
        for kind, chance in enumerate(maps[:-1]):
            _, _, patches, _ = cv2.connectedComponentsWithStats((likeliest == kind).astype(np.uint8))
            for x, y, width, height, _ in patches[1:]:
                boxes.append([x, y, x + width, y + height, chance[y : y + height, x : x + width].mean(), kind])
        return np.array(boxes).reshape(-1, 6)
