"""Daemons that a test starts one by one, so that it can end one."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "tallix"]
ROOT = Path(__file__).parents[2]


def wait_until(holds):
    deadline = time.monotonic() + 600
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def tool(name):
    if not shutil.which(name) and not os.environ.get("TALLIX_REQUIRE_TOOLS"):
        pytest.skip(f"{name} is not installed")
    return name


@contextlib.contextmanager
def daemon(config, prefix=(), role="party"):
    log = config.with_suffix(".log")
    command = [*prefix, *COMMAND, role, "--config", config]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            wait_until(lambda: "listening" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield process
        finally:
            process.kill()
