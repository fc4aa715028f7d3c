"""Runs a Hypothesis state machine of leafdata's commands. STATEFUL_RUNS sets how many sequences are tried."""

import os
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis.stateful import run_state_machine_as_test


def run_sequences(machine, monkeypatch, *, runs, steps):
    Path("home").mkdir()
    monkeypatch.chdir("home")
    runs = int(os.environ.get("STATEFUL_RUNS", runs))
    chosen = settings(max_examples=runs, stateful_step_count=steps, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(machine, settings=chosen)
