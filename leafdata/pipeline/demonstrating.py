"""`leafdata demo`."""

from dataclasses import dataclass
from pathlib import Path

from leafdata.core.errors import LeafdataError
from leafdata.core.files import new_folder
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import load_recipe
from leafdata.core.words import counted
from leafdata.pipeline.augmenting import augment
from leafdata.pipeline.deduping import Deduped, dedupe
from leafdata.pipeline.ingesting import Ingested, ingest
from leafdata.pipeline.inspecting import status
from leafdata.pipeline.splitting import Split, split
from leafdata.pipeline.studying import Evaluation, evaluate
from leafdata.pipeline.synthetic import SOURCES, write_sources
from leafdata.workspace.store import Location, Workspace


@dataclass(frozen=True)
class Demo:
    """The result of each step, and a `notice` that the data is synthetic."""

    notice: str
    workspace: Path
    ingested: Ingested
    deduped: Deduped
    split: Split
    evaluation: Evaluation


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
    ingested = ingest([out / name for name in SOURCES], workspace=folder, progress=progress)
    for source in ingested.sources:
        progress.say(f"Ingested {source.name}: {counted(source.images, 'image')}, {source.format}.")
    deduped = dedupe(workspace=folder, progress=progress)
    progress.say(
        f"Found {deduped.spare_copies} spare copies and {deduped.groups} groups. In the sources' own split, "
        f"{deduped.leak.told()} In the new one, none has."
    )
    parts = split(workspace=folder, ratio=recipe.split.ratio, kfold=recipe.split.kfold, progress=progress)
    progress.say(f"Made {augment(workspace=folder, recipe='demo', progress=progress).variants} variants for training.")
    evaluation = evaluate(
        workspace=folder, recipe="demo", kfold=recipe.split.kfold, ttest=True, out=out, device=device, progress=progress
    )
    return Demo(recipe.description, folder, ingested, deduped, parts, evaluation)
