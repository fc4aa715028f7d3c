"""The stated limits, well above real use. docs/inputs.md lists them."""

PIXELS_PER_IMAGE = 250_000_000
IMAGE_FILE_BYTES = 512 * 2**20
LABEL_FILE_BYTES = 16 * 2**20  # the labels of one image
DATASET_FILE_BYTES = 256 * 2**20  # the labels of many images, as in COCO
PREDICTIONS_FILE_BYTES = 2**30
BOXES_PER_IMAGE = 10_000
CLASS_IDS = 100_000
RECIPE_FILE_BYTES = 2**20
SHEET_CELLS = 20_000_000
ARCHIVE_EXPANSION = 100  # times the archive's own size


def require_few_pixels(pixels: int) -> None:
    if pixels > PIXELS_PER_IMAGE:
        raise ValueError(f"over the limit of {PIXELS_PER_IMAGE:,} pixels")
