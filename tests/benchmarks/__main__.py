"""Prints the tables of docs/speed.md. From `tests/`: `python -m benchmarks [NAME...]`. With no name it runs all."""

import sys

from benchmarks import jobs
from benchmarks.timing import print_header

BENCHMARKS = {
    job.__name__: job for job in (jobs.ingest, jobs.check, jobs.dedupe, jobs.augment, jobs.scale, jobs.recall)
}

print_header()
for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()
