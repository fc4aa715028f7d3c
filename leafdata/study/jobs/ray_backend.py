"""A Ray cluster as a backend for jobs. It needs no shared file system: each checkpoint comes back to this machine."""

import importlib.util
import logging
import os
import socket
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib.metadata import version
from itertools import batched
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.files import write_bytes
from leafdata.core.progress import Progress
from leafdata.core.words import counted
from leafdata.detectors import registry
from leafdata.detectors.builtin import YoloFile
from leafdata.detectors.tiles import tiles_option
from leafdata.study.jobs.plan import Job
from leafdata.study.jobs.process import Event, Listener
from leafdata.study.jobs.ray_actor import BROUGHT, Files, RayActor

_TRIES = 4
_FILES_AT_ONCE = 200
_SECONDS_BETWEEN_REPORTS = 1


@contextmanager
def connected(address: str, jobs: int, use_gpus: bool, threads: int | None) -> Iterator[RayBackend]:
    if not importlib.util.find_spec("ray"):
        raise LeafdataError('--ray needs an extra, here and on every node. In leafdata\'s folder: pip install ".[ray]"')
    _require_listener(address)
    import ray

    ours = not ray.is_initialized()
    try:
        if ours:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        token = (
            "" if "RAY_AUTH_TOKEN" in os.environ else " If it has a token, set RAY_AUTH_MODE=token and RAY_AUTH_TOKEN."
        )
        raise LeafdataError(
            f"Ray at {address} cannot be joined: {str(error).strip().splitlines()[0]}{token}"
        ) from error
    try:
        yield RayBackend(ray, jobs, use_gpus, threads)
    finally:
        if ours:
            ray.shutdown()


def _require_listener(address: str) -> None:
    """Ray itself would try for minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except ValueError as error:
        raise UsageError(f"--ray {address}: give the head's HOST:PORT, ray://HOST:PORT or auto.") from error
    except OSError as error:
        raise LeafdataError(
            f"Nothing answers at {address}: {error.strerror or error}. Is `ray start --head` running?"
        ) from error


class RayBackend:
    """Each job has a GPU to itself if the cluster has any, and otherwise a share of the cores."""

    def __init__(self, ray: Any, jobs: int, use_gpus: bool, threads: int | None) -> None:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
        with_gpus = [node for node in nodes if use_gpus and node.get("GPU", 0) >= 1]
        if not nodes:
            raise LeafdataError("The Ray cluster has no node with a CPU to offer.")
        if with_gpus:
            self._threads = threads or max(1, min(int(node["CPU"] // node["GPU"]) for node in with_gpus))
            room = sum(min(node["GPU"], node["CPU"] // self._threads) for node in with_gpus)
        else:
            cores = [int(node["CPU"]) for node in nodes]
            self._threads = threads or max(1, min(*cores, sum(cores) // jobs))
            room = sum(each // self._threads for each in cores)
        if not room:
            raise UsageError(f"--threads {threads}: no node of the cluster has that many cores.")
        self._ray, self._device, self.most_at_once = ray, "cuda:0" if with_gpus else "cpu", min(jobs, int(room))
        self._actor = ray.remote(num_cpus=self._threads, num_gpus=int(bool(with_gpus)))(RayActor)
        self.description = f"the {'GPUs' if with_gpus else 'CPUs'} of {counted(len(with_gpus or nodes), 'Ray node')}"
        self._admitted, self._tries, self._stopped = 0, Counter[str](), threading.Event()

    def preparing(self, jobs: Sequence[Job], cache: Path, progress: Progress) -> AbstractContextManager[object]:
        """Nodes share no disk, so each job decodes for itself."""
        return nullcontext()

    def admit(self, job: Job) -> bool:
        fits = self._admitted < self.most_at_once
        self._admitted += fits
        return fits

    def release(self, job: Job, failure: Event) -> str:
        self._admitted -= 1
        self._tries[job.title] += 1
        return str(failure["error"]) if failure.get("node_lost") and self._tries[job.title] < _TRIES else ""

    def execute(self, job: Job, listener: Listener) -> Event:
        actor, errors = self._actor.remote(), self._ray.exceptions
        try:
            return self._follow(actor, job, listener)
        except errors.RayTaskError as error:
            return {"error": f"on its node: {error.cause}"}
        except errors.RayError as error:
            if getattr(error, "actor_init_failed", False):
                return {"error": "its node could not start leafdata, which must be installed on every node"}
            return {"error": "its node was lost", "node_lost": True}
        finally:
            with suppress(errors.RayError):
                self._ray.get(actor.leave.remote(), timeout=5)
            self._ray.kill(actor)

    def _follow(self, actor: Any, job: Job, listener: Listener) -> Event:
        if (theirs := self._answer(actor.version.remote())) != version("leafdata"):
            return {"error": f"its node has leafdata {theirs}, and this machine {version('leafdata')}"}
        for files in _job_files(job):
            self._answer(actor.receive.remote(files))
        self._answer(actor.start.remote(self._device, self._threads))
        while not self._stopped.wait(_SECONDS_BETWEEN_REPORTS):
            events, files, ended = self._answer(actor.report.remote())
            for name, data in files.items():
                write_bytes(job.folder.path / name, data)
            for event in events:
                listener(event)
            if ended is not None:
                return dict(ended)
        return {"error": "stopped"}

    def _answer(self, promise: Any) -> Any:
        """It may wait long for a node, and so keeps an eye on `stop`."""
        while not self._ray.wait([promise], timeout=0.5)[0]:
            if self._stopped.is_set():
                raise LeafdataError("stopped")
        return self._ray.get(promise)

    def stop(self) -> None:
        self._stopped.set()


def _job_files(job: Job) -> Iterator[Files]:
    """The job's folder, then the files that its spec names, and the spec as it reads with those beside it."""
    root, spec = job.folder.path, job.spec
    paths = [
        path
        for path in root.rglob("*")
        if path.is_file() and path != job.folder.lock and not path.name.startswith("predictions-")
    ]
    for some in batched(paths, _FILES_AT_ONCE):
        yield {path.relative_to(root).as_posix(): path.read_bytes() for path in some}
    if (
        not spec.parts
        and isinstance(model := registry.lookup(spec.model), YoloFile)
        and not job.folder.receipt.exists()
    ):
        file = model.path
        yield {f"{BROUGHT}/{file.name}": file.read_bytes()}
        spec = spec.model_copy(update={"model": f"{BROUGHT}/{file.name}{tiles_option(spec.model)}"})
    if weights := spec.pretrained:
        beside = [weights, *weights.parent.glob("config.json")]  # as Hugging Face keeps them
        yield {f"{BROUGHT}/weights/{path.name}": path.read_bytes() for path in beside}
        spec = spec.model_copy(update={"pretrained": Path(BROUGHT, "weights", weights.name)})
    yield {job.folder.spec.name: spec.model_dump_json().encode()}
