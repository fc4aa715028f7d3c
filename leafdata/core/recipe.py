"""A recipe: one YAML file that fixes a protocol."""

import re
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from leafdata.core import limits
from leafdata.core.errors import LeafdataError, suggestion
from leafdata.core.text import read_bytes
from leafdata.core.words import listed

type Metric = Literal["precision", "recall", "map50", "map50_95"]
type Share = Annotated[float, Field(ge=0, le=1)]
type NotNegative = Annotated[float, Field(ge=0)]

type Names = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]

_MOST_ALIASES = 30
_PACKAGE = Path(__file__).parents[1]
# A wheel carries the recipes inside the package; a checkout keeps them beside it.
SHIPPED = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "recipes"


class _Stored(dict[str, Any]):
    """A section as an earlier release may have written it."""


# For a field that is read from a stored run, in which a key that has since been removed is no fault.
AS_STORED = BeforeValidator(lambda given: _Stored(given) if isinstance(given, dict) else given)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_retired_keys(cls, section: object) -> object:
        if isinstance(section, _Stored):
            known = {key: value for key, value in section.items() if key in cls.model_fields}
            return {key: _Stored(value) if isinstance(value, dict) else value for key, value in known.items()}
        return section


class Splitting(_Section):
    ratio: str = "8:1:1"
    kfold: int = Field(default=5, ge=2, le=100)
    seed: int = Field(default=0, ge=0)
    keep_original: bool = False
    hold_out: Names = []

    @field_validator("ratio", mode="before")
    @classmethod
    def _two_or_three_shares(cls, given: object) -> str:
        ratio = str(given)
        if not re.fullmatch(r"\d*\.?\d+(:\d*\.?\d+){1,2}", ratio) or not all(map(float, ratio.split(":"))):
            raise ValueError("give train:val:test or train:test, each above zero, such as 8:1:1 or 8:2")
        return ratio

    @property
    def holdout(self) -> str:
        """The hold-out split, in a few words."""
        if self.hold_out:
            return f"tested on {listed(self.hold_out, 20)}, seed {self.seed}"
        return "the sources' own, repaired" if self.keep_original else f"{self.ratio}, seed {self.seed}"

    @property
    def shares(self) -> tuple[float, float, float]:
        """Train, val and test. Where the ratio names no val part, it is a ninth of train."""
        *rest, test = (float(number) for number in self.ratio.split(":"))
        train, val = rest if len(rest) == 2 else (rest[0] * 8 / 9, rest[0] / 9)
        total = train + val + test
        return train / total, val / total, test / total


class Augmentation(_Section):
    copies: float = Field(default=0.0, ge=0, le=100)
    balance: bool = False
    seed: int = Field(default=0, ge=0)
    longest_side: int | None = Field(default=None, ge=32)
    transforms: list[str | dict[str, dict[str, Any] | None]] = []


_TRAINING_OF_FORMAT_1: dict[str, object] = {
    "epochs": 100, "imgsz": 640, "batch": 16, "pretrained": False, "patience": 100, "optimizer": "AdamW", "lr0": 0.002,
    "lrf": 0.01, "cos_lr": False, "momentum": 0.9, "weight_decay": 0.0005, "nbs": 16, "warmup_epochs": 3.0,
    "warmup_bias_lr": 0.0, "mosaic": 1.0, "close_mosaic": 10, "mixup": 0.0, "hsv_h": 0.015, "hsv_s": 0.7, "hsv_v": 0.4,
    "degrees": 0.0, "translate": 0.1, "scale": 0.5, "fliplr": 0.5, "flipud": 0.0,
}  # fmt: skip


# The keys of `Training` in which the models of a study may differ. The data and the budget are the same for all.
OWN_KEYS = (
    "pretrained", "optimizer", "lr0", "backbone_lr", "lrf", "cos_lr", "momentum", "weight_decay", "max_gradient", "nbs",
    "warmup_epochs", "warmup_bias_lr",
)  # fmt: skip


