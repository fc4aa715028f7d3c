import os
import shutil
import signal
from pathlib import Path

import hypothesis
import psutil
import pytest
from helpers.datasets import field, write
from helpers.studies import MARKUP, MODELS, STUDY

import leafdata
from leafdata.core.offline import switches
from leafdata.study.record import stored_studies

os.environ.update(switches())  # tests also import the libraries themselves
if patience := os.environ.get("HF_HUB_ETAG_TIMEOUT"):  # its client fails on more than 2**31 ms
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(patience), 2_000_000))
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # or threads that spin as they wait slow tests side by side tenfold
# Run in the background, a shell has Ctrl-C ignored, and commands that the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, phases=["generate"]
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    """Every test works in a folder of its own, with the default workspace there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LEAFDATA_WORKSPACE", raising=False)


@pytest.fixture(scope="session")
def real_data():
    if "LEAFDATA_TEST_DATA" not in os.environ:
        pytest.skip("LEAFDATA_TEST_DATA does not name the folder of public datasets")
    return Path(os.environ["LEAFDATA_TEST_DATA"])


@pytest.fixture(scope="session")
def finished_once(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    source = field(root / "field", 24, ("rust", MARKUP.replace("<", "&lt;")))
    rows = "".join(f"IMG_{1000 + number}.jpg,{'north' if number < 9 else 'south'}\n" for number in range(24))
    write(root, {"plots.csv": f"file,plot\n{rows}", "field/README.txt": "Leaves\r\nLicense: CC BY 4.0\r\n"})
    leafdata.ingest(source, workspace=root / "leafdata-workspace", metadata=root / "plots.csv")
    leafdata.augment(workspace=root / "leafdata-workspace")
    leafdata.evaluate(MODELS, workspace=root / "leafdata-workspace", **STUDY | {"out": root / "results"})
    return root


@pytest.fixture
def finished(finished_once):
    """A finished study, moved to this test's folder."""
    shutil.copytree(finished_once, ".", dirs_exist_ok=True)
    leafdata.ingest("field")
    return stored_studies(Path("leafdata-workspace/runs"))[0]


@pytest.fixture
def browser_page():
    """A page in headless Chromium that can reach nothing but files and loopback."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = driver.chromium.launch(executable_path=chromium, args=[only_loopback])
        yield browser.new_page(viewport={"width": 1400, "height": 900})
        browser.close()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A file's tests stay together, since some share a study that takes a minute to make."""
    from xdist.scheduler import LoadFileScheduling

    config.option.loadscopereorder = False
    return LoadFileScheduling(config, log)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture
def capped():
    """Two more gigabytes and two minutes, so that a runaway fails its test and not the machine."""
    if os.name == "nt":  # which has neither limit
        yield
        return
    import resource

    def give_up(*_):
        pytest.fail("it ran for two minutes")

    before, handler = resource.getrlimit(resource.RLIMIT_DATA), signal.signal(signal.SIGALRM, give_up)
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().vms + 2**31, before[1]))
    signal.alarm(120)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, handler)
    resource.setrlimit(resource.RLIMIT_DATA, before)
