"""No training set that leaves the workspace shares a group with its val or test part, or has a held-out photo."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from helpers.datasets import by_path, jpeg, labelled, leaf_photo, run, tables, write
from helpers.splits import exported, farm, numbers_in, pan
from helpers.stateful import run_sequences
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

import leafdata
from leafdata import LeafdataError
from leafdata.curate.split.splitter import Splitter

pytestmark = pytest.mark.slow

BY_FIELD = {"path_pattern": "{field}/*"}


def fields_in(parts, fields):
    return {part: {number % fields for number in numbers} for part, numbers in numbers_in(parts).items()}


def test_folds_that_the_new_groups_cannot_fill_are_not_exported():
    leafdata.ingest(farm(fields=4), **BY_FIELD)
    leafdata.split()
    assert leafdata.split(hold_out="field=F0", group_by="field").folds is None
    assert set(by_path("fold").values()) == {""}
    with pytest.raises(LeafdataError, match="4 groups of photos to score cannot fill 5 folds"):
        exported(1)
    assert fields_in(exported(), 4)["test"] == {0}


def test_regrouping_repairs_the_split_evenly_and_says_what_moved():
    leafdata.ingest(farm(fields=10, photos=200), **BY_FIELD)
    leafdata.split()
    before = by_path("fold")
    result = leafdata.split(group_by="field")
    after = by_path("fold")
    assert list(Counter(after.values()).values()) == [40] * 5
    assert sorted(Counter(by_path("part").values()).values()) == [20, 20, 160]
    moved = result.moved[result.moved["split"] == "folds"]
    assert set(moved["file"]) == {f"farm/{path}" for path in before if before[path] != after[path]}
    assert any(f"repaired the stored folds. {len(moved)} photos moved" in note for note in result.notes)
    for fold in (None, 1, 5):
        assert sum(map(len, fields_in(exported(fold), 10).values())) == 10
    assert leafdata.split().moved.empty


def test_an_export_repairs_the_split_on_its_way_and_the_tables_never_show_a_parted_group():
    leafdata.ingest(farm(), **BY_FIELD)
    leafdata.split()
    leafdata.dedupe(group_by="field")
    assert (tables()[0].query("part != ''").groupby("field")["part"].nunique() == 1).all()
    assert "repaired the stored hold-out split" in run("export", "somewhere").stderr
    assert sum(map(len, fields_in(exported(), 6).values())) == 6


def test_the_gate_refuses_a_split_that_parts_a_group(monkeypatch):
    leafdata.ingest(farm(), **BY_FIELD)
    leafdata.split()
    leafdata.dedupe(group_by="field")
    monkeypatch.setattr(Splitter, "_by_hash", lambda self, _: next(iter(self._earlier.values())))
    with pytest.raises(LeafdataError, match="does not keep the group of farm/"):
        exported()


@pytest.mark.parametrize("kind", ["train only", "class folders"])
def test_a_held_out_field_is_not_trained_on_from_a_source_that_is_never_scored(kind):
    leafdata.ingest(farm(fields=3, photos=30), **BY_FIELD)
    if kind == "train only":
        leafdata.ingest(farm("extra", 3, 6, start=300), train_only=True, **BY_FIELD)
    else:
        extra = write(
            "extra",
            {f"F{n % 3}/{['healthy', 'mildew'][n % 2]}/IMG_{1000 + n}.jpg": leaf_photo(n) for n in range(300, 306)},
        )
        leafdata.ingest(extra, path_pattern="{field}/*/*")
    leafdata.split(hold_out="field=F0")
    parts = numbers_in(exported())
    assert sorted(number for number in parts["train"] if number >= 300) == [301, 302, 304, 305]
    assert sorted(parts["test"]) == list(range(0, 30, 3))


def test_a_photo_that_is_found_to_be_of_the_held_out_field_leaves_train():
    def ingest(north):
        rows = "".join(f"IMG_{1000 + n},{'north' if n < north else 'south'}\n" for n in range(30))
        leafdata.ingest(farm(photos=30), metadata=write(".", {"fields.csv": f"file,field\n{rows}"}) / "fields.csv")

    ingest(5)
    leafdata.split(hold_out="field=north")
    ingest(9)
    assert leafdata.status().steps["split"] == "out of date"
    assert sorted(numbers_in(exported())["test"]) == list(range(9))


def least_gap(fold):
    parts = numbers_in(exported(fold))
    return min(abs(trained - scored) for trained in parts["train"] for scored in parts["val"] + parts["test"])


@pytest.mark.pixels
@pytest.mark.parametrize(("name", "step"), [("frame_{}", 40), ("IMG_{}", 40), ("frame_{}", 16), ("frame_{}", 160)])
def test_no_scored_frame_of_a_long_video_is_beside_a_training_frame_or_shares_its_pixels(name, step):
    leafdata.ingest(pan(range(200), step, name))
    assert leafdata.split().unscored.keys() == {"beside a cut in a long run of shots"}
    for fold in (None, 1, 4):
        assert least_gap(fold) >= max(3, 160 / step)


def test_frames_that_arrive_later_move_nothing():
    leafdata.ingest(pan([n for n in range(5, 240) if n % 50], 160, "frame_{}"))
    leafdata.split()
    leafdata.ingest(pan(range(245), 160, "frame_{}"))
    assert leafdata.split().moved.empty
    assert min(map(least_gap, (None, 2))) >= 3


class Splits(RuleBasedStateMachine):
    """What it holds says which photos belong together, without asking leafdata."""

    FIELDS = 8

    def __init__(self):
        super().__init__()
        for path in list(Path().iterdir()):
            shutil.rmtree(path)
        self.photos, self.joined, self.by_field, self.held_out, self.folds = 48, [], False, None, 5
        leafdata.ingest(farm(fields=self.FIELDS, photos=48), **BY_FIELD)
        leafdata.split()

    @rule(train_only=st.booleans())
    def add_photos(self, train_only):
        leafdata.ingest(farm(f"more{self.photos}", self.FIELDS, 5, self.photos), train_only=train_only, **BY_FIELD)
        self.photos += 5

    @rule(pair=st.sets(st.integers(0, 47), min_size=2, max_size=2), by_copies=st.booleans())
    def link(self, pair, by_copies):
        if by_copies:
            names = [f"F{n % self.FIELDS}/leaf_{len(self.joined)}_jpg.rf.{n:028}{1000 + n}" for n in pair]
            copies = {
                name: (jpeg(n), [["rust", "scab"][n // self.FIELDS % 2]]) for name, n in zip(names, pair, strict=True)
            }
            leafdata.ingest(labelled(f"bridge{len(self.joined)}", copies), **BY_FIELD)
        else:
            leafdata.join([f"IMG_{1000 + n}.jpg" for n in pair])
        self.joined.append(pair)

    @rule(wanted=st.booleans())
    def group_by_field(self, wanted):
        leafdata.dedupe(group_by=["field"] * wanted)
        self.by_field = wanted

    @rule(number=st.integers(0, 47), out=st.booleans())
    def decide(self, number, out):
        (leafdata.exclude if out else leafdata.include)(f"IMG_{1000 + number}.jpg")

    @rule(field=st.sampled_from([None, 0, 1]), seed=st.integers(0, 1), folds=st.sampled_from([3, 5]))
    def split(self, field, seed, folds):
        if self._tried(
            lambda: leafdata.split(hold_out=[] if field is None else f"field=F{field}", seed=seed, kfold=folds)
        ):
            self.held_out, self.folds = field, folds

    @rule(fold=st.sampled_from([None, None, 1, 3]))
    def export(self, fold):
        if parts := self._tried(lambda: numbers_in(exported(fold))):
            part_of = {number: part for part, numbers in parts.items() for number in numbers}
            assert len(part_of) == sum(map(len, parts.values()))
            assert all(parts.values())
            fields = [{n for n in part_of if n % self.FIELDS == field} for field in range(self.FIELDS)]
            for together in (*self.joined, *fields * self.by_field):
                assert len({part_of[n] for n in together if n in part_of}) <= 1
            if fold is None and self.held_out is not None:
                assert {part_of[n] for n in fields[self.held_out]} == {"test"}

    def _tried(self, command):
        """Only a few large groups may stop it."""
        try:
            return command()
        except LeafdataError as error:
            if not (
                self.by_field and self.joined and any(words in str(error) for words in ("cannot fill", "too many"))
            ):
                raise
        return None

    def teardown(self):
        self.export(None)
        self.export(2)


def test_no_sequence_of_commands_lets_a_leak_out(monkeypatch):
    run_sequences(Splits, monkeypatch, runs=6, steps=12)