class Training(_Section):
    """How a model is trained. The names are those that Ultralytics made familiar."""

    epochs: int = Field(default=100, ge=1)
    imgsz: int = Field(default=640, ge=64, le=4096, multiple_of=32)
    batch: int = Field(default=16, ge=1)
    pretrained: bool = False
    patience: int = Field(default=100, ge=0)
    optimizer: Literal["SGD", "Adam", "AdamW"] = "AdamW"
    lr0: float = Field(default=0.002, gt=0)
    lrf: Share = 0.01
    cos_lr: bool = False
    momentum: Share = 0.9
    weight_decay: NotNegative = 0.0005
    nbs: int = Field(default=16, ge=1)
    warmup_epochs: NotNegative = 3.0
    warmup_bias_lr: NotNegative = 0.0
    mosaic: Share = 1.0
    close_mosaic: int = Field(default=10, ge=0)
    mixup: Share = 0.0
    hsv_h: Share = 0.015
    hsv_s: Share = 0.7
    hsv_v: Share = 0.4
    degrees: NotNegative = 0.0
    translate: Share = 0.1
    scale: Share = 0.5
    fliplr: Share = 0.5
    flipud: Share = 0.0
    # Ultralytics lacks these two. At their defaults they are left out of a dump, which a user's class may hand to it.
    backbone_lr: float = Field(default=1.0, ge=0, exclude_if=lambda value: value == 1)
    max_gradient: float = Field(default=10.0, gt=0, exclude_if=lambda value: value == 10)

    def identity(self) -> dict[str, object]:
        """What a job is named by. It stays the same when a key is added, or one that was at its default is removed.

        So a later key's default must be what jobs did before it, and must never change.
        """
        changed = self.model_dump(exclude_defaults=True)
        return _TRAINING_OF_FORMAT_1 | self.model_dump(include=set(_TRAINING_OF_FORMAT_1)) | changed


