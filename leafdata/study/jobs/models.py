"""The models of a study, looked up and checked before any job is planned."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from leafdata.core.errors import UsageError
from leafdata.core.files import safe_stem
from leafdata.core.fingerprint import content_hash, fingerprint
from leafdata.core.recipe import Recipe
from leafdata.detectors import registry
from leafdata.detectors.builtin import NetworkDetector, Yolo, YoloFile
from leafdata.detectors.kept_code import KeptCode
from leafdata.detectors.plugins import Plugin
from leafdata.detectors.yolo_spec import PAPERS, YoloSpec, parse_yolo_spec


@dataclass(frozen=True)
class ModelSpec:
    """`identity` covers its definition, its code and the weights that it starts from. `outside` is predictions."""

    name: str
    detector: str
    identity: str
    pretrained: Path | None = None
    outside: bool = False
    code: KeptCode | None = None
    revisions: dict[str, str] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        """The same however the model was spelt, so that its jobs are found again."""
        if (spec := design_of(self.detector)) is None:
            return safe_stem(re.split(r"[/\\:]", self.detector.lower().rstrip("/\\"))[-1])
        return next((paper for paper in PAPERS if parse_yolo_spec(paper) == spec), spec.name)


def design_of(detector: str) -> YoloSpec | None:
    return found.spec if isinstance(found := registry.lookup(detector), Yolo) else None


def name_and_detector(given: str) -> tuple[str, str]:
    """`mine=path/to/own.py:Class` gives a model a short name. Otherwise it is called as it was given."""
    named = re.fullmatch(r"([^=/\\]+)=(.+)", given)
    return (named[1], named[2]) if named and not Path(given).exists() else (given.rstrip("/\\") or given, given)


def is_external(name: str) -> bool:
    """Whether the name is that of a folder of predictions made elsewhere."""
    return bool(name) and Path(name).is_dir() and registry.lookup(name) is None


def with_weights(names: list[str]) -> list[str]:
    """Those that are files of trained models."""
    return [
        name
        for name in names
        if isinstance(found := registry.lookup(name_and_detector(name)[1]), YoloFile) and found.has_weights
    ]


def definition_of(given: str) -> str:
    _, name = name_and_detector(given)
    if not is_external(name):
        return registry.find(name).definition()
    files = sorted(path for path in Path(name).rglob("*") if path.suffix.lower() in (".json", ".txt"))
    return fingerprint([(path.relative_to(name).as_posix(), content_hash(path.read_bytes())) for path in files])


def resolve_models(recipe: Recipe, download: bool = True) -> list[ModelSpec]:
    models: dict[str, ModelSpec] = {}
    for given in recipe.models:
        model = _resolved(given, recipe.train.pretrained, download)
        if (twin := models.setdefault(model.identity, model)) is not model:
            raise UsageError(f"{twin.name} and {model.name} are one model. To repeat a model, use --seeds.")
    return list(models.values())


def _resolved(given: str, pretrained: bool, download: bool) -> ModelSpec:
    name, target = name_and_detector(given)
    if is_external(target):
        return ModelSpec(name, target, fingerprint(definition_of(given), None), outside=True)
    detector = registry.find(target)
    code = KeptCode.of(detector) if isinstance(detector, Plugin) else None
    revisions = detector.revisions() if isinstance(detector, NetworkDetector) else {}
    weights = detector.pretrained_weights(download) if pretrained else None
    start = weights and (content_hash(weights.read_bytes()) if download or weights.exists() else str(weights))
    revised = sorted(pair for pair in revisions.items() if pair[1])
    identity = fingerprint(code.definition if code else detector.definition(), start, *revised)
    found = weights.absolute() if weights and weights.exists() else weights
    return ModelSpec(name, target, identity, found, code=code, revisions=revisions)
