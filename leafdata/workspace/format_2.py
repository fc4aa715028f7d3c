"""The step from format 1 to 2: who gave each exclusion and metadata value, cuts in runs, and leafdata's own files."""

import re
import sqlite3
from pathlib import Path

from leafdata.core.own_files import UNCHECKED, OwnFiles
from leafdata.formats.source.filenames import lineage_of

_SQL = """
ALTER TABLE exclusions RENAME TO old_exclusions;
CREATE TABLE exclusions (
    image_id TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    finding TEXT NOT NULL,
    given_by TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (image_id, finding, given_by)
);
INSERT INTO exclusions
SELECT image_id, finding, iif(reason = finding || ': screened out by the recipe', 'recipe', 'user'), reason
FROM old_exclusions;
DROP TABLE old_exclusions;

CREATE TABLE inclusions (
    image_id TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    finding TEXT NOT NULL,
    PRIMARY KEY (image_id, finding)
);
ALTER TABLE metadata ADD COLUMN origin TEXT NOT NULL DEFAULT '';
CREATE TABLE pixels (sha256 TEXT PRIMARY KEY, digest TEXT NOT NULL) WITHOUT ROWID;

ALTER TABLE kinship ADD COLUMN beside_cut INTEGER NOT NULL DEFAULT 0;
ALTER TABLE searched ADD COLUMN signature TEXT NOT NULL DEFAULT '';
CREATE TABLE cuts (first TEXT NOT NULL, second TEXT NOT NULL, rule TEXT NOT NULL, likeness REAL);
CREATE TABLE proposals (
    pixels TEXT NOT NULL, name TEXT NOT NULL, boxes TEXT NOT NULL, PRIMARY KEY (pixels, name, boxes)
);
CREATE TABLE model_labelled (image_id TEXT PRIMARY KEY REFERENCES images ON DELETE CASCADE);
-- The numbers in a PlantVillage name are now read from its stem.
UPDATE images SET leaf = '' WHERE leaf GLOB '* * [0-9]*' AND leaf NOT LIKE '%:::%';
"""

# Format 1 kept no record, so its files are known by the exact names that it gave, each of which holds a hash.
_PICTURE = r"([0-9a-f]{2})/\1[0-9a-f]{62}\.[a-z]+"
_JOB_FILE = r"job\.json|log\.txt|lock|seen\.json|trained\.json|predictions-[0-9a-f]{16}\.npz|(model|data|questions)/.+"
_MADE_IN = {
    "images": _PICTURE,
    "variants": _PICTURE,
    "cache": rf"resized-\d+/{_PICTURE}|previews/[0-9a-f]{{64}}\.jpg|(sketches|measures)-\d\.sqlite|app\.log",
    "runs": rf"(studies|exports)/[0-9a-f]{{16}}\.json|jobs/[^/]+-[0-9a-f]{{16}}/({_JOB_FILE})",
}
_PAGES = ("check.html", "groups.html", "groups.csv", "preview.jpg")


def to_format_2(connection: sqlite3.Connection, folder: Path) -> None:
    connection.executescript(_SQL)
    _read_names_again(connection)
    for name, pattern in _MADE_IN.items():
        own = OwnFiles.of_store(folder / name)
        files = (place / file for place, _, names in own.folder.walk() for file in names)
        own.claim(filter(re.compile(pattern).fullmatch, (file.relative_to(own.folder).as_posix() for file in files)))
    OwnFiles(folder).claim((name for name in _PAGES if (folder / name).is_file()), UNCHECKED)


def _read_names_again(connection: sqlite3.Connection) -> None:
    """Format 1 took `black_rot_7` for a rotated copy of `black`."""
    for image, path, stem in connection.execute("SELECT id, source_path, stem FROM images WHERE augmented").fetchall():
        if (now := lineage_of(path)).stem != stem:
            values = now.stem, now.rewritten, now.augmented, image
            connection.execute("UPDATE images SET stem = ?, rewritten = ?, augmented = ? WHERE id = ?", values)