class Recipe(_Section):
    description: str = ""
    models: Names = []
    metric: Metric = "map50_95"
    primary: str | None = None
    margin: float | None = Field(default=None, gt=0, lt=1)
    score_on: Literal["hold-out", "folds"] = "hold-out"
    screen: Names = []
    split: Splitting = Splitting()
    augment: Augmentation = Augmentation()
    train: Training = Training()
    plugins: Names = []
    per_model: dict[str, dict[str, Any]] = {}
    tune: int = Field(default=0, ge=0, le=100)

    @field_validator("per_model")
    @classmethod
    def _own_keys(cls, per_model: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        checked = {}
        for model, own in per_model.items():
            for key in own.keys() - OWN_KEYS:
                why = (
                    "is the same for all models, so that they stay comparable"
                    if key in Training.model_fields
                    else "is no key"
                )
                raise LeafdataError(f"{model}:{key}: {key} {why}. One model can have its own {listed(OWN_KEYS, 20)}.")
            checked[model] = {key: value for key, value in _validated({"train": own}, model).train if key in own}
        return checked

    @field_validator("screen")
    @classmethod
    def _known_findings(cls, findings: list[str]) -> list[str]:
        if findings:
            from leafdata.core.findings import EXCLUDABLE

            for name in set(findings) - set(EXCLUDABLE):
                raise ValueError(
                    f"{name} is not among the findings of check that can be screened out: {listed(EXCLUDABLE, 20)}"
                )
        return findings

    def with_settings(self, settings: Mapping[str, object]) -> Recipe:
        """A copy with `split.seed` and the like replaced. None changes nothing.

        A bare key is a training setting, and `MODEL:KEY` is one for that model alone.
        """
        document = self.model_dump()
        for key, value in settings.items():
            if value is None:
                continue
            if ":" in key:
                model, _, name = key.rpartition(":")
                document["per_model"].setdefault(model, {})[name.removeprefix("train.")] = value
                continue
            section, _, name = (key if "." in key or key in document else f"train.{key}").rpartition(".")
            target = document.get(section) if section else document
            if isinstance(target, dict):
                target[name] = value
            else:
                document[key] = value
        return _validated(document, "Wrong setting")


class _Loader(yaml.SafeLoader):
    _aliases = 0

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """A key given twice is an error, where YAML keeps the last."""
        names = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in names:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            names.add(key.value)
        return super().construct_mapping(node, deep)

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Aliases of aliases can make a few lines stand for gigabytes."""
        if self.check_event(yaml.AliasEvent):
            self._aliases += 1
        if self._aliases > _MOST_ALIASES:
            raise ValueError(f"it has over {_MOST_ALIASES} aliases")
        return super().compose_node(parent, index)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """`8:1:1` is text, where YAML 1.1 sees the base-60 number 28861."""
        if kind is yaml.ScalarNode and ":" in value:
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


def shipped_recipes() -> list[str]:
    return sorted((path.stem for path in SHIPPED.glob("*.yaml")), key=lambda name: (name != "default", name))


def recipe_file(name: str | Path) -> Path:
    path = SHIPPED / f"{name}.yaml" if str(name) in shipped_recipes() else Path(name)
    if not path.is_file():
        shipped = listed(shipped_recipes(), 20)
        raise LeafdataError(f"There is no recipe {name}. Give the path of a YAML file, or one of {shipped}.")
    return path


def load_recipe(name: str | Path | Recipe = "default") -> Recipe:
    """A shipped recipe by its name, or any by its path. A key that it leaves out has the default recipe's value."""
    if isinstance(name, Recipe):
        return name
    path = recipe_file(name)
    recipe = _validated(_laid_over(_document(recipe_file("default")), _stated(path)), str(path))
    beside = [str(path.parent / each) if (path.parent / each).is_file() else each for each in recipe.plugins]
    return recipe.model_copy(update={"plugins": beside})


def stated_keys(name: str | Path | Recipe) -> set[str]:
    """Those that it, or a recipe that it extends, gives a value. The default recipe leaves all to the workspace."""
    if isinstance(name, Recipe):
        return set(_dotted(name.model_dump(exclude_unset=True)))
    return set() if name == "default" else set(_dotted(_stated(recipe_file(name))))


def _stated(path: Path) -> Any:
    document = _document(path)
    if not isinstance(document, dict):
        return document
    if isinstance(augment := document.get("augment"), dict) and augment.get("transforms") == []:
        augment.setdefault("copies", 0)
    if (base := str(document.pop("extends", "default"))) not in shipped_recipes():
        raise LeafdataError(f"{path}: extends is {base}, and can be one of {listed(shipped_recipes(), 20)}.")
    return document if base == "default" else _laid_over(_stated(recipe_file(base)), document)


def _laid_over(base: dict[str, Any], document: Any) -> Any:
    if not isinstance(document, dict):
        return document
    return base | {
        key: base[key] | value if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in document.items()
    }


def _document(path: Path) -> Any:
    try:
        return yaml.load(read_bytes(path, limits.RECIPE_FILE_BYTES).decode("utf-8-sig"), _Loader)
    except UnicodeError as error:
        raise LeafdataError(f"{path} is not UTF-8 text. Save it as that.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        raise LeafdataError(f"{path}{f', line {mark.line + 1}' if mark else ''} is not valid YAML: {cause}.") from error


def _validated(document: object, origin: str) -> Recipe:
    try:
        return Recipe.model_validate(document)
    except ValidationError as error:
        first = max(error.errors(), key=lambda each: len(each["loc"]))  # of a union, the kind that got furthest
        key = ".".join(str(name) for name in first["loc"] if "[" not in str(name)) or "the recipe"
        if first["type"] == "extra_forbidden":
            model, _, own = key.rpartition(".")
            for_one = (
                f" For one model, write {model}:{own}."
                if own in OWN_KEYS and model not in ("", *Recipe.model_fields)
                else ""
            )
            raise LeafdataError(
                f"{origin}: there is no key {key}.{for_one or suggestion(key, _dotted(Recipe().model_dump()))}"
            ) from error
        cause = first["msg"].removeprefix("Value error, ")
        if key.startswith("augment.transforms."):
            cause = "write each transform as `- Rotate: {limit: 10, p: 0.5}`"
        raise LeafdataError(
            f"{origin}: {key} is {reprlib.repr(first['input'])}: {cause[0].lower()}{cause[1:]}."
        ) from error


def _dotted(document: dict[str, Any]) -> list[str]:
    return [*document, *(f"{name}.{key}" for name, keys in document.items() if isinstance(keys, dict) for key in keys)]
