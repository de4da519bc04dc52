"""The README's snippets run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from daemons import ROOT


def snippets(language, page="README.md"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_way():
    done = subprocess.run([sys.executable, "-c", snippets("python")[0]], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == re.search(r"# (\[.*\])", snippets("python")[0])[1]


def test_the_command_line_way():
    script = next(snippet for snippet in snippets("sh") if snippet.startswith("tallix run"))
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=ROOT, env=environment, capture_output=True, text=True, check=True)
    assert re.findall(r"\d", done.stdout) == (ROOT / "examples/digits/jax-predictions.csv").read_text().split()
