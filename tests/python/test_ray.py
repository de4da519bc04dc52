"""Batch inference over two lanes. `ROWS=100000 pytest -s` makes it a load test."""

import contextlib
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import tallix
from daemons import COMMAND, ROOT, daemon, wait_until
from tallix.ray import Predictor


def test_a_short_batch_is_padded_and_a_long_one_is_split(owner, cluster):
    def scale(weight, rows):
        return weight * rows.sum(axis=1)

    weight = owner.put("weight", 2.0)
    owner.allow(weight, scale, like=(weight, np.zeros((4, 2))), client="user")
    predictor = Predictor(cluster / "user.toml", scale, "weight", batch_size=4, column="x")
    for count in (1, 4, 9):
        rows = np.arange(2.0 * count).reshape(count, 2)
        assert predictor({"x": rows})["prediction"].tolist() == (2 * rows.sum(axis=1)).tolist()
    with pytest.raises(tallix.InputError, match="column 'x'"):
        predictor({"y": rows})
    with pytest.raises(tallix.InputError, match="masked"):
        predictor({"x": np.ma.masked_less(rows, 3)})


def test_a_batch_outlasts_the_restart_of_a_party_in_the_only_lane(tmp_path, caplog):
    def scale(weight, rows):
        return weight * rows

    subprocess.run([*COMMAND, "cluster", "init", tmp_path / "c"], check=True)
    with contextlib.ExitStack() as stack:
        daemons = [stack.enter_context(daemon(tmp_path / f"c/party{party}.toml")) for party in range(3)]
        owner = tallix.connect(tmp_path / "c/owner.toml")
        owner.put("weight", 2.0)

        def start(weights="weight", **options):
            return Predictor(tmp_path / "c/owner.toml", scale, weights, batch_size=2, column="x", **options)

        with pytest.raises(tallix.RefusedError):
            start("absent")
        assert "trying again" not in caplog.text

        patient = start()
        hasty = start(retry_seconds=0)
        batch = {"x": np.array([1.0, 3.0])}
        daemons[1].kill()
        daemons[1].wait()
        with pytest.raises(tallix.JobError, match="party1"):
            hasty(batch)
        pool = stack.enter_context(ThreadPoolExecutor())
        results = [pool.submit(patient, batch), pool.submit(lambda: start()(batch))]
        wait_until(lambda: len({record.thread for record in caplog.records if "trying again" in record.message}) == 2)
        stack.enter_context(daemon(tmp_path / "c/party1.toml"))
        assert [result.result()["prediction"].tolist() for result in results] == [[2, 6]] * 2


def test_every_row_comes_out_once_while_a_party_is_killed(tmp_path, monkeypatch):
    ray = pytest.importorskip("ray")
    monkeypatch.syspath_prepend(ROOT / "examples")
    import pyarrow.parquet as pq

    import batch_digits as example

    rows = int(os.environ.get("ROWS", 20_000))
    folder = tmp_path / "cluster"
    subprocess.run([*COMMAND, "cluster", "init", folder, "--lanes", "2"], check=True)
    images = example.write_images(tmp_path / "in.parquet", rows)
    with contextlib.ExitStack() as stack:
        daemons = {path.stem: stack.enter_context(daemon(path)) for path in folder.glob("party*.toml")}
        example.publish(tallix.connect(folder / "owner.toml"))
        example.start_ray()
        stack.callback(ray.shutdown)

        def kill_once_it_has_a_job():
            wait_until(lambda: '"action":"run"' in (folder / "party1-lane2-store/audit.log").read_text())
            daemons["party1-lane2"].kill()

        killed = stack.enter_context(ThreadPoolExecutor()).submit(kill_once_it_has_a_job)
        start = time.monotonic()
        example.predict(folder / "user.toml", tmp_path / "in.parquet", tmp_path / "out", workers=2)
        print(f"{rows / (time.monotonic() - start):,.0f} rows a second")
        killed.result()

    table = pq.read_table(tmp_path / "out").sort_by("id")
    assert table["id"].to_pylist() == list(range(rows))
    assert (table["digit"].to_numpy() == jax.jit(example.classify)(example.load_weights(), images)).all()
