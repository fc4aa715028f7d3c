"""Labels and photos that the tests of several formats share."""

from PIL import Image, ImageOps

from helpers.datasets import encoded

RUST, SCAB = ("rust", 40, 30, 60, 50), ("scab", 10, 8, 30, 24)
RUST_ROW, SCAB_ROW = "0 0.5 0.5 0.2 0.25", "1 0.2 0.2 0.2 0.2"
HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"


def createml(name, label, x, y, width, height):
    coordinates = {"x": x, "y": y, "width": width, "height": height}
    return [{"image": name, "annotations": [{"label": label, "coordinates": coordinates}]}]


def turned_photo(orientation, kind="JPEG"):
    """A white patch at (10, 8, 30, 24) of the stored pixels, and where Pillow finds it once they are upright."""
    picture = Image.new("RGB", (100, 80))
    picture.paste("white", (10, 8, 30, 24))
    picture.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(picture)
    return encoded(picture, kind, exif=picture.getexif().tobytes()), upright.size, ("scab", *upright.getbbox())
