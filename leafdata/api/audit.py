"""`leafdata audit`."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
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
from leafdata.core.words import counted, listed, numbered_apart
from leafdata.curate.duplicates.groups import require_optional
from leafdata.curate.duplicates.search import kin_among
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
        pairs: Each such `file`, and each that has kin in another source, with a `partner`, whether it is a `copy`,
            and the `rule` that links them.
        unreadable: Each file that was left out, and why.
        unsplit: The sources in which no split was found, or only some of it.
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
    unsplit: list[str]


class LeakError(LeafdataError):
    """`audit` was asked to fail on a leak, and found one, or no split to test. `result` holds all that it found."""

    def __init__(self, result: AuditResult) -> None:
        found = f"Found a leak or an overlap for {counted(result.pairs['file'].nunique(), 'image')}."
        unknown = (
            f"The split of {listed(result.unsplit)} was not found in full, so it cannot pass. Give the parts by "
            "folders such as train and test, by lists such as train.txt, or in data.yaml."
        )
        super().__init__(found if len(result.pairs) else unknown)
        self.result = result


def audit(
    sources: Location | Sequence[Location],
    *,
    out: Location = ".",
    fail_on_leak: bool = False,
    encoding: str | None = None,
    without: str | Collection[str] = (),
    progress: Progress = SILENT,
) -> AuditResult:
    """Measure how much of each dataset's own split leaks, and how far the datasets overlap. It needs no workspace.

    Args:
        out: The HTML file, or a folder for `audit.html`.
        fail_on_leak: Raise `LeakError`, once the page is written, if there is any pair, or a source has no split.
        encoding: That of text files and zip names which are not UTF-8.
        without: Rules to turn off, as for `dedupe`.
    """
    roots = list({Path(name).expanduser().resolve(): Path(name).expanduser() for name in as_names(sources)}.values())
    page = page_path(Path(out), "audit.html", ".csv")
    _check(roots, page, encoding)
    require_optional(without := as_names(without))
    with ExitStack() as stack:
        trees = [stack.enter_context(open_source(root, encoding)) for root in roots]
        tree_of = dict(zip(numbered_apart(tree.name for tree in trees), trees, strict=True))
        surveys = {name: survey(tree) for name, tree in tree_of.items()}
        files = pd.concat(table.assign(source=name) for name, (table, _) in surveys.items())
        idle = {name: lists for name, (_, lists) in surveys.items() if lists}
        # A file that is listed in two parts has a row for each, and its own name for the first.
        files = files.assign(file=files["source"] + "/" + files["source_path"])
        files = files.set_axis(
            pd.Index(files["file"].mask(files["file"].duplicated(), files["file"] + "/")).rename(None)
        )
        read = _reader(tree_of)
        files, unreadable = _identified(files, read, progress)
        with tempfile.TemporaryDirectory() as folder, DiskCache(Path(folder, "sketches")) as sketches:
            as_one = files.assign(source=files["source"].mask(files["source"].isin(_parts_of_one(files)), ""))
            kinship = kin_among(as_one, sketches, lambda row: read(row["id"]), progress, without)
        files, evidence = files.join(kinship.members), leaks.Evidence(kinship.links, kinship.cuts)
        own = {str(name): evidence.leaking(own) for name, own in files.groupby("source", sort=False)}
        shared = {names: pairs for names, pairs in evidence.between_sources(files).items() if len(pairs)}
        pairs, sentences = _pairs(own, shared), list(_sentences(files, own, shared))
        sentences += [f"{name}/{path} names none of the photos." for name, lists in idle.items() for path in lists]
        table = f"{page.stem}.csv"
        content, pairs = (
            audit_page(table, sentences, pairs, files, read),
            pairs.assign(file=pairs["file"].map(files["file"])),
        )
        OwnFiles(page.parent).write({table: csv_bytes(pairs), page.name: content})
    leak = leaks.Leak.of(pd.concat(own), _held_out(files))
    counts = files["file"].nunique(), leak.held_out, leak.copies, leak.related
    result = AuditResult(sentences, *counts, pairs, unreadable, page, sorted({*_unsplit(files), *idle}))
    if fail_on_leak and (len(pairs) or result.unsplit):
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
        source, _, path = file.removesuffix("/").partition("/")
        return tree_of[source].read(path, limits.IMAGE_FILE_BYTES)

    return read


def _identified(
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
    return files, unreadable


def _pairs(own: dict[str, pd.DataFrame], shared: dict[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    found = {f"{name}, held out and train": pairs for name, pairs in own.items()}
    found |= {f"{one} in {other}": pairs for (one, other), pairs in shared.items()}
    return pd.concat(found, names=["between", "file"]).reset_index()


def _held_out(files: pd.DataFrame) -> int:
    return int(files["published_part"].isin(leaks.HELD_OUT).sum())


def _is_split(files: pd.DataFrame) -> bool:
    return bool(_held_out(files) and (files["published_part"] == "train").any())


def _parts_of_one(files: pd.DataFrame) -> list[str]:
    """The folders `train` and `test`, given as two sources, are a split too."""
    whole = files.groupby("source")["published_part"].transform("nunique") == 1
    parts = files[whole & (files["published_part"] != "")]
    return list(parts["source"].unique()) if _is_split(parts) else []


def _unsplit(files: pd.DataFrame) -> list[str]:
    parts = _parts_of_one(files)
    return [str(name) for name, own in files.groupby("source") if not (_is_split(own) or name in parts)]


def _sentences(
    files: pd.DataFrame, leaking: dict[str, pd.DataFrame], shared: dict[tuple[str, str], pd.DataFrame]
) -> Iterator[str]:
    several, parts = files["source"].nunique() > 1, _parts_of_one(files)
    for name, own in files.groupby("source", sort=False):
        if _is_split(own):
            unlisted = int((own["published_part"] == "").sum())
            told = leaks.Leak.of(leaking[str(name)], _held_out(own)).told()
            told += f" No part was found for {counted(unlisted, 'image')}." if unlisted else ""
        elif name in parts:
            told = f"Taken for the {own['published_part'].iloc[0]} part, with {counted(len(own), 'image')}."
        else:
            photos = f"{counted(own['photo'].nunique(), 'photo')} in {counted(own['group'].nunique(), 'group')}"
            told = f"No split into train and val or test was found. The {counted(len(own), 'image')} show {photos}."
        yield f"{name}: {told}" if several else told
    for (one, other), pairs in shared.items():
        yield f"{one}: {leaks.Leak.of(pairs, int((files['source'] == one).sum())).told('image', other)}"
    if several and not shared:
        yield "No image has a copy or another shot in another source."
