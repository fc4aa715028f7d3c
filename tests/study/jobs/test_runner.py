import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from helpers.datasets import field, run, write
from helpers.processes import JOBS, assert_all_end, posix_only, wait_for
from helpers.studies import EXAMPLES, OWN, patches

import leafdata
from leafdata.core.recipe import Training
from leafdata.detectors.devices import Device
from leafdata.study.jobs import local

EVAL = [
    sys.executable,
    "-m",
    "leafdata",
    "eval",
    "--device",
    "cpu",
    "--imgsz",
    "64",
    "--batch",
    "4",
    "--out",
    "results",
]
OWN_PARTS = ["--plugin", str(EXAMPLES / "own_parts.py"), "-m", "yolov8n+gate+corners"]
LONGER = [*EVAL, *OWN_PARTS, "--kfold", "2", "--epochs", "10", "--threads", "1"]


def predictions():
    from leafdata.study.jobs.spec import load_predictions

    return {path.parent.name: load_predictions(path)[2].tolist() for path in JOBS.glob("*/predictions-*.npz")}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """The predictions of the longer study, when nothing gets in its way."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("undisturbed"))
        leafdata.ingest(field(photos=24))
        subprocess.run(LONGER, check=True, capture_output=True)
        return Path("field").resolve(), predictions()


@pytest.mark.slow
@posix_only
def test_a_study_that_is_interrupted_killed_and_starved_of_disk_ends_as_if_it_had_not_been(undisturbed):
    import resource

    leafdata.ingest(undisturbed[0])
    with psutil.Popen(LONGER, stderr=subprocess.PIPE, start_new_session=True, text=True) as process:
        first = wait_for(lambda: next(JOBS.glob("*/model/checkpoint.pt"), None))
        family = process.children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        assert (process.wait(30), "Traceback" in process.stderr.read()) == (130, False)
    assert_all_end(family)

    saved = first.stat().st_mtime_ns
    with psutil.Popen(LONGER, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: first.stat().st_mtime_ns != saved)
        family = process.children(recursive=True)
        process.kill()
    assert_all_end(family)

    full = subprocess.run(
        LONGER,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22)),
    )
    assert (full.returncode, "File too large" in full.stderr) == (1, True)

    assert "resumed after epoch" in subprocess.run(LONGER, check=True, capture_output=True, text=True).stderr
    assert predictions() == undisturbed[1]
    assert [*JOBS.rglob("*.partial"), *JOBS.glob("*/data")] == []
    assert "epoch 10: val" in (first.parents[1] / "log.txt").read_text()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it needs a network namespace")
def test_a_ray_cluster_that_loses_a_node_gives_the_local_results(undisturbed):
    pytest.importorskip("ray")
    # Ray probes cloud addresses as it starts, so the cluster gets a network with only loopback.
    apart = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
    if not shutil.which("ip") or subprocess.run([*apart, "true"]).returncode:
        pytest.skip("no network namespace can be made")
    leafdata.ingest(undisturbed[0])
    script = Path(__file__).parents[2] / "two_nodes.py"
    done = subprocess.run([*apart, sys.executable, script, *LONGER], capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "the CPUs of 2 Ray nodes" in done.stderr
    assert "its node was lost, so it will go on from its last checkpoint" in done.stderr
    assert predictions() == undisturbed[1]
    assert any("resumed_after_epoch" in json.loads(path.read_text()) for path in JOBS.glob("*/trained.json"))


@pytest.mark.slow
@posix_only
def test_a_crash_or_a_lack_of_memory_stops_no_other_job_and_is_not_hidden():
    leafdata.ingest(patches("field", range(20)))
    source = "import os\nclass {}:\n    def train(self, context): {}\n    def predict(self, pictures): pass\n"
    write(
        ".",
        {"bad.py": source.format("Killed", "os.kill(os.getpid(), 9)") + source.format("Greedy", "bytearray(2**60)")},
    )
    result = run("eval", "-m", OWN, "-m", "bad.py:Killed", "-m", "bad.py:Greedy", "--imgsz", 96, "--device", "cpu")
    assert result.exit_code == 1
    assert "bad.py:Killed: its process was killed by signal 9" in result.stderr
    assert "bad.py:Greedy: it ran out of memory; lower --batch" in result.stderr
    assert "ColourPatches, by class" in result.stdout


def test_jobs_spread_over_cards_and_share_them_as_memory_allows(monkeypatch):
    class Process:
        def __init__(self, folder, device, threads, store):
            placed.append(device)

        def follow(self, listener):
            listener({"memory": 6e9})

    def admitted(jobs):
        taken = [job for job in jobs if backend.admit(job)]
        for job in taken:
            backend.execute(job, lambda news: None)
        return taken

    monkeypatch.setattr(local, "cores", lambda: 32)
    monkeypatch.setattr(local, "_RAM_BESIDE_A_CARD", 1)
    monkeypatch.setattr(local, "free_memory", lambda device: 24e9)
    monkeypatch.setattr(local, "WorkerProcess", Process)
    placed, backend = (
        [],
        local.LocalBackend([Device("cuda:0", "A"), Device("cuda:1", "B")], Training(batch=32), 10, None),
    )
    jobs = [SimpleNamespace(title=str(number), spec=SimpleNamespace(model="m"), folder=None) for number in range(10)]
    assert admitted(jobs) == jobs[:2]
    assert admitted(jobs[2:]) == jobs[2:6]
    assert placed == ["cuda:0", "cuda:1"] * 3

    assert backend.release(jobs[0], {"error": "", "out_of_memory": True})
    assert not backend.admit(jobs[0])
    assert not any(backend.release(job, {}) for job in (jobs[2], jobs[4]))
    assert admitted([jobs[0], jobs[6]]) == [jobs[0]]
    assert not backend.release(jobs[0], {"error": "", "out_of_memory": True})


def test_a_cluster_that_is_not_there_is_named_at_once():
    from leafdata.report.app.mongo import free_port

    pytest.importorskip("ray")
    leafdata.ingest(field(photos=20))
    assert "Is `ray start --head` running?" in run("eval", "--ray", f"127.0.0.1:{free_port()}").stderr
