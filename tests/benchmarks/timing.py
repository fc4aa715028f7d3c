"""Times whole processes, and prints the tables that the docs show."""

import compileall
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

import leafdata

# As pip leaves it, even where Python is told to write no bytecode.
compileall.compile_dir(Path(leafdata.__file__).parent, quiet=1)


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def then(self, other):
        return Cost(self.seconds + other.seconds, max(self.megabytes, other.megabytes))


def python(*arguments, until=None):
    """The wall time and the peak memory of a Python process, with its workers.

    A server is timed `until` it prints that text, and is then given Ctrl-C.
    """
    with tempfile.NamedTemporaryFile() as log:
        started, peak, ended = time.perf_counter(), 0, []
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        waiter = threading.Thread(target=lambda: (process.wait(), ended.append(time.perf_counter())))
        waiter.start()
        while waiter.is_alive():
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            if until and not ended and until in Path(log.name).read_text():
                ended.append(time.perf_counter())
                process.send_signal(signal.SIGINT)
            waiter.join(min(0.25, 0.02 + (time.perf_counter() - started) / 20))
        if process.returncode:
            raise RuntimeError(f"{arguments} failed:\n{Path(log.name).read_text()[-3000:]}")
    return Cost(ended[0] - started, peak / 2**20)


def cli(*arguments, **options):
    return python("-m", "leafdata", *arguments, **options)


def api(code, **options):
    return python("-c", f"import leafdata; {code}", **options)


def peer(name, *arguments):
    return python(Path(__file__).with_name("peers.py"), name, *arguments)


@contextmanager
def scratch():
    """An empty current folder, so that each run makes its own default workspace."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def best_of(runs, job):
    def once():
        with scratch():
            return job()

    return min(once() for _ in range(runs))


def print_header():
    print("| job | input | CLI | API | peak memory | peer | peer's time | ratio |\n" + "|---" * 8 + "|", flush=True)


def print_row(job, size, by_cli, by_api=None, peer_name="", by_peer=None):
    """The ratio is to the slower of our two ways."""
    costs = list(filter(None, [by_cli, by_api]))
    ours = [f"{cost.seconds:.1f} s" if cost else "" for cost in (by_cli, by_api)]
    ours.append(f"{max(cost.megabytes for cost in costs):,.0f} MB")
    theirs = [f"{by_peer.seconds:.1f} s", f"{by_peer.seconds / max(costs).seconds:.1f}x"] if by_peer else ["", ""]
    print("| " + " | ".join([job, size, *ours, peer_name, *theirs]) + " |", flush=True)


@contextmanager
def mongodb():
    """A server for FiftyOne on loopback, from the `mongod` on PATH."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = [shutil.which("mongod"), "--dbpath", folder, "--bind_ip", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                yield f"mongodb://127.0.0.1:{port}"
            finally:
                server.terminate()
