"""A stored tensor stays compact for matrix products, and gives what the same array gives in any op."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
W = RANDOM.normal(size=(70, 66)).astype(np.float32)
X = RANDOM.normal(size=(3, 70)).astype(np.float32)
IDS = np.array([69, 0, 5], np.int32)

USES = {
    "on the right": lambda w, x, ids: x @ w,
    "on the left": lambda w, x, ids: w.T @ x[0],
    "on both sides": lambda w, x, ids: w @ w.T,
    "reshaped": lambda w, x, ids: jnp.einsum("bi,ihd->bhd", x, w.reshape(70, 2, 33)),
    "turned and reshaped": lambda w, x, ids: x @ w.T.reshape(70, 66),
    "as a table": lambda w, x, ids: w[ids] @ w.T,
    "by public indices": lambda w, x, ids: w[2 * jnp.arange(3)],
    "by many indices": lambda w, x, ids: w.reshape(-1)[jnp.arange(3000) + ids[0]],
    "with a public matrix": lambda w, x, ids: jnp.ones((2, 70)) @ w,
    "with an infinity": lambda w, x, ids: jnp.where(ids[:, None] == 0, jnp.inf, x[:, :1]) @ w[:1],
    "in a product and a sum": lambda w, x, ids: (x @ w + w[0], x @ w),
    "in a loop": lambda w, x, ids: jax.lax.fori_loop(0, 3, lambda _, x: jnp.tanh(x @ w @ w.T / 64), x),
    "in a branch": lambda w, x, ids: jax.lax.cond(ids[1] == 0, lambda: w.T, lambda: -w.T),
    "in a convolution": lambda w, x, ids: jax.lax.conv(x.reshape(1, 2, 105), w.reshape(70, 2, 33), (4,), "VALID"),
    "as it is": lambda w, x, ids: w,
}


@pytest.mark.parametrize("use", USES)
def test_a_stored_tensor_works_as_an_input_does(owner, use):
    private = owner.jit(USES[use], rules="extended")
    private(W, X, IDS)
    as_input = private.last_report
    got = private(owner.put("weights/w", W), X, IDS)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-3), got, USES[use](*map(jnp.array, (W, X, IDS))))
    # A stored tensor's bounds are those that its put has proven, which are a bit wider.
    assert private.last_report["bytes"] <= 1.2 * as_input["bytes"]


def test_stored_integers_multiply_exactly(owner):
    w = RANDOM.integers(-128, 128, (70, 5), np.int8)
    x = RANDOM.integers(-128, 128, (2, 70), np.int8)

    def product(w, x):
        return jnp.matmul(x, w, preferred_element_type=jnp.int32), x @ w

    got = owner.jit(product)(owner.put("weights/int8", w), x)
    jax.tree.map(np.testing.assert_array_equal, got, product(w, x))
