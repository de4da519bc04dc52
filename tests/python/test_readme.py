"""The README's snippets run as they are written."""

import re
import shlex
import subprocess
import sys

from daemons import COMMAND, ROOT


def snippets(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


def test_the_python_way():
    done = subprocess.run([sys.executable, "-c", snippets("python")[0]], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == re.search(r"# (\[.*\])", snippets("python")[0])[1]


def test_the_command_line_way():
    name, *arguments = shlex.split(snippets("sh")[0])
    done = subprocess.run([*COMMAND, *arguments], cwd=ROOT, capture_output=True, text=True, check=True)
    assert name == "tallix"
    assert re.findall(r"\d", done.stdout) == (ROOT / "examples/digits/jax-predictions.csv").read_text().split()
