"""Runs a leafdata command on a Ray cluster of two nodes, and kills one once both jobs have a checkpoint.

Start it in a network namespace of its own. The nodes work in another folder, so nothing of the workspace is at hand.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from helpers.processes import JOBS, wait_for

ADDRESS = "127.0.0.1:6379"


def start_node(folder, *options):
    ray = Path(sys.executable).with_name("ray")
    command = [
        ray,
        "start",
        "--block",
        "--num-cpus=1",
        "--num-gpus=0",
        "--node-ip-address=127.0.0.1",
        "--object-store-memory=200000000",
    ]
    log = Path(folder, f"node{len(options)}.log")
    with log.open("w") as output:
        node = psutil.Popen(
            [*command, *options], cwd=folder, stdout=output, stderr=output, env=os.environ | {"TMPDIR": folder}
        )
    wait_for(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
    assert node.poll() is None, log.read_text()
    return node


def kill(node):
    with suppress(psutil.Error):
        for process in [node, *node.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
os.environ.update(
    RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32), RAY_USAGE_STATS_ENABLED="0", PYTHONUNBUFFERED="1"
)
with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
    nodes = []
    try:
        nodes.append(start_node(scratch, "--head", "--port=6379", "--include-dashboard=false"))
        nodes.append(start_node(scratch, f"--address={ADDRESS}"))
        with subprocess.Popen([*sys.argv[1:], "--ray", ADDRESS]) as study:
            wait_for(lambda: len(list(JOBS.glob("*/model/checkpoint.pt"))) == 2 or study.poll() is not None)
            kill(nodes[1])
    finally:
        for node in nodes:
            kill(node)
sys.exit(study.returncode)
