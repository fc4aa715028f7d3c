import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers.datasets import by_path, encoded, labelled, texture, voc, write
from helpers.photos import LEAF, blurred, scene, source
from helpers.studies import MINE, TINY, own_model
from lxml import html
from PIL import Image, ImageFilter

import leafdata
from leafdata.api.demo import write_sources

pytestmark = pytest.mark.pixels


def gained(*gains):
    return lambda picture: Image.fromarray((np.asarray(picture) * np.array(gains)).clip(0, 255).astype(np.uint8))


def shaken(picture):
    smears = [np.roll(np.asarray(picture), (step, step), (0, 1)) for step in range(12)]
    return Image.fromarray(np.mean(smears, axis=0).astype(np.uint8))


def with_leaf(backdrop, leaf):
    backdrop.paste(leaf.crop(LEAF), LEAF)
    return backdrop


def findings(**options):
    found = leafdata.check(**options).findings
    return set(zip(found["finding"], (Path(file).stem for file in found["file"]), strict=True))


def test_each_poor_photo_is_found_and_no_good_one():
    changes = {
        "soft": blurred,
        "shaken": shaken,
        "soft leaf": lambda picture: with_leaf(picture, blurred(picture)),
        "bright": gained(2.4),
        "dark": gained(0.25),
        "warm": gained(1.3, 1, 0.65),
        "blue": gained(0.7, 0.9, 1.35),
        "small": lambda picture: picture.resize((96, 96), Image.Resampling.NEAREST),
        "soft backdrop": lambda picture: with_leaf(blurred(picture), picture),
        "black backdrop": lambda picture: with_leaf(gained(0)(picture), picture),
        "white backdrop": lambda picture: with_leaf(gained(9)(picture), picture),
        "yellowed leaf": lambda picture: with_leaf(picture, gained(1.7, 1.1, 0.6)(picture)),
    }
    leafdata.ingest(source(changes))
    assert findings() == {
        *(("blur", stem) for stem in ("soft", "shaken", "soft leaf")),
        ("overexposed", "bright"),
        ("underexposed", "dark"),
        ("colour-cast", "warm"),
        ("colour-cast", "blue"),
        ("tiny", "small"),
    }
    assert set(by_path("excluded").values()) == {""}


def test_photos_are_judged_against_their_own_source():
    leafdata.ingest([source({}), source({}, gained(0.45, 0.35, 0.25), "dusk")])
    assert findings() == set()


def test_faulty_boxes():
    boxes = {
        "twice": [("rust", 10, 10, 50, 50), ("rust", 10, 11, 50, 50)],
        "neighbours": [("rust", 10, 10, 50, 50), ("rust", 20, 10, 60, 50)],
        "sliver": [("rust", 10, 10, 11, 60)],
        "speck": [("rust", 10, 10, 12.5, 12.5)],
    }
    files = {
        f"{stem}.{kind}": content for stem, own in boxes.items() for kind, content in (("jpg", ...), ("xml", voc(*own)))
    }
    leafdata.ingest(write("source", files))
    about_boxes = {"repeated-box", "sliver", "small-box"}
    at_640, at_128 = ({pair for pair in findings(imgsz=side) if pair[0] in about_boxes} for side in (640, 128))
    assert at_640 == {("repeated-box", "twice"), ("sliver", "sliver")}
    assert at_128 == at_640 | {("small-box", "speck")}


def test_findings_about_whole_classes():
    lesions = labelled("lesions", {f"a{n}": ["rust", "scab"] if n < 3 else ["rust", "mildew"] for n in range(15)})
    whole = voc(("rust", 2, 2, 98, 78), ("mildew", 10, 10, 40, 40))
    leaves = write(
        "leaves", {f"b{n}.{kind}": whole if kind == "xml" else ... for n in range(12) for kind in ("jpg", "xml")}
    )
    leafdata.ingest([lesions, leaves])
    assert leafdata.check().classes[["finding", "class", "images"]].to_numpy().tolist() == [
        ["rare-class", "scab", 3],
        ["mixed-scale", "rust", 12],
        ["single-source", "scab", 3],
    ]


@pytest.mark.slow
def test_a_finding_is_excluded_and_included_with_its_reason():
    leafdata.ingest(source({"soft": blurred, "dark": gained(0.25)}))
    leafdata.exclude(findings=["blur", "underexposed"], reason="screened")
    assert {path: why for path, why in by_path("excluded").items() if why} == {
        "soft.jpg": "blur: screened",
        "dark.jpg": "underexposed: screened",
    }
    assert findings() == set()
    leafdata.include(findings=["blur"])
    assert findings() == {("blur", "soft")}
    leafdata.include("dark.jpg")
    assert set(by_path("excluded").values()) == {""}


def test_the_page_shows_each_class_and_keeps_names_as_text():
    leafdata.ingest(labelled("source", {f"a&b{n}": ["&lt;script&gt;", "rust"] for n in range(3)}))
    page = html.parse(leafdata.check(out="page.html").page)
    assert not page.xpath("//script")
    assert [title.strip() for title in page.xpath("//h3/text()")] == ["<script>", "rust"]
    assert len(page.xpath("//svg")) == 2
    assert {address[:15] for address in page.xpath("//@src")} == {"data:image/jpeg"}


