"""The models of a study, looked up and checked before any job is planned."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from leafdata.core.errors import UsageError
from leafdata.core.files import safe_stem
from leafdata.core.fingerprint import content_hash, fingerprint
from leafdata.core.recipe import Recipe, Training
from leafdata.detectors import registry
from leafdata.detectors.builtin import NetworkDetector, Yolo
from leafdata.detectors.kept_code import KeptCode
from leafdata.detectors.part_files import Plugins
from leafdata.detectors.plugins import Plugin
from leafdata.detectors.published_settings import published_settings
from leafdata.detectors.revisions import revisions as revisions_of
from leafdata.detectors.tiles import tile_size, tiles_option, without_tiles
from leafdata.detectors.yolo_spec import PAPERS, TIMM, YoloSpec, parse_yolo_spec


@dataclass(frozen=True)
class ModelSpec:
    """`identity` covers its definition, its code and the weights that it starts from. `outside` is predictions."""

    name: str
    detector: str
    identity: str
    settings: Training
    pretrained: Path | None = None
    outside: bool = False
    code: KeptCode | None = None
    revisions: dict[str, str] = field(default_factory=dict)
    parts: list[KeptCode] = field(default_factory=list)
    design: YoloSpec | None = None

    @property
    def stem(self) -> str:
        """The same however the model was spelt, so that its jobs are found again."""
        tiles = "+tiles" if tiles_option(self.detector) else ""
        if self.design is None:
            return safe_stem(re.split(r"[/\\:]", without_tiles(self.detector).lower().rstrip("/\\"))[-1]) + tiles
        papers = (paper for paper in PAPERS if parse_yolo_spec(paper) == self.design)
        return next(papers, safe_stem(self.design.name)[:60]) + tiles


def design_of(detector: str, plugins: Plugins | None = None) -> YoloSpec | None:
    return found.spec if isinstance(found := registry.lookup(detector, plugins), Yolo) else None


def name_and_detector(given: str) -> tuple[str, str]:
    """`mine=path/to/own.py:Class` gives a model a short name. Otherwise it is called as it was given."""
    named = re.fullmatch(r"([^=/\\]+)=(.+)", given)
    return (named[1], named[2]) if named and not Path(given).exists() else (given.rstrip("/\\") or given, given)


def is_external(name: str) -> bool:
    """Whether the name is that of a folder of predictions made elsewhere."""
    is_a_variant = "+" in name and parse_yolo_spec(name.partition("+")[0])  # its options may be a plug-in's
    return bool(name) and Path(name).is_dir() and not is_a_variant and registry.lookup(name) is None


def with_weights(names: list[str]) -> list[str]:
    """Those that are files of trained models."""
    return [name for name in names if without_tiles(name).lower().endswith(".pt")]


def definition_of(given: str, plugins: Plugins | None = None) -> str:
    _, name = name_and_detector(given)
    if not is_external(name):
        return registry.find(name, plugins).definition()
    files = sorted(path for path in Path(name).rglob("*") if path.suffix.lower() in (".json", ".txt", ".csv", ".xml"))
    return fingerprint([(path.relative_to(name).as_posix(), content_hash(path.read_bytes())) for path in files])


def check_models(recipe: Recipe, plugins: Plugins) -> None:
    """Fail now for a name that is unknown, or a part that does not work."""
    for given in recipe.models:
        definition_of(given, plugins)
    found = (registry.lookup(name_and_detector(given)[1], plugins) for given in recipe.models)
    # The fullest come first, since in an ablation that one stands for the rest.
    variants = sorted((each for each in found if isinstance(each, Yolo)), key=lambda each: -len(each.spec.options))
    tried: set[str] = set()
    for variant in variants:
        if not tried.issuperset(options := [f"{variant.spec.base}+{option}" for option in variant.spec.options]):
            variant.check(recipe.train.imgsz)
            tried.update(options)


def is_called(wanted: str, given: str, plugins: Plugins) -> bool:
    """Whether `wanted` is this model's name, or another spelling of a variant that has no short name."""
    name, target = name_and_detector(given)
    if wanted.lower() in (given.lower(), name.lower()):
        return True
    design = design_of(target, plugins) if name == target else None
    return design is not None and (design, tiles_option(target)) == (design_of(wanted, plugins), tiles_option(wanted))


def is_meant(wanted: str, given: str, plugins: Plugins) -> bool:
    """For settings of their own, `timm/NAME` stands for every model with that backbone."""
    design = design_of(name_and_detector(given)[1], plugins)
    return bool(design and wanted.lower() == TIMM + design.backbone) or is_called(wanted, given, plugins)


def resolve_models(recipe: Recipe, download: bool = True, stated: Collection[str] = ()) -> list[ModelSpec]:
    """`stated` are the keys of `train` that outrank a family's own settings."""
    models, plugins = dict[tuple[str, Training], ModelSpec](), Plugins.named(recipe.plugins)
    for given in recipe.models:
        own = {
            key: value
            for wanted, some in recipe.per_model.items()
            if is_meant(wanted, given, plugins)
            for key, value in some.items()
        }
        model = _resolved(given, recipe.train.model_copy(update=own), {*stated, *own}, plugins, download)
        if (twin := models.setdefault((model.identity, model.settings), model)) is not model:
            raise UsageError(f"{twin.name} and {model.name} are one model. To repeat a model, use --seeds.")
    return list(models.values())


def _resolved(given: str, settings: Training, stated: Collection[str], plugins: Plugins, download: bool) -> ModelSpec:
    name, target = name_and_detector(given)
    if is_external(target):
        return ModelSpec(name, target, fingerprint(definition_of(given), None), settings, outside=True)
    detector = registry.find(target, plugins)
    code, revisions = KeptCode.of(detector) if isinstance(detector, Plugin) else None, {}
    if isinstance(detector, NetworkDetector):
        revisions = detector.revisions()
        settings = settings.model_copy(update=published_settings(detector.family, settings, stated))
    tile = tile_size(target, settings.imgsz)
    revisions |= revisions_of(["tiles"] if tile else [])
    weights = detector.pretrained_weights(download) if settings.pretrained else None
    start = weights and (content_hash(weights.read_bytes()) if download or weights.exists() else str(weights))
    revised = sorted(pair for pair in revisions.items() if pair[1])
    identity = fingerprint(
        code.definition if code else detector.definition(), start, *revised, *([tile] if tile else [])
    )
    found = weights.absolute() if weights and weights.exists() else weights
    model = ModelSpec(name, target, identity, settings, found, code=code, revisions=revisions)
    if isinstance(detector, Yolo):
        return replace(model, design=detector.spec, parts=list(map(KeptCode.of, detector.homes)))
    return model
