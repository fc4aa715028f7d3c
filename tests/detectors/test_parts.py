"""A user's own attentions, blocks and box losses."""

import shutil
import sys
from pathlib import Path

import pytest
import torch
from helpers.datasets import field, run, write
from helpers.networks import crowded_batch, network
from helpers.studies import EXAMPLES, TINY

import leafdata
from leafdata import LeafdataError
from leafdata.api._options import study_options
from leafdata.detectors import part_files, yolo_spec
from leafdata.detectors.networks.box_losses import BoxLoss, some_pairs
from leafdata.detectors.papers import layers
from leafdata.detectors.parts import Part
from leafdata.study.jobs.models import resolve_models

EXAMPLE = EXAMPLES / "own_parts.py"
HEAD = "import torch, leafdata\nfrom torch import nn\n"
COPIES = """
from leafdata.detectors.papers import attention, blocks, losses
leafdata.attention("my-ca")(attention.CA), leafdata.block("my-vov")(blocks.VoV), leafdata.block("my-sc")(blocks.c2f_sc)
leafdata.box_loss("my-wiou")(losses.WiseIoU)
"""


def plugin(text, file="mine.py"):
    write(".", {file: HEAD + text})
    return file


def an_attention(forward, start="pass"):
    return f"""
@leafdata.attention("mine")
class Mine(nn.Module):
    def __init__(self, channels):
        super().__init__()
        {start}
    def forward(self, x):
        return {forward}
"""


def a_loss(body):
    return f'@leafdata.box_loss("mine")\ndef mine(predicted, true):\n    return {body}\n'


def test_the_built_in_options_are_registered_as_a_users_are():
    of_kind = {
        kind: {name for name, part in layers.PARTS.items() if part.kind == kind}
        for kind in ("attention", "block", "box_loss")
    }
    assert (of_kind["attention"], of_kind["box_loss"]) == (set(yolo_spec.ATTENTIONS), set(yolo_spec.LOSSES))
    assert of_kind["block"] < set(yolo_spec.MODULES)


@pytest.mark.slow
def test_a_users_copy_of_built_in_parts_gives_the_very_same_loss():
    own = network("yolov8n+my-ca@neck+my-vov@neck+my-sc@backbone+my-wiou", plugins=[plugin(COPIES)])
    given = crowded_batch([3, 1])
    assert own.loss(given) == network("yolov8n+ca@neck+vov+scconv+wiou").loss(given)


@pytest.mark.slow
@pytest.mark.parametrize(("place", "rows"), [("", 8), ("@backbone", 4), ("@heads", 3), ("@p5", 1)])
def test_a_block_takes_the_place_of_each_block_there(place, rows):
    for base in ("yolov8n", "yolo11n"):
        made = network(f"{base}+separable{place}", plugins=[EXAMPLE]).inner.model
        assert [layer.type for layer in made].count("own:separable") == rows


@pytest.mark.slow
def test_a_part_keeps_its_own_attributes_and_its_input():
    file = plugin(
        an_attention("self.f(self.act(x) - x)", "self.f, self.act = nn.Conv2d(channels, channels, 1), nn.ReLU()")
    )
    (layer,) = (each for each in network("yolov8n+mine", plugins=[file]).inner.model if each.type == "own:mine")
    maps = -torch.ones(1, 256, 2, 2)
    torch.testing.assert_close(layer(maps), layer[0].f(torch.ones(1, 256, 2, 2)))