def test_a_damaged_cache_is_named_and_deleting_it_changes_no_result():
    leafdata.ingest(source({"soft": blurred, "large": lambda picture: picture.resize((1600, 1600))}))
    before, cache = findings(), Path("leafdata-workspace/cache")
    next(cache.glob("*.sqlite")).write_bytes(b"x" * 999)
    with pytest.raises(leafdata.LeafdataError, match=r"measures.*safe to delete"):
        findings()
    shutil.rmtree(cache)
    assert findings() == before


def test_backgrounds_alone_can_be_checked():
    leafdata.ingest(labelled("source", {"a": [], "b": []}))
    assert leafdata.check().images == 2


def shots(changes):
    """Further shots of `good3`, each a little to the side and with a fleck of its own."""
    folder = source({})
    for number, (stem, change) in enumerate(changes.items(), 1):
        again = Image.fromarray(np.roll(np.asarray(scene(3)), 9 * number, axis=1))
        again.paste((250, 250, 250), (120 + 30 * number, 150, 140 + 30 * number, 165))
        write(
            folder,
            {f"{stem}.jpg": encoded(change(again), quality=90), f"{stem}.xml": (folder / "good3.xml").read_text()},
        )
    leafdata.ingest(folder)
    leafdata.dedupe()


def speckled(picture):
    specks = np.random.default_rng(0).random(picture.size)[..., None]
    return Image.fromarray(np.where(specks < 0.01, 255, np.where(specks > 0.99, 0, picture)).astype(np.uint8))


@pytest.mark.slow
def test_a_noisy_or_soft_shot_is_the_redundant_one():
    shots({"noisy": speckled, "soft": lambda picture: picture.filter(ImageFilter.GaussianBlur(1.5))})
    assert {stem for finding, stem in findings() if finding == "redundant"} == {"noisy", "soft"}


@pytest.mark.parametrize(
    "steps", [["redundant repeated-box"], ["redundant", "repeated-box"], ["repeated-box", "redundant"]]
)
@pytest.mark.parametrize(("faulty", "kept"), [(["good3"], "noisy.jpg"), (["good3", "noisy"], "good3.jpg")])
@pytest.mark.slow
def test_redundant_with_another_finding_leaves_a_shot_of_each_subject(steps, faulty, kept):
    if steps[0] == "repeated-box" and len(faulty) == 2:
        kept = None  # the user has left both out, and neither as redundant
    shots({"noisy": speckled})
    write("source", {f"{stem}.xml": voc(*[("rust", *LEAF)] * 2, size=(400, 400)) for stem in faulty})
    leafdata.ingest("source")
    for step in steps:
        leafdata.exclude(findings=step.split())
    assert [path for path in ("good3.jpg", "noisy.jpg") if not by_path("excluded")[path]] == [kept] * bool(kept)


def two_classes(name, backdrop=lambda n, kind: n, size=lambda kind: (100, 80), kinds=(0, 1), copies=1):
    files = {}
    for n, kind in enumerate(kinds * 30):
        grey = np.random.default_rng([backdrop(n, kind), len(name)]).integers(40, 220, 3).tolist()
        picture = Image.blend(Image.new("RGB", size(kind), tuple(grey)), texture((name, n), size(kind)), 0.3)
        for copy in range(copies):
            files[f"{name}{n}{'x' * copy}"] = encoded(picture, quality=90 - copy), [["rust", "scab"][kind]]
    return labelled(name, files)


@pytest.mark.parametrize(
    ("cues", "sources"),
    [
        ([], lambda: two_classes("fair")),
        ([], lambda: two_classes("copied", size=lambda kind: (200, 200), copies=2)),
        (["backdrop"], lambda: two_classes("tables", backdrop=lambda n, kind: kind)),
        (["size"], lambda: two_classes("cameras", size=lambda kind: (100 + 20 * kind, 80))),
        (["source"], lambda: [two_classes("one", kinds=(0,)), two_classes("other", kinds=(1,))]),
    ],
)
@pytest.mark.slow
def test_a_shortcut_is_found_where_there_is_one(cues, sources):
    leafdata.ingest(sources())
    result = leafdata.check()
    assert list(result.shortcuts.query("found")["cue"]) == cues
    assert ("shortcut" in set(result.summary["finding"])) == bool(cues)
    assert ("where chance gives 50%" in result.page.read_text("utf-8")) == bool(cues)


@pytest.mark.slow
def test_a_shortcut_is_told_in_the_report_and_excludes_nothing():
    leafdata.ingest(two_classes("tables", backdrop=lambda n, kind: kind))
    own_model()
    page = leafdata.evaluate([MINE], **TINY).report
    fact = "The class can be told by what lies outside the boxes for 100% of photos, where chance gives 50%."
    assert f"{fact} A model can learn that" in page.read_text("utf-8")
    assert fact in page.with_name("methods.txt").read_text("utf-8")
    with pytest.raises(leafdata.LeafdataError, match="about the whole dataset"):
        leafdata.exclude(findings=["shortcut"])


@pytest.mark.slow
def test_whole_leaves_beside_lesions_are_no_shortcut():
    write_sources(Path("drawn"), leaves=80)
    leafdata.ingest("drawn/synthetic-roboflow")
    assert not leafdata.check().shortcuts["found"].any()
