import subprocess
import sys
import time

import pytest

import tallix

COMMAND = [sys.executable, "-m", "tallix"]


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The folder of a running cluster."""
    folder = tmp_path_factory.mktemp("cluster")
    subprocess.run([*COMMAND, "cluster", "init", folder], check=True)
    log = folder / "up.log"
    with log.open("w") as output, subprocess.Popen([*COMMAND, "cluster", "up", folder], stderr=output) as daemons:
        try:
            wait_until(lambda: "the cluster is up" in log.read_text())
            yield folder
        finally:
            daemons.terminate()


@pytest.fixture
def owner(cluster):
    return tallix.connect(cluster / "owner.toml")


@pytest.fixture
def user(cluster):
    return tallix.connect(cluster / "user.toml")
