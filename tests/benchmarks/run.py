"""Prints the tables of docs/speed.md: `python tests/benchmarks/run.py [NAME...]`. With no name it runs them all."""

import os
import sys

import sources
from timing import api, best_of, cli, mongodb, peer, print_header, print_row


def photo_sets():
    yield "200 at 640 px", sources.web_photos(200)
    yield "7,000 at 640 px", sources.web_photos(7000)
    yield "200 of 12 MP", sources.camera_photos(200)


def ingest():
    with mongodb() as address:
        os.environ["FIFTYONE_DATABASE_URI"] = address
        for size, source in photo_sets():
            print_row(
                "ingest",
                size,
                best_of(3, lambda source=source: cli("ingest", source)),
                best_of(3, lambda source=source: api(f"leafdata.ingest({str(source)!r})")),
                "FiftyOne import",
                best_of(3, lambda source=source: peer("fiftyone_import", source)),
            )


def check():
    for size, source in photo_sets():
        print_row(
            "ingest, check",
            size,
            best_of(2, lambda source=source: cli("ingest", source).then(cli("check"))),
            best_of(2, lambda source=source: api(f"leafdata.ingest({str(source)!r}); leafdata.check()")),
            "CleanVision",
            best_of(1, lambda source=source: peer("cleanvision_issues", source)),
        )


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (ingest, check)}

if __name__ == "__main__":
    print_header()
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
