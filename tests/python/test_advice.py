"""What the docs and the errors advise is safe, and works."""

import jax.numpy as jnp
import numpy as np
import optax
import pytest

import tallix

RATE = 1e-3


def adam_step(**settings):
    def step(weights, gradients):
        optimiser = optax.adam(RATE, **settings)
        return optimiser.update(gradients, optimiser.init(weights))[0]

    return step


def test_the_documented_format_for_adam_takes_no_wild_step():
    for smallest, settings in [(2e-5, {}), (1e-12, {"eps": 1e-5})]:
        gradients = np.geomspace(smallest, 10, 500, dtype=np.float32)
        private = tallix.jit(adam_step(**settings), ring=128, fraction_bits=48, compare=False)
        expected = adam_step(**settings)(gradients, gradients)
        np.testing.assert_allclose(private(gradients, gradients), expected, atol=RATE / 5)


@pytest.mark.parametrize("smallest", [1e-2, 1e-3, 1e-4, 2e-5])
def test_check_finds_a_format_for_adam(smallest):
    gradients = np.geomspace(smallest, 1, 500, dtype=np.float32)
    assert "pass ring=" in str(tallix.jit(adam_step()).check(gradients, gradients))


def test_a_refusal_never_suggests_publishing_data():
    for function, arguments in [
        (lambda x: jnp.setxor1d(x, x + 1, size=3), (np.arange(3),)),
        (lambda x, labels: x[jnp.argmax(labels)], (np.ones(3), np.arange(3))),
        (lambda shift, x: x[jnp.argmax(x) + shift], (1, np.ones(3))),
    ]:
        with pytest.raises(tallix.ProgramError, match='rules="extended"') as refusal:
            tallix.jit(function)(*arguments)
        assert "public_argnums" not in str(refusal.value)


def test_advice_is_in_pythons_terms_and_a_values_name_is_left_alone():
    name = "pass --rules extended"
    stored = tallix.embedded().put(name, np.ones(3, np.float32), ring=128, fraction_bits=30)
    with pytest.raises(tallix.TallixError, match="ring=128, fraction_bits=30") as refusal:
        tallix.jit(lambda x: x + 1)(stored)
    assert name in str(refusal.value)
