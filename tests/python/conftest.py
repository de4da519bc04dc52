import contextlib
import subprocess

import pytest

import tallix
from daemons import COMMAND, daemon

FURTHER_CLIENTS = ["north", "south", "east", "analyst"]


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The folder of a running cluster."""
    folder = tmp_path_factory.mktemp("cluster")
    further = [f"--client={name}" for name in FURTHER_CLIENTS]
    subprocess.run([*COMMAND, "cluster", "init", folder, *further], check=True)
    with contextlib.ExitStack() as stack:
        for party in range(3):
            stack.enter_context(daemon(folder / f"party{party}.toml"))
        yield folder


@pytest.fixture
def owner(cluster):
    return tallix.connect(cluster / "owner.toml")


@pytest.fixture
def user(cluster):
    return tallix.connect(cluster / "user.toml")


@pytest.fixture
def clients(cluster):
    return [tallix.connect(cluster / f"{name}.toml") for name in FURTHER_CLIENTS]
