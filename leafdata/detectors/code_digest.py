"""Digests of the code that some functions of this package can reach. It is read, never imported.

Comments, docstrings, annotations and layout are left out, and so is whatever those functions never name.
"""

import ast
import functools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from leafdata.core.fingerprint import fingerprint

type Symbol = tuple[str, str]  # a module, from this package down, and a name at its top level

# A model uses only some entries of these, so each entry is a symbol of its own, named `[key]`.
TABLES = {"papers.layouts": "_EDITS", "papers.layers": "_LAYERS"}
REGISTERING = ("papers.attention", "papers.blocks", "papers.deformable", "papers.losses")  # a part is such an entry too
_ON_IMPORT = ""
_NOT_RUN_IN_JOBS = ("gflops", "feature_layers")


@dataclass
class _Module:
    symbols: dict[str, list[ast.AST]] = field(default_factory=dict)
    imports: dict[str, str] = field(default_factory=dict)


def entries(key: str) -> list[Symbol]:
    """The tables' entries for an option or a layer."""
    return [
        (module, f"[{key.lower()}]")
        for module in (*TABLES, *REGISTERING)
        if f"[{key.lower()}]" in _module(module).symbols
    ]


def digest(roots: Iterable[Symbol], without: Collection[str] = ()) -> str:
    """`without` are modules that are not entered."""
    reached, texts = list(roots), set[str]()
    for module, name in reached:
        for node in _module(module).symbols.get(name, ()):
            texts.add(f"{name}: {ast.unparse(node)}")
            for used in _uses(module, node):
                if isinstance(used, str):
                    texts.add(used)
                elif used not in reached and used[0] not in without:
                    reached.append(used)
    return fingerprint(sorted(texts))


def _uses(module: str, node: ast.AST) -> Iterator[Symbol | str]:
    """Text stands for what is imported from elsewhere."""
    own = _module(module)
    yield module, _ON_IMPORT
    for part in ast.walk(node):
        match part:
            case ast.Name(name) if name in own.symbols:
                yield module, name
            case ast.Name(name) if name in own.imports:
                yield from _resolved(own.imports[name])
            case ast.Attribute(ast.Name(name), attribute) if name in own.imports:
                yield from _resolved(f"{own.imports[name]}.{attribute}")
            case ast.Constant(str(text)) if module in TABLES:  # they name layers and parts in text
                yield from entries(text)


def _resolved(dotted: str) -> Iterator[Symbol | str]:
    module, _, name = (inner := dotted.removeprefix(f"{__package__}.")).rpartition(".")
    if inner != dotted and module and _file(module).is_file():
        yield module, name
    elif not dotted.startswith("leafdata."):
        yield dotted


def _file(module: str) -> Path:
    path = Path(__file__).parent.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@functools.cache
def _module(name: str) -> _Module:
    module = _Module()

    def define(symbol: str, node: ast.AST) -> None:
        module.symbols.setdefault(symbol, []).append(node)

    for node in _bare(ast.parse(_file(name).read_bytes())).body:
        match node:
            case ast.Import(aliases):
                module.imports |= {alias.asname or alias.name: alias.name for alias in aliases}
            case ast.ImportFrom(origin, aliases):
                module.imports |= {alias.asname or alias.name: f"{origin}.{alias.name}" for alias in aliases}
            case ast.FunctionDef(symbol) | ast.ClassDef(symbol):
                define(symbol, node)
                module.symbols |= {f"[{part}]": [node] for part in _registered_as(node)}
            case ast.Assign([ast.Name(symbol)], value) | ast.AnnAssign(ast.Name(symbol), _, ast.expr() as value):
                if symbol != TABLES.get(name) or not isinstance(value, ast.Dict):
                    define(symbol, value)
                    continue
                for key, entry in zip(value.keys, value.values, strict=True):
                    define(f"[{str(key.value).lower()}]" if isinstance(key, ast.Constant) else symbol, entry)
            case ast.TypeAlias():
                pass
            case _:
                define(_ON_IMPORT, node)
    return module


def _registered_as(node: ast.FunctionDef | ast.ClassDef) -> Iterator[str]:
    for decorator in node.decorator_list:
        match decorator:
            case ast.Call(ast.Name("attention" | "block" | "box_loss"), [ast.Constant(str(name))]):
                yield name


def _bare(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            body = node.body[1:] if ast.get_docstring(node) else node.body
            node.body = [each for each in body if getattr(each, "name", "") not in _NOT_RUN_IN_JOBS]
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.AnnAssign):
            node.annotation = ast.Constant(...)
    return tree
