"""What every command shares: `--json`, `--debug`, progress, and one message for a failure."""

import functools
import inspect
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from leafdata.core.errors import LIBGL_REMEDY, LeafdataError, UsageError, lacks_libgl

# Options are plain aliases: typer drops, without a word, an option inside a `type` statement.
WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace", "-w", metavar="DIR", help="The workspace; by default LEAFDATA_WORKSPACE or ./leafdata-workspace."
    ),
]

type Command = Callable[..., object]
type Shared = dict[str, tuple[object, object]]  # options by name: each one's annotation and default

_OF_ALL: Shared = {
    "context": (typer.Context, None),
    "as_json": (Annotated[bool, typer.Option("--json", help="Print one JSON document.")], False),
    "debug": (Annotated[bool, typer.Option("--debug", help="Show the traceback of a failure.")], False),
}


class _PlainHelp(TyperCommand):
    """Python's types, such as <bool>, tell a user nothing."""

    def get_params(self, ctx: Any) -> Any:
        for parameter in (parameters := super().get_params(ctx)):
            if getattr(parameter, "is_flag", False):
                parameter.metavar = " "
        return parameters


def command(
    app: typer.Typer, panel: str, name: str | None = None, shared: Shared | None = None
) -> Callable[[Command], Command]:
    """Register a function that takes `progress`, its own options and any `shared`, and returns the result."""

    def register(function: Command) -> Command:
        @functools.wraps(function)
        def run(context: typer.Context, as_json: bool, debug: bool, **options: Any) -> None:
            _run(functools.partial(function, **options), options.get("workspace"), as_json, debug or context.obj)

        _, *own = (each for each in inspect.signature(function).parameters.values() if each.kind != each.VAR_KEYWORD)
        added = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            for key, (annotation, default) in ((shared or {}) | _OF_ALL).items()
        ]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
        return app.command(name, cls=_PlainHelp, rich_help_panel=panel)(run)

    return register


def _run(work: Command, workspace: Path | None, as_json: bool, debug: bool) -> None:
    from leafdata.cli import output
    from leafdata.cli.progress import terminal_progress

    output.tolerate_any_text()
    try:
        # Whatever a library prints must not mix with our result, and its warnings are not for users.
        quiet = warnings.catch_warnings(action=None if debug else "ignore")
        with redirect_stdout(sys.stderr), quiet, terminal_progress() as progress:
            result = work(progress)
        output.show(result, as_json, workspace)
    except BrokenPipeError:
        raise
    except KeyboardInterrupt as error:
        print("Interrupted. The same command goes on from where this one stopped.", file=sys.stderr)
        raise typer.Exit(130) from error
    except Exception as error:
        if partial_result := getattr(error, "result", None):
            output.show(partial_result, as_json, workspace)
        if debug:
            raise
        output.show_error(_explained(error))
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from error


def _explained(error: Exception) -> str:
    if isinstance(error, LeafdataError):
        return str(error)
    if isinstance(error, OSError):
        return f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}."
    if isinstance(error, ImportError) and lacks_libgl(str(error)):
        return f"{error}. {LIBGL_REMEDY}"
    return f"{type(error).__name__}: {error}. This is a fault in leafdata; --debug shows where."


def pairs(texts: list[str] | None, option: str, shape: str) -> dict[str, str]:
    """The values of a repeated `KEY=VALUE` option."""
    parsed = [[side.strip() for side in text.split("=", 1)] for text in texts or ()]
    for text, sides in zip(texts or (), parsed, strict=True):
        if len(sides) != 2 or not all(sides):
            raise UsageError(f"{option} {text}: write it as {shape}.")
    return {sides[0]: sides[1] for sides in parsed}
