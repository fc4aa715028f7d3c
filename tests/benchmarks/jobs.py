"""Each benchmark prints rows of one table: ours through the CLI and the API, beside a peer."""

import os
import shutil
from functools import partial

import leaf_metric
from helpers import known_copies, known_leaves
from helpers.datasets import tables

from benchmarks import sources
from benchmarks.timing import api, best_of, cli, mongodb, peer, print_row, scratch
from leafdata.core.recipe import recipe_file


def photo_sets():
    yield "200 at 640 px", sources.web_photos(200)
    yield "7,000 at 640 px", sources.web_photos(7000)
    yield "200 of 12 MP", sources.camera_photos(200)


def ingest():
    with mongodb() as address:
        os.environ["FIFTYONE_DATABASE_URI"] = address
        for size, source in photo_sets():
            ways = partial(cli, "ingest", source), partial(api, f"leafdata.ingest({str(source)!r})")
            theirs = best_of(3, partial(peer, "fiftyone_import", source))
            print_row("ingest", size, *(best_of(3, way) for way in ways), "FiftyOne import", theirs)


def check():
    def by_cli(source):
        return cli("ingest", source).then(cli("check"))

    for size, source in photo_sets():
        ways = partial(by_cli, source), partial(api, f"leafdata.ingest({str(source)!r}); leafdata.check()")
        theirs = best_of(1, partial(peer, "cleanvision_issues", source))
        print_row("ingest, check", size, *(best_of(2, way) for way in ways), "CleanVision", theirs)


def _both_ways(command, **options):
    """The cost through the CLI and through the API, each on its own copy of the current workspace."""
    shutil.copytree("leafdata-workspace", "twin", copy_function=_linked_if_a_picture)
    costs = (
        cli(command, *(f"--{name}={value}" for name, value in options.items())),
        api(f"leafdata.{command}(workspace='twin', **{options})"),
    )
    shutil.rmtree("twin")
    return costs


def _linked_if_a_picture(source, target):
    return (os.link if source.endswith(".jpg") else shutil.copyfile)(source, target)


def dedupe():
    data = sources.real_data()
    for size, folder, parts in (
        ("833, roboflow-apple", data / "roboflow-apple", [data / "roboflow-apple"]),
        ("2,592, all seven datasets", data, [path for path in data.iterdir() if path.is_dir()]),
        ("7,000 at 640 px, most of them copies", sources.web_photos(7000), [sources.web_photos(7000)]),
    ):
        with scratch():
            cli("ingest", *parts)
            print_row("dedupe", size, *_both_ways("dedupe"), "MobileNetV3 pass", peer("mobilenet_embeddings", folder))


def augment():
    for size, source in (("2,000 at 640 px", sources.web_photos(2000)), ("100 of 12 MP", sources.camera_photos(100))):
        with scratch():
            cli("ingest", source)
            cli("part", "--alone", "*")  # so that none is passed over as a copy
            cli("split")
            ours = _both_ways("augment", recipe="cm-yolo", copies=3)
            assert tables()[0]["parent"].ne("").sum() == 3 * len(known_copies.photos_in(source))
            theirs = peer("plain_albumentations", source, recipe_file("cm-yolo"), 3)
            print_row("augment, 3 copies", size, *ours, "plain albumentations", theirs)


def scale():
    for photos in (100_000, 10_000):
        with scratch():
            cli("ingest", sources.distinct_photos(photos))
            print_row("dedupe", f"{photos:,} drawn", cli("dedupe"))
            print_row("split", f"{photos:,} drawn", *_both_ways("split"))
            groups = tables()[0].sort_values("source_path")["group"].to_numpy()
            print(f"| copies found: {(groups[9::10] == groups[8::10]).mean():.2%}; groups: {len(set(groups)):,} |")
            cli("ingest", sources.web_photos(100))
            print_row("dedupe", f"100 added to {photos:,}", *_both_ways("dedupe"))


def recall():
    for dataset in (known_copies.spots, known_copies.apple, known_copies.altered):
        with scratch():
            found = known_copies.deduped(dataset(sources.real_data()), without=["look"])
            shares = (f"in one {kind}: {known_copies.share_of_pairs(found, kind):.2%}" for kind in ("group", "photo"))
            print(f"| known copy pairs, {dataset.__name__} | {len(found)} images | {' | '.join(shares)} |")
    with scratch():
        found = known_copies.deduped(known_leaves.named_by_leaf(sources.real_data()))
        shares = known_copies.share_of_pairs(found, "group"), leaf_metric.recall_on_unseen_classes(sources.real_data())
        print(
            "| shots of one leaf | {} images | in one group: {:.0%} | of an unseen class: {:.0%} |".format(
                len(found), *shares
            )
        )
