"""The parts that a YOLO variant can be given: attentions, blocks and box losses. Ours and a user's register alike."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

from leafdata.core.errors import LeafdataError

type Kind = Literal["attention", "block", "box_loss"]
type Parts = Mapping[str, Part]

_IN_A_MODULE = "__leafdata_parts__"


@dataclass(frozen=True)
class Part:
    kind: Kind
    name: str
    make: Callable[..., Any]

    def takes(self, keyword: str) -> bool:
        """Whether it asks for this optional argument. A module that is a loss asks in its `forward`."""
        asking = getattr(self.make, "forward", self.make) if self.kind == "box_loss" else self.make
        return keyword in inspect.signature(asking).parameters


def attention[Made: Callable[..., Any]](name: str) -> Callable[[Made], Made]:
    """Register a torch module, made with `(channels)`, that keeps its input's shape."""
    return _registering("attention", name)


def block[Made: Callable[..., Any]](name: str) -> Callable[[Made], Made]:
    """Register a torch module in place of C2f, made with `(channels_in, channels_out, repeats)`."""
    return _registering("block", name)


def box_loss[Made: Callable[..., Any]](name: str) -> Callable[[Made], Made]:
    """Register a function from predicted and true corner boxes, each N by 4, to N losses."""
    return _registering("box_loss", name)


def _registering[Made: Callable[..., Any]](kind: Kind, name: str) -> Callable[[Made], Made]:
    if not isinstance(name, str):
        raise LeafdataError(f'@leafdata.{kind} needs a name, as in @leafdata.{kind}("mine").')
    if not re.fullmatch(r"(?!no-)[a-z][a-z0-9_-]*", name.lower()):
        raise LeafdataError(
            f"A part cannot be called {name!r}. Use letters, digits, - and _, and do not start with no-."
        )

    def register(make: Made) -> Made:
        # In the module that it is written in, so that two versions of one file never meet.
        parts = sys._getframe(1).f_globals.setdefault(_IN_A_MODULE, {})
        if name.lower() in parts and sys._getframe(1).f_globals["__name__"] != "__main__":  # a cell may be run again
            raise LeafdataError(f"Two parts are called {name}.")
        parts[name.lower()] = Part(kind, name.lower(), make)
        return make

    return register


def registered_in(*modules: ModuleType) -> dict[str, Part]:
    return {name: part for module in modules for name, part in vars(module).get(_IN_A_MODULE, {}).items()}
