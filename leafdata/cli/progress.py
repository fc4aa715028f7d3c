"""Progress on standard error: live bars on a terminal, and a plain line now and then anywhere else."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from leafdata.cli.output import as_text
from leafdata.core.progress import Progress

_SECONDS_BETWEEN_LINES = 30


class _Lines(Progress):
    def __init__(self, console: Console) -> None:
        self._console = console
        self._began: dict[str, float] = {}
        self._last_line: dict[str, float] = {}

    def say(self, message: str) -> None:
        self._console.print(as_text(message), soft_wrap=True)

    def update(self, task: str, done: float, total: float, detail: str = "") -> None:
        now = time.monotonic()
        # Ever more rarely, so that a job of a day does not fill the log.
        pause = max(_SECONDS_BETWEEN_LINES, (now - self._began.setdefault(task, now)) / 8)
        due = now - self._last_line.setdefault(task, now) > pause
        if (due and done < total) or (done >= total and detail):
            self._last_line[task] = now
            self.say(f"{task}: {detail or f'{done:,.0f} of {total:,.0f}'}")


class _Bars(_Lines):
    def __init__(self, bars: rich.progress.Progress) -> None:
        super().__init__(bars.console)
        self._bars = bars
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._lock = threading.Lock()

    def update(self, task: str, done: float, total: float, detail: str = "") -> None:
        with self._lock:
            if done >= total:
                if task in self._tasks:
                    self._bars.remove_task(self._tasks.pop(task))
                super().update(task, done, total, detail)
                return
            if task not in self._tasks:
                self._tasks[task] = self._bars.add_task(as_text(task).plain, detail="")
            self._bars.update(self._tasks[task], completed=done, total=total, detail=detail or f"{done:,} of {total:,}")


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        yield _Lines(console)
        return
    name, detail = (
        rich.progress.TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[detail]}")
    )
    with rich.progress.Progress(name, rich.progress.BarColumn(12), detail, console=console, transient=True) as bars:
        yield _Bars(bars)
