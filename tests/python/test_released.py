"""What release 0.1 stored and offered still works."""

import contextlib
import inspect
import shutil
import subprocess

import numpy as np

import tallix
from daemons import COMMAND, ROOT, daemon

RELEASE = ROOT / "tests/released/0.1"


def test_a_stored_pytree_opens(tmp_path):
    subprocess.run([*COMMAND, "cluster", "init", tmp_path], check=True)
    with contextlib.ExitStack() as stack:
        for party in ("party0", "party1", "party2"):
            shutil.copytree(RELEASE / f"aby3/{party}-store", tmp_path / f"{party}-store")
            stack.enter_context(daemon(tmp_path / f"{party}.toml"))
        tree = tallix.connect(tmp_path / "owner.toml").get("tree")
    counts = tree["counts"]
    (flags, nothing) = tree["rest"]
    assert (counts.dtype, counts.tolist(), flags.tolist(), nothing) == (np.int8, [-7, 120], [True, False], None)


def test_every_name_and_parameter_is_still_there():
    for line in (RELEASE / "python.txt").read_text().splitlines():
        path, _, parameters = line.partition(":")
        member = tallix
        for name in path.split("."):
            member = getattr(member, name)
        if wanted := parameters.split():
            assert list(inspect.signature(member).parameters)[: len(wanted)] == wanted, path
