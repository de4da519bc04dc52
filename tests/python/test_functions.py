"""Functions whose text differs between releases of JAX: a single op in one, and a call or a polynomial in another."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy import special

import tallix

FUNCTIONS = {
    "gelu": (lambda x: jax.nn.gelu(x, approximate=False), -12, 12),
    "gelu's gradient": (jax.grad(lambda x: jax.nn.gelu(x, approximate=False).sum()), -8, 8),
    "polyval": (lambda x: jnp.polyval(x[::200] / 4, x), -4, 4),
    "exp2": (jnp.exp2, -10, 10),
    "log2": (jnp.log2, 0.05, 5000),
    "erf": (special.erf, -9, 9),
    "erfc": (special.erfc, -9, 30),
    "erfinv": (special.erfinv, -0.98, 0.98),
    "ndtr": (special.ndtr, -9, 9),
    "i0e": (special.i0e, -60, 60),
    "i1e": (special.i1e, -60, 60),
    "gammaln": (special.gammaln, 0.1, 80),
    "gamma": (special.gamma, 0.05, 11),
    "gamma below zero": (lambda x: special.gamma(x - jnp.arange(x.size) % 5), -0.9, -0.1),
    "gamma's gradient": (jax.grad(lambda x: special.gamma(x).sum()), 0.2, 9),
    "factorial": (special.factorial, 0, 10),
    "digamma": (special.digamma, 0.3, 80),
}

if hasattr(special, "dawsn"):
    FUNCTIONS["dawsn"] = (special.dawsn, -12, 12)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_accurate(name):
    function, low, high = FUNCTIONS[name]
    # Multiples of 2^-10 are exact in fixed point.
    x = np.round(np.linspace(low, high, 801, dtype=np.float32) * 1024) / 1024
    np.testing.assert_allclose(tallix.jit(function)(x), function(x), rtol=2e-4, atol=2e-4)
