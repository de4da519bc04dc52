"""A line of progress for long jobs, in a terminal or a notebook."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

_QUIET_SECONDS = 2.0
_BAR_WIDTH = 30


@contextlib.contextmanager
def progress_line(name: str) -> Iterator[Callable[[int, int, int], None]]:
    start = time.monotonic()
    width = 0
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

    def show(done: int, total: int, rounds: int) -> None:
        nonlocal width
        seconds = time.monotonic() - start
        if is_watched and seconds >= _QUIET_SECONDS:
            bar = ("#" * (_BAR_WIDTH * done // max(total, 1))).ljust(_BAR_WIDTH, ".")
            state = f"[{bar}] {done}/{total} ops, {rounds} rounds" if total else "sharing inputs"
            line = f"{name}: {state}, {seconds:.0f} s".ljust(width)
            width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if width:
            print(f"\r{' ' * width}\r", end="", file=sys.stderr, flush=True)
