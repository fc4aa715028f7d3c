"""Random sequences of commands, edits of the sources and files of the user's. Set STATEFUL_RUNS for more of them."""

import shutil
from pathlib import Path

import pytest
from helpers.datasets import blurred, jpeg, run, snapshot, tables, voc, with_exif, write, zipped
from helpers.stateful import run_sequences
from helpers.studies import MINE, TINY, own_model
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import leafdata
from leafdata import LeafdataError

WORKSPACE, BLURRED = Path("leafdata-workspace"), 0
PHOTOS = {"north": range(12), "south": range(12, 18)}
PLACES = [
    *(
        WORKSPACE / name
        for name in ("images/plot7/a.jpg", f"images/ab/{'ab' * 32}.jpg", "variants/a.jpg", "cache/a.txt")
    ),
    *(WORKSPACE / name for name in ("runs/studies/a.json", "runs/jobs/a/log.txt", "groups.csv", "check.html")),
    *(Path("paper", name) for name in ("methods.txt", "ttest.csv", "tables/mine.tex", "groups.csv")),
]
sources, photos = st.sampled_from(list(PHOTOS)), st.sampled_from([BLURRED, 1, 2, 13])


class Student(RuleBasedStateMachine):
    """What it holds is what the workspace should. A photo's number ends its name, whatever else that becomes."""

    def __init__(self):
        super().__init__()
        self.widths, self.excluded, self.included, self.screening = dict.fromkeys(range(18), 40), set(), set(), False
        self.folders, self.planted, self.steps, self.augmented = {name: Path(name) for name in PHOTOS}, {}, 0, False
        for path in list(Path().iterdir()):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if (start := Path("../start")).exists():
            shutil.copytree(start, ".", dirs_exist_ok=True)
        else:
            self._begin()
            shutil.copytree(".", start)
        self.places, self.trained_on = self._by_number(["id", "source", "group", "part", "fold"]), self._data()

    def _begin(self):
        for source, numbers in PHOTOS.items():
            for number in numbers:
                picture = blurred(number) if number == BLURRED else jpeg(number)
                write(source, {f"leaf_{number}.jpg": picture, f"leaf_{number}.xml": self._label(number)})
        own_model()
        leafdata.ingest(list(PHOTOS), rename={"scab": "tavelure"})
        leafdata.evaluate([MINE], **TINY)

    def _label(self, number):
        return voc((["rust", "scab"][number % 2], 10, 10, self.widths[number], 40))

    def _by_number(self, columns):
        images = tables()[0].query("parent == ''")
        numbers = images["source_path"].str.extract(r"(\d+)\.jpg", expand=False).astype(int)
        assert sorted(numbers) == list(range(18))
        return images.set_index(numbers)[columns].sort_index()

    def _unused(self):
        return self.excluded | ({BLURRED} - self.included if self.screening else set())

    def _data(self):
        return {number: width for number, width in self.widths.items() if number not in self._unused()}, self.augmented

    def _file(self, number, suffix):
        source = next(name for name, numbers in PHOTOS.items() if number in numbers)
        return next(self.folders[source].glob(f"*_{number}{suffix}"))

    def _fresh(self, name):
        self.steps += 1
        return f"{name}-{self.steps}"

    @rule(source=sources, as_zip=st.booleans())
    def move_a_source(self, source, as_zip):
        self.folders[source] = place = self.folders[source].rename(self._fresh("disk"))
        leafdata.ingest(zipped(place, f"{place}.zip", "inside/") if as_zip else place)

    @rule(number=photos, edit=st.sampled_from(["exif", "name", "label"]))
    def edit_a_photo(self, number, edit):
        picture, label = self._file(number, ".jpg"), self._file(number, ".xml")
        if edit == "exif":
            picture.write_bytes(with_exif(picture.read_bytes(), self._fresh("plot")))
        elif edit == "name":
            stem = f"{self._fresh('renamed')}_{number}"
            picture.rename(picture.with_stem(stem)), label.rename(label.with_stem(stem))
        else:
            self.widths[number] = {40: 45, 45: 40}[self.widths[number]]
            label.write_text(self._label(number))
        leafdata.ingest(picture.parent)

    @rule(number=photos, out=st.booleans())
    def decide(self, number, out):
        if out:
            leafdata.exclude(f"*_{number}.jpg")
            self.excluded.add(number)
        else:
            leafdata.include(f"*_{number}.jpg")
            self.excluded.discard(number), self.included.add(number)

    @rule(place=st.sampled_from(PLACES))
    def plant_a_file(self, place):
        self.planted[place] = self._fresh("mine").encode()
        write(".", {place: self.planted[place]})

    @rule(command=st.sampled_from(["clean --unfinished", "dedupe", "dedupe --out paper", "check", "split"]))
    def tidy_up(self, command):
        assert (done := run(*command.split())).exit_code == 0, done.output

    @rule(wanted=st.booleans())
    def augment(self, wanted):
        leafdata.augment(copies=int(wanted), settings={"imgsz": TINY["imgsz"]})  # as the recipe below does
        self.augmented = wanted

    @rule(command=st.sampled_from(["run cfnet-yolo", "run yolo-sew", "eval --kfold 2", "train --set split.seed=3"]))
    def dry_run(self, command):
        before = snapshot(".")
        assert (done := run(*command.split(), "-m", MINE, "--device", "cpu", "--dry-run")).exit_code == 0, done.output
        assert snapshot(".") == before

    @rule(screening=st.booleans())
    def follow_a_recipe(self, screening):
        write(".", {"recipe.yaml": f"screen: [{'blur' * screening}]\naugment: {{copies: {int(self.augmented)}}}"})
        try:
            leafdata.run("recipe.yaml", models=[MINE], out="paper", **TINY)
        except LeafdataError as error:
            self._must_name_a_planted_file(error)
        else:
            self.screening = screening
            self.trained_on = self._data()

    def _must_name_a_planted_file(self, error):
        assert any(str(place) in str(error) for place in self.planted), error

    @invariant()
    def the_users_files_are_whole(self):
        assert {place: place.read_bytes() for place in self.planted} == self.planted

    @invariant()
    def each_photo_keeps_its_source_place_labels_and_the_users_word(self):
        now = self._by_number([*self.places.columns, "excluded"])
        assert set(now.index[now["excluded"] != ""]) == self._unused()
        used = now["excluded"] == ""
        assert now.loc[used, self.places.columns].equals(self.places[used])
        boxes = tables()[1].set_index("image_id").loc[now["id"]]
        assert list(boxes["x2"]) == list(self.widths.values())
        assert set(boxes["class"]) == {"rust", "tavelure"}

    @invariant()
    def a_model_says_so_exactly_when_the_workspace_has_moved_on(self):
        notes = leafdata.predict(self._file(1, ".jpg"), device="cpu").notes
        assert bool(notes) == (self._data() != self.trained_on), notes


@pytest.mark.slow
def test_no_file_or_decision_is_lost_and_no_result_is_stale_unsaid(monkeypatch):
    run_sequences(Student, monkeypatch, runs=3, steps=15)
