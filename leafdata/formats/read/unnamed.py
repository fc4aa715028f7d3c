"""Finds a class for shapes whose file gives none, as with black and white masks and tables of one kind of object."""

import posixpath

from leafdata.core.classes import class_key
from leafdata.core.errors import LeafdataError
from leafdata.core.words import listed
from leafdata.formats.class_folders import class_of
from leafdata.formats.read.labels import Labels
from leafdata.formats.source.class_lists import is_backdrop
from leafdata.formats.source.context import SourceContext


def name_shapes(source: SourceContext, labels: Labels) -> None:
    if not labels.unnamed:
        return
    first = next(file for files in labels.unnamed.values() for file in files.values())
    listing = source.class_lists.nearest(posixpath.dirname(first), any_kind=True)
    known = {class_key(name): name for name in listing.names.values() if not is_backdrop(name) and "=" not in name}
    sole = next(iter(known.values())) if len(known) == 1 else ""
    # A name such as `north` may be a site's. It is a class if the same photos are labelled under another name too.
    hints_are_classes = any(
        len(files.keys() - {""}) > 1
        or any(shape.label for each in labels.all_of(image) if not each.whole_photo for shape in each.shapes)
        for image, files in labels.unnamed.items()
    )
    is_a_hint = any(class_key(hint) in known for files in labels.unnamed.values() for hint in files)
    for image, files in labels.unnamed.items():
        of_photo = {shape.label for each in labels.all_of(image) if each.whole_photo for shape in each.shapes}
        names = {
            hint: known.get(class_key(hint))
            or (sole if listing.origin == "--classes" and not (hints_are_classes and is_a_hint) else "")
            or (hint if hints_are_classes else "")
            or sole
            or (min(of_photo) if len(of_photo) == 1 else "")
            or known.get(class_key(class_of(image)), "")
            for hint in files
        }
        for hint in (hint for hint, name in names.items() if not name):
            raise _no_class(source, labels, files[hint])
        labels.name(image, names)


def _no_class(source: SourceContext, labels: Labels, file: str) -> LeafdataError:
    names = sorted({hint or class_of(image) for image, files in labels.unnamed.items() for hint in files} - {""})
    by_path = f' If {listed(names)} are the classes, pass --classes "{",".join(names)}".' if 1 < len(names) < 30 else ""
    return LeafdataError(
        f"{source.tree.root / file} does not say what class it marks. Name it, as in --classes lesion.{by_path} "
        "If it is no file of labels, pass it to --ignore."
    )
