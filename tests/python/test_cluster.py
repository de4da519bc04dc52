"""Two clients of real daemons."""

import os
import subprocess
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import tallix
from daemons import COMMAND

PARAMS = {"layers": [(np.eye(2, dtype=np.float32) * 3, 0.5)], "unused": None}
X = np.array([1.0, -2.0], np.float32)


def model(params, x):
    w, b = params["layers"][0]
    return x @ w + b


def test_a_hospital_may_run_only_what_the_vendor_allowed(owner, user):
    weights = owner.put("model/v1", PARAMS)
    with pytest.raises(tallix.RefusedError, match="no value"):
        user.ref("model/v1")
    grant = owner.allow(weights, model, like=(weights, X), client="user", runs=2)

    ref = user.ref("model/v1")
    assert user.jit(model)(ref, X).tolist() == [3.5, -5.5]
    assert [g.runs_left for g in user.grants() if g.id == grant.id] == [1]
    for steal in (lambda: user.get(ref), lambda: user.jit(lambda params: params)(ref), lambda: user.remove(ref)):
        with pytest.raises(tallix.RefusedError):
            steal()
    owner.revoke(grant)
    with pytest.raises(tallix.RefusedError, match="has not allowed"):
        user.jit(model)(ref, X)

    assert owner.get("model/v1")["layers"][0][1] == 0.5
    owner.remove(weights)
    assert "model/v1" not in owner.values()


def test_an_owner_allows_the_reuse_of_a_cache_before_it_exists(owner, user):
    def step(params, cache):
        return cache.sum(), model(params, cache)

    weights = owner.put("model/v2", PARAMS)
    cache = owner.ref("user/cache", like=X)
    for value in (weights, cache):
        owner.allow(value, step, like=(weights, cache), client="user")
    private = user.jit(step, keep=(None, "user/cache"))
    state = X
    for expected in (-1, -2, -5):
        total, state = private(user.ref("model/v2"), state)
        assert total == expected


def test_closed_over_arrays_are_refused_before_anything_is_sent(owner, cluster):
    weights = owner.put("model/v3", PARAMS)
    audit = (cluster / "party0-store/audit.log").read_text()
    with pytest.raises(tallix.ProgramError, match="test_cluster.py.*Pass them as arguments"):
        owner.jit(lambda x: model(PARAMS, x))(X)
    with pytest.raises(tallix.ProgramError, match="public_constants"):
        owner.allow(weights, lambda params: model(params, X), like=(weights,), client="user")
    assert (cluster / "party0-store/audit.log").read_text() == audit
    assert owner.jit(lambda x: model(PARAMS, x), public_constants=True)(X).tolist() == [3.5, -5.5]


def test_a_value_that_the_command_stored_is_a_dict(owner, cluster, tmp_path):
    np.savez(tmp_path / "w.npz", b=X, a=np.float32(2))
    subprocess.run(
        [*COMMAND, "put", "flat", "--input", tmp_path / "w.npz", "--cluster", cluster / "owner.toml"], check=True
    )
    assert owner.jit(lambda w: w["a"] * w["b"])(owner.ref("flat")).tolist() == [2, -4]


def test_a_value_that_the_command_stored_under_argument_names_is_that_pytree(owner, cluster, tmp_path):
    def stored(arrays):
        np.savez(tmp_path / "w.npz", **arrays)
        put = [*COMMAND, "put", "named", "--input", tmp_path / "w.npz", "--cluster", cluster / "owner.toml"]
        subprocess.run(put, check=True)

    stored({"params['dense']['w']": X, "params['b']": np.float32(2)})
    assert owner.jit(lambda p: p["dense"]["w"] * p["b"])(owner.ref("named")).tolist() == [2, -4]
    assert owner.get("named")["b"] == 2
    stored({"params['layers'][0][0]": PARAMS["layers"][0][0], "params['layers'][0][1]": np.float32(0.5)})
    assert owner.jit(model)(owner.ref("named", like=PARAMS), X).tolist() == [3.5, -5.5]


def test_a_cluster_that_is_down_and_a_missing_file(tmp_path):
    with pytest.raises(tallix.ConfigError, match="user.toml"):
        tallix.connect(tmp_path / "user.toml")
    subprocess.run([*COMMAND, "cluster", "init", tmp_path], check=True)
    with pytest.raises(tallix.JobError, match="lost party.: refused"):
        tallix.connect(tmp_path / "user.toml").jit(jnp.negative)(X)


def sockets():
    links = (os.readlink(path) for path in Path("/proc/self/fd").iterdir() if path.exists())
    return {link for link in links if link.startswith("socket:")}


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="it reads /proc")
def test_jobs_use_the_same_connections(cluster, owner):
    # The first call on a thread also opens its runtime's own sockets.
    owner.jit(jnp.negative)(X)
    before = sockets()
    double = tallix.connect(cluster / "owner.toml").jit(lambda x: 2 * x)
    double(X)
    opened = sockets() - before
    assert len(opened) == 3
    assert double(X).tolist() == [2, -4]
    assert sockets() - before == opened


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_leaves_its_parents_connections_alone(owner):
    owner.put("forked", X)
    child = os.fork()
    if child == 0:
        try:
            owner.put("forked", 2 * X)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert owner.get("forked").tolist() == [2, -4]
