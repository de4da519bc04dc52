"""What a daemon must not lose in a power cut, it syncs."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

import tallix
from daemons import COMMAND, daemon, tool


def test_new_folders_and_each_line_of_the_audit_log_are_synced(tmp_path):
    folder = tmp_path.resolve() / "c"
    calls = tmp_path / "calls"
    subprocess.run([*COMMAND, "cluster", "init", folder], check=True)
    config = folder / "party0.toml"
    config.write_text(config.read_text().replace('"party0-store"', '"new/store"'))

    strace = [tool("strace"), "--follow-forks", "--decode-fds=path", "--trace=fsync,fdatasync", f"--output={calls}"]
    with daemon(config, prefix=strace) as tracer:
        try:
            for _ in range(3):
                with pytest.raises(tallix.TallixError):
                    tallix.connect(folder / "owner.toml").remove("absent")
        finally:
            os.kill(int(Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text()), signal.SIGKILL)
            tracer.wait()

    synced = [Path(path) for path in re.findall(r"sync\(\d+<(.*?)>", calls.read_text())]
    assert {folder, folder / "new", folder / "new/store"} <= set(synced)
    assert synced.count(folder / "new/store/audit.log") >= 3
