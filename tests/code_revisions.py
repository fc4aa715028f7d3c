"""Records the present code of the built-in models in `revisions.json`: `python tests/code_revisions.py same|new`."""

import json
import sys
from pathlib import Path

from leafdata.detectors import code_digest, revisions

FILE = Path(revisions.__file__).with_suffix(".json")
FAMILIES = ["loop", "ultralytics", "torchvision", "detr", "layouts", "tiles"]
NAMES = [
    name for module in (*code_digest.TABLES, *code_digest.REGISTERING) for name in code_digest._module(module).symbols
]
PARTS = sorted({*FAMILIES, *(name[1:-1] for name in NAMES if name.startswith("["))})


def unrecorded():
    known = json.loads(FILE.read_bytes())
    return [part for part in PARTS if revisions.digest_of(part) not in known.get(part, {})]


if __name__ == "__main__":
    computes_the_same, known = {"same": True, "new": False}[sys.argv[1]], json.loads(FILE.read_bytes())
    for part in unrecorded():
        digest, earlier = revisions.digest_of(part), known.setdefault(part, {})
        earlier[digest] = [*earlier.values()][-1] if computes_the_same and earlier else digest
    lines = (f'  "{part}": {json.dumps(known[part])}' for part in sorted(known))
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
