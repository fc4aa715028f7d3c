"""`leafdata audit`."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass
from pathlib import Path

import pandas as pd

from leafdata.core import images, limits
from leafdata.core.cache import DiskCache
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.files import csv_bytes
from leafdata.core.fingerprint import content_hash
from leafdata.core.own_files import OwnFiles, page_path
from leafdata.core.parallel import in_threads
from leafdata.core.progress import SILENT, Progress
from leafdata.core.text import check_encoding
from leafdata.core.words import counted, numbered_apart
from leafdata.curate.duplicates.features import sketch
from leafdata.curate.duplicates.groups import find_kin
from leafdata.curate.duplicates.hints import lineage_by_hash
from leafdata.curate.duplicates.matches import as_table
from leafdata.curate.duplicates.search import search
from leafdata.curate.split import leaks
from leafdata.formats.read.provenance import survey
from leafdata.formats.source.files import SourceTree, UnreadableFileError, open_source
from leafdata.report.pages.audit import audit_page
from leafdata.workspace.lookup import as_names
from leafdata.workspace.store import Location


@dataclass(frozen=True)
class AuditResult:
    """What leaks.

    Attributes:
        sentences: The finding for each source, and for each two that overlap.
        held_out, copies, related: Over all sources: the val and test images, how many have a copy in their own
            source's train part, and how many have only other kin there.
        pairs: Each such `file`, and each that has kin in another source, with a `partner` and whether it is a `copy`.
        unreadable: Each file that was left out, and why.
        page: Shows the pairs. A CSV file of the same name lists them all.
    """

    sentences: list[str]
    images: int
    held_out: int
    copies: int
    related: int
    pairs: pd.DataFrame
    unreadable: list[str]
    page: Path


class LeakError(LeafdataError):
    """`audit` was asked to fail on a leak, and found one. `result` holds all that it found."""

    def __init__(self, result: AuditResult) -> None:
        super().__init__(f"Found a leak or an overlap for {counted(result.pairs['file'].nunique(), 'image')}.")
        self.result = result


def audit(
    sources: Location | Sequence[Location],
    *,
    out: Location = ".",
    fail_on_leak: bool = False,
    encoding: str | None = None,
    progress: Progress = SILENT,
) -> AuditResult:
    """Measure how much of each dataset's own split leaks, and how far the datasets overlap. It needs no workspace.

    Args:
        out: The HTML file, or a folder for `audit.html`.
        fail_on_leak: Raise `LeakError`, once the page is written, if there is any pair.
        encoding: That of text files and zip names which are not UTF-8.
    """
    roots = list({Path(name).expanduser().resolve(): Path(name).expanduser() for name in as_names(sources)}.values())
    page = page_path(Path(out), "audit.html", ".csv")
    _check(roots, page, encoding)
    with ExitStack() as stack:
        trees = [stack.enter_context(open_source(root, encoding)) for root in roots]
        tree_of = dict(zip(numbered_apart(tree.name for tree in trees), trees, strict=True))
        files = pd.concat(survey(tree).assign(source=name) for name, tree in tree_of.items())
        files = files.set_axis(pd.Index(files["source"] + "/" + files["source_path"]))
        read = _reader(tree_of)
        files, unreadable = _with_kinship(files, read, progress)
        pairs, sentences = _pairs(files), list(_sentences(files))
        table = f"{page.stem}.csv"
        OwnFiles(page.parent).write(
            {table: csv_bytes(pairs), page.name: audit_page(table, sentences, pairs, files, read)}
        )
    each = [leaks.leak_of(own) for _, own in files.groupby("source")]
    held_out, copies, related = map(sum, zip(*map(astuple, each), strict=True))
    result = AuditResult(sentences, len(files), held_out, copies, related, pairs, unreadable, page)
    if fail_on_leak and len(pairs):
        raise LeakError(result)
    return result


def _check(roots: list[Path], page: Path, encoding: str | None) -> None:
    check_encoding(encoding)
    if not roots:
        raise UsageError("Name at least one folder or zip to audit.")
    for root in roots:
        if page.resolve().is_relative_to(root.resolve()):
            raise LeafdataError(f"{page} would lie inside {root}, which is never written to. Pass --out with another.")


def _reader(tree_of: dict[str, SourceTree]) -> Callable[[str], bytes]:
    def read(file: str) -> bytes:
        source, _, path = file.partition("/")
        return tree_of[source].read(path, limits.IMAGE_FILE_BYTES)

    return read


def _with_kinship(
    files: pd.DataFrame, read: Callable[[str], bytes], progress: Progress
) -> tuple[pd.DataFrame, list[str]]:
    def identify(file: str) -> tuple[str, str, str]:
        try:
            data = read(file)
            return content_hash(data), images.inspect(data).taken_at, ""
        except (UnreadableFileError, images.UnreadableImageError) as error:
            return "", "", f"{file}: {error}"

    facts = in_threads(identify, files.index.tolist(), "Reading", progress)
    files = files.join(pd.DataFrame(facts, files.index, ["sha256", "taken_at", "fault"]))
    unreadable, files = files.loc[files["fault"] != "", "fault"].tolist(), files[files["fault"] == ""]
    if files.empty:
        raise LeafdataError(f"No photo can be read. For one, {unreadable[0]}.")
    file_of = dict(zip(files["sha256"], files.index, strict=True))
    with tempfile.TemporaryDirectory() as folder, DiskCache(Path(folder, "sketches")) as sketches:
        sketches.fill(file_of, read, sketch, "Sketching", progress)
        matches = search(sketches, lineage_by_hash(files), file_of, as_table(), progress)
    return files.join(find_kin(files, matches).members), unreadable


def _pairs(files: pd.DataFrame) -> pd.DataFrame:
    found = {f"{name}, held out and train": leaks.leaking(own) for name, own in files.groupby("source", sort=False)}
    found |= {f"{one} in {other}": pairs for (one, other), pairs in leaks.overlaps_between_sources(files).items()}
    return pd.concat(found, names=["between", "file"]).reset_index()


def _sentences(files: pd.DataFrame) -> Iterator[str]:
    several = files["source"].nunique() > 1
    for name, own in files.groupby("source", sort=False):
        leak = leaks.leak_of(own)
        photos = f"{counted(own['photo'].nunique(), 'photo')} in {counted(own['group'].nunique(), 'group')}"
        unsplit = f"No split into train and val or test was found. The {counted(len(own), 'image')} show {photos}."
        is_split = leak.held_out and (own["published_part"] == "train").any()
        yield (f"{name}: " if several else "") + (leak.told() if is_split else unsplit)
    shared = {names: pairs for names, pairs in leaks.overlaps_between_sources(files).items() if len(pairs)}
    for (one, other), pairs in shared.items():
        overlap = leaks.Leak(int((files["source"] == one).sum()), int(pairs["copy"].sum()), int((~pairs["copy"]).sum()))
        yield f"{one}: {overlap.told('image', other)}"
    if several and not shared:
        yield "No image has a copy or another shot in another source."
