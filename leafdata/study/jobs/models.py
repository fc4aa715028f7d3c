"""The models of a study, looked up and checked before any job is planned."""

import re
from dataclasses import dataclass
from pathlib import Path

from leafdata.core.errors import UsageError
from leafdata.core.files import safe_stem
from leafdata.core.fingerprint import content_hash, fingerprint
from leafdata.core.recipe import Recipe
from leafdata.detectors import registry
from leafdata.detectors.builtin import Yolo, YoloFile
from leafdata.detectors.yolo_spec import PAPERS, parse_yolo_spec


@dataclass(frozen=True)
class ModelSpec:
    """`identity` covers its definition and the weights that it starts from. `outside` is a folder of predictions."""

    name: str
    detector: str
    identity: str
    pretrained: Path | None = None
    outside: bool = False

    @property
    def stem(self) -> str:
        """The same however the model was spelt, so that its jobs are found again."""
        spec = parse_yolo_spec(self.detector) if isinstance(registry.lookup(self.detector), Yolo) else None
        if spec is None:
            return safe_stem(re.split(r"[/\\:]", self.detector.lower().rstrip("/\\"))[-1])
        return next((paper for paper in PAPERS if parse_yolo_spec(paper) == spec), Yolo(spec).definition())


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


def resolve_models(recipe: Recipe) -> list[ModelSpec]:
    models: dict[str, ModelSpec] = {}
    for given in recipe.models:
        name, detector = name_and_detector(given)
        outside = is_external(detector)
        weights = (
            registry.find(detector).pretrained_weights().absolute() if recipe.train.pretrained and not outside else None
        )
        identity = fingerprint(definition_of(given), weights and content_hash(weights.read_bytes()))
        if identity in models:
            raise UsageError(f"{models[identity].name} and {name} are one model. To repeat a model, use --seeds.")
        models[identity] = ModelSpec(name, detector, identity, weights, outside)
    return list(models.values())