@pytest.mark.parametrize("loss", [lambda boxes, _: boxes.sum(1), lambda boxes, _: boxes.sum(1) / boxes.mean()])
def test_the_pairs_that_only_fill_up_a_batch_have_no_say_in_a_loss(loss):
    (predicted, true), is_object = some_pairs(12), torch.arange(12) % 3 == 0
    losses = BoxLoss(Part("box_loss", "mine", loss))(predicted.view(2, 6, 4), true.view(2, 6, 4), is_object.view(2, 6))
    assert torch.equal(losses.flatten()[is_object], loss(predicted[is_object], true[is_object]))
    assert not losses.flatten()[~is_object].any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "words"),
    [
        (an_attention("x[:, :, 1:]"), "mine was given the shape (2, 256, 4, 4) and gave the shape (2, 256, 3, 4)"),
        (an_attention("x, x"), "and gave a tuple, where it must give (2, 256, 4, 4)"),
        (an_attention("x.log()"), "The attention mine gave NaN or infinity for the shape (2, 256, 4, 4)"),
        (an_attention("x + (x - x).sqrt()"), "has a gradient that is NaN or infinite"),
        (an_attention("x.detach()"), "has no gradient"),
        (an_attention("nn.Conv2d(64, 64, 1)(x)"), "(2, 256, 4, 4), at mine.py, line 10, in forward: RuntimeError"),
        (an_attention("x.reshape(2, -1, 4, 4)"), "was given the shape (1, 256, 4, 4)"),
        (an_attention("x", "1 / 0"), "failed when it was made with (256), at mine.py, line 8"),
        ('leafdata.block("mine")(lambda a, b, n: nn.Conv2d(a, b, 3, 2, 1))', "The block mine was given the shape"),
        ('leafdata.block("mine")(lambda a, b, n: None)', "must be a torch module"),
        (a_loss("(predicted - true).abs().mean()"), "two tensors of the shape (24, 4) and gave the shape ()"),
        (a_loss("(predicted - true)[:, 0].log()"), "The box loss mine gave NaN"),
        ("@leafdata.attention\nclass Mine: pass", 'at mine.py, line 3, in <module>: @leafdata.attention needs a name'),
        ('leafdata.attention("se")(nn.Identity)', "leafdata has an option se already"),
        ('leafdata.attention("a+b")(nn.Identity)', "A part cannot be called 'a+b'"),
        (2 * a_loss("predicted"), "Two parts are called mine"),
        ("import not_there", "mine.py cannot be imported, at mine.py, line 3, in <module>: ModuleNotFoundError"),
        ("def (", "mine.py, line 3"),
        (an_attention("x", "self.unused = nn.Linear(2, 2)"), "has no gradient for any of its weights"),
        (an_attention("nn.Conv2d(256, 256, 1)(x)"), "gives another result each time"),
        (an_attention("x").replace("channels)", "e_lambda=1e-4)"), "is made with (channels), but takes (e_lambda="),
        (an_attention("x").replace("channels)", "kernel_size=7)"), "(lambda channels: Mine(...))"),
        (an_attention("x").replace("channels)", "c1, c2)"), "but takes (c1, c2)"),
        (a_loss("-(predicted - true).abs().sum(1, True)"), "is higher for good boxes"),
        ("from .conv import Conv", "ultralytics.nn.modules"),
        ("raise SystemExit", "it runs as a script"),
        ("", "mine.py registers no part"),
    ],
    ids=lambda value: value[-25:],
)  # fmt: skip
def test_a_faulty_part_is_named_before_anything_is_done(text, words):
    with pytest.raises(LeafdataError) as error:
        study_options("default", ["yolov8n", "yolov8n+mine"], {"plugins": plugin(text), "imgsz": 128})
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("yolov8n+gate+se", "one attention, and this names gate and se"),
        ("yolov8n+corners@neck", "corners is not one"),
        ("yolov9t+separable", "a block can be added to"),
        ("yolov8n+separable+vov", "replace the same blocks"),
        ("yolov8n+gaet", "Did you mean gate?"),
    ],
)
def test_a_part_that_does_not_fit_is_refused(model, words):
    assert words in run("models", model, "--plugin", EXAMPLE).stderr


@pytest.mark.slow
def test_a_file_that_patches_ultralytics_is_refused_and_the_patch_undone():
    patching = plugin(f"from ultralytics.nn.modules import Conv\nConv.default_act = nn.Tanh()\n{an_attention('x')}")
    assert "it changes Conv.default_act, which every model uses" in run("models", "--plugin", patching).stderr
    assert type(network("yolov8n").inner.model[0].act) is torch.nn.SiLU


@pytest.mark.slow
def test_a_loss_may_give_a_column_as_ultralytics_iou_does():
    text = "from ultralytics.utils.metrics import bbox_iou\n" + a_loss(
        "1 - bbox_iou(predicted, true, False, CIoU=True)"
    )
    assert identities(["yolov8n+mine"], plugin(text))
    given = crowded_batch([3, 1])
    assert network("yolov8n+mine", plugins=["mine.py"]).loss(given) == network("yolov8n").loss(given)


