"""Classifies a Parquet file of digit images on Ray Data, against a vendor's stored weights, over two lanes."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import ray

import tallix
from digits.train import classify
from tallix.ray import Predictor
from trial import trial_cluster

DIGITS = Path(__file__).with_name("digits")
BATCH = 1024


def load_weights() -> dict[str, np.ndarray]:
    return {name.split("'")[1]: array for name, array in np.load(DIGITS / "weights.npz").items()}


def write_images(path: Path, count: int) -> np.ndarray:
    """The held-out images again and again, each time with a little noise."""
    images = np.resize(np.loadtxt(DIGITS / "images.csv", np.float32, delimiter=","), (count, 64))
    images += np.random.default_rng(0).integers(0, 2, images.shape)
    pq.write_table(pa.table({"id": np.arange(count), "image": list(images)}), path)
    return images


def publish(vendor: tallix.Client) -> None:
    weights = vendor.put("digits", load_weights(), ranges={"*": (-1.5, 1.5)})
    like = (weights, np.zeros((BATCH, 64), np.float32))
    plan = vendor.propose("digits", classify, like=like, ranges={"images": (0, 17)}, runners=["user"])
    vendor.approve(plan.review())


def predict(client_file: Path, source: Path, destination: Path, workers: int) -> None:
    ray.data.read_parquet(str(source), override_num_blocks=4 * workers).map_batches(
        Predictor,
        fn_constructor_args=(client_file,),
        fn_constructor_kwargs={"plan": "digits", "batch_size": BATCH, "column": "image", "output": "digit"},
        batch_size=BATCH,
        compute=ray.data.ActorPoolStrategy(size=workers),
        # A worker mostly waits for the parties.
        num_cpus=0.25,
    ).drop_columns(["image"]).write_parquet(str(destination))


def start_ray() -> None:
    """A Ray cluster on loopback, which reports nothing and whose workers can import this example."""
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", PYTHONPATH=os.pathsep.join(sys.path))
    ray.init(address="local", include_dashboard=False, _node_ip_address="127.0.0.1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    start_ray()
    with tempfile.TemporaryDirectory() as scratch, trial_cluster("--lanes", "2") as cluster:
        source = Path(scratch, "images.parquet")
        destination = Path(scratch, "digits")
        images = write_images(source, rows)
        publish(tallix.connect(cluster / "owner.toml"))
        start = time.monotonic()
        predict(cluster / "user.toml", source, destination, workers=2)
        seconds = time.monotonic() - start
        digits = pq.read_table(destination).sort_by("id")["digit"].to_numpy()
    same = (digits == jax.jit(classify)(load_weights(), images)).sum()
    print(f"{same:,} of {rows:,} digits are plain JAX's; {rows / seconds:,.0f} rows a second")


if __name__ == "__main__":
    main()
