"""Prints the tables of docs/benchmarks.md. From `tests/`: `python -m benchmarks [NAME...]`.

With no name it runs all that need no GPU. `gpu` and `gpu_study` need one.
"""

import signal
import sys

from benchmarks import commands, engine, field, formats, jobs, labels, scoring, steps, training
from benchmarks.timing import print_header

WITH_OWN_TABLE = [commands.commands, commands.without_photos]
ON_CPU = [
    *(
        jobs.ingest,
        formats.formats,
        jobs.check,
        jobs.dedupe,
        jobs.augment,
        jobs.scale,
        jobs.recall,
        scoring.score,
        scoring.compare,
    ),
    *(
        training.seeds,
        training.train,
        training.train_large,
        steps.steps,
        engine.engine,
        labels.planted,
        field.tiles,
        field.ranking,
        *WITH_OWN_TABLE,
    ),
]
BENCHMARKS = {job.__name__: job for job in (*ON_CPU, engine.gpu, training.gpu_study)}

signal.signal(signal.SIGINT, signal.default_int_handler)  # in the background, `app` would inherit an ignored Ctrl-C
chosen = [BENCHMARKS[name] for name in sys.argv[1:]] or ON_CPU
if chosen[0] not in WITH_OWN_TABLE:
    print_header()
for job in chosen:
    job()
