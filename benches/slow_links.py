"""Runs daemons behind relays that add a 40 ms round trip and allow 100 Mbit/s: python benches/slow_links.py

It holds `tallix explain` against the measured time, and measures what a second lane adds. It needs the Python package.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tallix
from workloads import TALLIX, best_report, build, prepare, write

ROUND_TRIP_MS = 40
MEGABITS = 100
JOBS = 30
CALLERS = 6


async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """One direction of a link: bytes leave at the rate, and arrive after the delay."""
    loop = asyncio.get_running_loop()
    free_at = 0.0
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            free_at = max(free_at, loop.time()) + len(data) * 8 / (MEGABITS * 1e6)
            loop.call_at(free_at + ROUND_TRIP_MS / 2000, writer.write, data)
    loop.call_at(max(free_at, loop.time()) + ROUND_TRIP_MS / 1999, writer.close)


async def relay(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    except ConnectionError:
        return writer.close()
    await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))


@contextlib.contextmanager
def slow_cluster(folder: Path, lanes: int) -> Iterator[Path]:
    """The client's file. Parties reach each other through relays, and each lane runs one job at a time."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()

    def through_relay(address: re.Match[str]) -> str:
        start = asyncio.start_server(functools.partial(relay, int(address[1])), "127.0.0.1")
        _, port = asyncio.run_coroutine_threadsafe(start, loop).result().sockets[0].getsockname()
        return f'address = "127.0.0.1:{port}"'

    subprocess.run([TALLIX, "cluster", "init", folder, "--lanes", str(lanes)], check=True, capture_output=True)
    for config in folder.glob("party*.toml"):
        relayed = re.sub(r'address = ".*:(\d+)"', through_relay, config.read_text())
        link = f"link = {{ round_trip_ms = {ROUND_TRIP_MS}, megabits = {MEGABITS} }}"
        config.write_text(relayed.replace("[daemon]", f"[daemon]\n{link}") + "[limits]\nrunning_jobs = 1\n")
    with subprocess.Popen([TALLIX, "cluster", "up", folder], stderr=subprocess.DEVNULL) as daemons:
        try:
            while (
                daemons.poll() is None
                and subprocess.run([TALLIX, "cluster", "status", folder], capture_output=True).returncode
            ):
                time.sleep(0.2)
            yield folder / "user.toml"
        finally:
            daemons.terminate()


def compare_with_explain(folder: Path) -> None:
    with slow_cluster(folder / "one", 1) as client:
        for name in ("mlp", "softmax"):
            arguments = write(name, folder)
            link = ["--latency", str(ROUND_TRIP_MS), "--bandwidth", str(MEGABITS), "--json"]
            predicted = json.loads(subprocess.check_output([TALLIX, "explain", arguments[0], *link]))["seconds"]
            measured = best_report([*arguments, "--cluster", client], folder)["seconds"]["execute"]
            print(f"{name}: predicted {predicted:.2f} s, measured {measured:.2f} s ({measured / predicted - 1:+.0%})")


def jobs_per_second(folder: Path, lanes: int) -> float:
    with slow_cluster(folder / f"lanes{lanes}", lanes) as client, ThreadPoolExecutor(CALLERS) as callers:
        program, arrays = prepare("mlp")
        private = tallix.connect(client).jit(program)
        private(*arrays)
        start = time.monotonic()
        list(callers.map(lambda _: private(*arrays), range(JOBS)))
        return JOBS / (time.monotonic() - start)


def main() -> None:
    build()
    with tempfile.TemporaryDirectory() as folder:
        compare_with_explain(Path(folder))
        one, two = (jobs_per_second(Path(folder), lanes) for lanes in (1, 2))
        print(f"mlp jobs a second: {one:.2f} on one lane, {two:.2f} on two ({two / one:.2f} times)")


if __name__ == "__main__":
    main()
