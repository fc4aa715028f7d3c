import ast
from pathlib import Path

import leafdata
from leafdata.workspace.database import Database

READERS = {"read", "step"}
PACKAGE = Path(leafdata.__file__).parent


def writes_in(file):
    """Every use of a `database` but to read it, and of a method that only a database has."""
    writers = {name for name in vars(Database) if not name.startswith("_")} - READERS
    return [
        f"{file.relative_to(PACKAGE)}:{node.lineno}"
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Attribute)
        if (getattr(node.value, "id", "") == "database" and node.attr not in READERS)
        or node.attr in writers - {"write", "delete"}
    ]


def test_only_the_workspace_package_writes_to_the_database():
    own = set(PACKAGE.glob("workspace/*.py"))
    assert any(map(writes_in, own))
    assert [place for file in set(PACKAGE.rglob("*.py")) - own for place in writes_in(file)] == []
