"""`leafdata demo`."""

from dataclasses import dataclass
from pathlib import Path

from leafdata.core.errors import LeafdataError
from leafdata.core.files import new_folder
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import load_recipe
from leafdata.pipeline.following import Run, run
from leafdata.pipeline.inspecting import status
from leafdata.pipeline.synthetic import SOURCES, write_sources
from leafdata.workspace.store import Location, Workspace


@dataclass(frozen=True)
class Demo(Run):
    """The result of each step, and a `notice` that the data is synthetic."""

    notice: str
    workspace: Path


def demo(
    out: Location = "leafdata-demo",
    *,
    workspace: Location | None = None,
    device: str | None = None,
    progress: Progress = SILENT,
) -> Demo:
    """Draw leaves, save them in three layouts with planted copies, and run the whole job on them.

    `out` receives the sources, the report and, unless another is named, the workspace. A second call reuses them.
    """
    out, recipe = Path(out), load_recipe("demo")
    folder = Path(workspace) if workspace else out / "workspace"
    if Workspace(folder).exists and not set(status(workspace=folder).sources["name"]) <= set(SOURCES):
        raise LeafdataError(f"{folder} holds data of your own, which the demo's must not join. Name another workspace.")
    progress.say(recipe.description)
    if not all((out / name).is_dir() for name in SOURCES):
        with new_folder(out) as partial:
            write_sources(partial)
    done = run("demo", [out / name for name in SOURCES], workspace=folder, out=out, device=device, progress=progress)
    return Demo(**vars(done), notice=recipe.description, workspace=folder)