def identities(models, files):
    return [
        each.identity
        for each in resolve_models(study_options("default", models, {"plugins": files, "imgsz": 64}).recipe)
    ]


@pytest.mark.slow
def test_an_edit_to_a_file_or_to_what_it_imports_renames_just_the_jobs_that_use_it():
    models, files = (
        ["yolov8n", "yolov8n+gate", "yolov8n+mine"],
        [shutil.copy(EXAMPLE, "a.py"), plugin("import kept_beside")],
    )
    plugin(an_attention("x"), "kept_beside.py")
    before = identities(models, files)
    assert identities(models, files) == before
    plugin(an_attention("2 * x"), "kept_beside.py")
    assert [old == new for old, new in zip(before, identities(models, files), strict=True)] == [True, True, False]


@pytest.mark.slow
def test_a_recipe_names_a_plugin_beside_it_and_a_package_needs_no_naming(monkeypatch):
    write("study", {"r.yaml": "plugins: parts.py\nmodels: [yolov8n+gate]", "parts.py": EXAMPLE.read_text()})
    assert study_options("study/r.yaml", (), {"imgsz": 64}).recipe.plugins == [str(Path("study/parts.py"))]
    entry = "[leafdata.parts]\nlab = lab_parts\n"
    write(
        "site",
        {
            "lab_parts.py": HEAD + a_loss("(predicted - true).abs().sum(1)"),
            "lab-1.dist-info/entry_points.txt": entry,
            "lab-1.dist-info/METADATA": "Name: lab",
        },
    )
    monkeypatch.syspath_prepend(Path("site").absolute())
    monkeypatch.setattr(part_files, "_installed", part_files._installed.__wrapped__)
    (model,) = resolve_models(study_options("default", ["yolov8n+mine"], {"imgsz": 64}).recipe)
    assert [(each.target, each.files) for each in model.parts] == [("lab_parts", {})]
    del sys.modules["lab_parts"]


def test_ablate_gives_the_baseline_and_every_combination():
    models = study_options("default", ["yolov8n+DIoU", "ssd"], {}, ablate="cm-yolo").recipe.models
    with_diou = [f"yolov8n+{each}" for each in ("diou", "ss2d+msda@backbone", "ss2d+diou", "msda@backbone+diou")]
    assert models == ["yolov8n", "yolov8n+ss2d", "yolov8n+msda@backbone", *with_diou, "cm-yolo", "ssd"]
    assert study_options("default", (), {}, ablate="yolov8n+GIoU+se").recipe.models[1:3] == [
        "yolov8n+GIoU",
        "yolov8n+se",
    ]
    for variant, words in (("yolov8n", "has 0"), ("ssd", "name a YOLO and its options")):
        with pytest.raises(LeafdataError, match=words):
            study_options("default", (), {}, ablate=variant)


@pytest.mark.slow
def test_the_example_is_a_variant_like_any_other_and_outlives_its_file():
    assert len(EXAMPLE.read_text().splitlines()) < 60
    leafdata.ingest(field(photos=20))
    file, full = shutil.copy(EXAMPLE, "parts.py"), "yolov8n+gate@neck+separable+corners"
    done = leafdata.evaluate(["yolov8n", "yolov8n+corners", full], plugins=file, out="results", **TINY)
    (table,) = (each for each in done.outcome.tables if each.name == "ablation")
    assert sorted(table.header[1:4]) == ["corners", "gate", "separable"]
    assert [row[1:4].count("✓") for row in table.rows] == [0, 1, 3]
    assert done.outcome.costs["parameters"].nunique() == 2
    assert "corners, separable and gate@neck came from this study's own code" in Path("results/methods.txt").read_text()
    before = leafdata.predict("field", model=full, confidence=0, device="cpu").boxes
    Path(file).write_text(EXAMPLE.read_text().replace("2 * x", "0 * x"))
    after = leafdata.predict("field", model=full, confidence=0, device="cpu")
    assert after.boxes.equals(before)
    assert "parts.py has been edited" in after.notes[0]
    Path(file).unlink()
    assert leafdata.explain(next(Path("field").rglob("*.jpg")), [full], device="cpu", out="maps").pictures
    assert leafdata.export_model("mine.onnx", model=full).files
    assert "tables/ablation.csv" in leafdata.recompute("results/bundle.zip").tables
