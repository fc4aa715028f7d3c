-- Format version 2. docs/workspace.md describes it.

CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    path TEXT NOT NULL,          -- where it was last read; used only to recognise it again
    format TEXT NOT NULL,
    contents TEXT NOT NULL,      -- fingerprint of its photos and labels
    options TEXT NOT NULL,       -- JSON: how it is read
    train_only INTEGER NOT NULL,
    keep_derived INTEGER NOT NULL
);

-- What became of every file and box of a source.
CREATE TABLE ledger (
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
    path TEXT NOT NULL,
    kind TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    number INTEGER NOT NULL
);

-- The class that each of a source's spellings stands for. No name: dropped.
CREATE TABLE classes (
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
    label TEXT NOT NULL,
    name TEXT,
    PRIMARY KEY (source, label)
);

CREATE TABLE images (
    id TEXT PRIMARY KEY,
    source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE,
    source_path TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    suffix TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    plain INTEGER NOT NULL,
    taken_at TEXT NOT NULL,
    published_part TEXT NOT NULL,
    uuid TEXT NOT NULL,
    stem TEXT NOT NULL,
    rewritten INTEGER NOT NULL,
    augmented INTEGER NOT NULL,
    leaf TEXT NOT NULL,
    video TEXT NOT NULL,
    frame INTEGER NOT NULL,
    labels_hash TEXT NOT NULL,
    problem TEXT NOT NULL        -- why the source no longer gives this image
);

-- What each stored file shows, apart from its EXIF and other tags. Filled as sources are ingested.
CREATE TABLE pixels (sha256 TEXT PRIMARY KEY, digest TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE boxes (
    image_id TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    label TEXT NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    derived INTEGER NOT NULL,
    difficult INTEGER NOT NULL,
    crowd INTEGER NOT NULL,
    outline TEXT NOT NULL
);
CREATE INDEX boxes_by_image ON boxes (image_id);

CREATE TABLE metadata (
    image_id TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    origin TEXT NOT NULL DEFAULT '',  -- `pattern`, or the name of the table that gave it; format 1 did not say
    PRIMARY KEY (image_id, key)
);

-- What is excluded: for a finding of `check` or, with no finding, by name.
CREATE TABLE exclusions (
    image_id TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    finding TEXT NOT NULL,
    given_by TEXT NOT NULL,      -- `user` or `recipe`
    reason TEXT NOT NULL,
    PRIMARY KEY (image_id, finding, given_by)
);

-- What the user has taken back, and no recipe may screen out: for this finding or, with none, for any.
CREATE TABLE inclusions (
    image_id TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    finding TEXT NOT NULL,
    PRIMARY KEY (image_id, finding)
);

-- What the user has included against a rule.
CREATE TABLE picks (image_id TEXT PRIMARY KEY REFERENCES images ON DELETE CASCADE);

-- The boxes that `predict --format` wrote for a photo, as JSON.
CREATE TABLE proposals (pixels TEXT NOT NULL, name TEXT NOT NULL, boxes TEXT NOT NULL, PRIMARY KEY (pixels, name, boxes));

-- The images that came back with just such boxes, until the user confirms them.
CREATE TABLE model_labelled (image_id TEXT PRIMARY KEY REFERENCES images ON DELETE CASCADE);

CREATE TABLE kinship (
    image_id TEXT PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    photo TEXT NOT NULL,
    "group" TEXT NOT NULL,
    "view" INTEGER NOT NULL,     -- within the photo; 0 is the widest
    padded INTEGER NOT NULL,
    beside_cut INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE links (first TEXT NOT NULL, second TEXT NOT NULL, rule TEXT NOT NULL, likeness REAL);

-- The pairs that lie in two groups only because one group would have been too large.
CREATE TABLE cuts (first TEXT NOT NULL, second TEXT NOT NULL, rule TEXT NOT NULL, likeness REAL);

-- The user's word on kinship. Images with one `joined` are one group, and no link leaves a `camp`.
CREATE TABLE rulings (
    image_id TEXT PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    joined TEXT NOT NULL,
    camp TEXT NOT NULL,
    alone INTEGER NOT NULL       -- not even its copies follow it
);

-- The pictures that have been searched for, and what they matched. Both are by content hash.
CREATE TABLE searched (sha256 TEXT PRIMARY KEY, signature TEXT NOT NULL DEFAULT '') WITHOUT ROWID;

CREATE TABLE matches (
    first TEXT NOT NULL,
    second TEXT NOT NULL,
    likeness REAL NOT NULL, unlike REAL NOT NULL, first_rim REAL NOT NULL, second_rim REAL NOT NULL,
    xx REAL NOT NULL, xy REAL NOT NULL, x0 REAL NOT NULL, yx REAL NOT NULL, yy REAL NOT NULL, y0 REAL NOT NULL,
    PRIMARY KEY (first, second)
) WITHOUT ROWID;

-- By content, so that a photo keeps its place when its file is renamed or its source read again.
CREATE TABLE placements (
    scheme TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    slot TEXT NOT NULL,
    PRIMARY KEY (scheme, sha256)
) WITHOUT ROWID;

CREATE TABLE variants (
    id TEXT PRIMARY KEY,
    parent TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    number INTEGER NOT NULL,
    inputs TEXT NOT NULL,        -- fingerprint of the recipe; a changed photo or label deletes the row
    sha256 TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL
);
CREATE INDEX variants_by_parent ON variants (parent);

CREATE TABLE variant_boxes (
    image_id TEXT NOT NULL REFERENCES variants ON DELETE CASCADE,
    label TEXT NOT NULL,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    derived INTEGER NOT NULL,
    difficult INTEGER NOT NULL,
    crowd INTEGER NOT NULL,
    outline TEXT NOT NULL
);
CREATE INDEX variant_boxes_by_image ON variant_boxes (image_id);

-- How each step last ran, and a fingerprint of what it ran on.
CREATE TABLE steps (name TEXT PRIMARY KEY, settings TEXT NOT NULL, inputs TEXT NOT NULL);
