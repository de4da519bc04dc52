"""What a call makes public, and that it is traced as it was made."""

import functools
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tallix

X = np.array([[1.5, -2.0], [4.0, 0.5]], np.float32)
LARGE = np.arange(1000, dtype=np.float32)


def visibilities(private, *args, **kwargs):
    return [argument["visibility"] for argument in private.explain(*args, **kwargs)["arguments"]]


def with_default(x, y, steps=3):
    return x * y * steps


def with_keyword(x, y, *, steps=3):
    return x * y * steps


def with_rest(x, y, *rest):
    return x * y + sum(rest)


def hidden(*args, **kwargs):
    return with_default(*args, **kwargs)


@pytest.mark.parametrize("option", ["public_argnums", "static_argnums"])
@pytest.mark.parametrize("function", [with_default, with_keyword, with_rest, hidden, lambda *args: with_default(*args)])
def test_counting_from_the_end_is_refused_where_it_could_pick_a_secret(function, option):
    with pytest.raises(tallix.ConfigError, match=f"{option}=-1 is ambiguous"):
        tallix.jit(function, **{option: -1})(X, 0.5)


def test_counting_from_the_end_works_where_there_is_one_end():
    last_is_public = ["secret", "secret", "public"]
    assert visibilities(tallix.jit(with_default, public_argnums=-1), X, X, 2) == last_is_public
    assert visibilities(tallix.jit(with_default, public_argnums=-1), X, steps=2, y=X) == last_is_public
    assert visibilities(tallix.jit(with_rest, public_argnums=-1), X, X, X) == last_is_public


def test_positions_that_can_be_read_only_once_hold_for_every_call():
    private = tallix.jit(with_default, public_argnums=iter([np.int64(1)]))
    assert [visibilities(private, x, x) for x in (X, X[0])] == [["secret", "public"]] * 2


def test_a_decorator_that_adds_a_parameter_makes_no_other_argument_static():
    def power(x, n=2):
        return x**n

    @functools.wraps(power)
    def scaled(factor, *args, **kwargs):
        return factor * power(*args, **kwargs)

    assert visibilities(tallix.jit(scaled, static_argnames="n"), 1.5, 7.25) == ["secret", "secret"]
    assert visibilities(tallix.jit(scaled, static_argnames="n"), 1.5, 7.25, n=3) == ["secret", "secret"]


def test_a_decorator_that_shifts_the_parameters_publishes_no_keyword():
    @functools.wraps(with_default)
    def shifted(y, steps):
        return with_default(2.0, y, steps)

    assert visibilities(tallix.jit(shifted, public_argnums=1), y=X, steps=X) == ["secret", "secret"]


def test_a_keyword_stays_a_keyword():
    # vmap maps keywords over their first axis, whatever in_axes says.
    difference = jax.vmap(lambda x, y: x - y, in_axes=1)
    private = tallix.jit(difference)
    assert private(X, y=X).tolist() == (X.T - X).tolist()
    assert private(X, X).tolist() == np.zeros_like(X).tolist()


def test_argnums_cover_a_keyword_after_a_skipped_default():
    def layer(x, rate=0.5, train=False):
        return x * rate if train else x

    assert tallix.jit(layer, static_argnums=2)(X, train=True).tolist() == (X / 2).tolist()
    scaled = tallix.jit(lambda x, y=1.0, z=1.0: x * y * z, public_argnums=2)
    assert visibilities(scaled, X, z=2.0) == ["secret", "public"]
    assert visibilities(scaled, X, y=2.0) == ["secret", "secret"]


def test_static_argnames_cover_positions_and_keywords():
    def shifted(x, times, *, mode):
        return x * len(times) + (mode == "up")

    private = tallix.jit(shifted, static_argnames=("times", "mode"), donate_argnums=0)
    assert private(1.0, "ab", mode="up") == 3
    assert private(1.0, times="abc", mode="flat") == 3
    assert private(1.0, "ab", mode="flat") == 2
    with pytest.raises(tallix.InputError, match="no hash"):
        private(1.0, ["a"], mode="up")


def test_a_change_of_jaxs_configuration_is_traced_anew():
    private = tallix.jit(lambda key, x: x + jax.random.uniform(key, x.shape), public_argnums=0)
    key = jax.random.key(1)
    drawn = []
    for is_partitionable in (True, False):
        with jax.threefry_partitionable(is_partitionable):
            drawn.append(jax.random.uniform(key, X.shape))
            np.testing.assert_allclose(private(key, X), X + drawn[-1], atol=1e-5)
    assert not np.allclose(*drawn)


HOLDERS = {
    "an operand": lambda x: x * X,
    "a result": lambda x: (x, X),
    "in a jit": lambda x: jax.jit(lambda x: x * X)(x),
    "a jit's result": lambda x: jax.jit(lambda: X)() * x,
    "a branch's result": lambda x: lax.cond(True, lambda: X, lambda: x),
    "in a loop": lambda x: lax.map(lambda row: row * X[0], x),
    "large": lambda x: x.sum() * LARGE,
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_held_array_is_warned_of(name):
    with pytest.warns(tallix.PublicConstantWarning, match="Pass them as arguments") as caught:
        tallix.jit(HOLDERS[name])(X)
    assert caught[0].filename == __file__


def test_marked_arrays_of_any_size_are_part_of_the_program():
    gaps = np.array([1.0, np.nan], np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert tallix.jit(lambda x: (x * 2, gaps), public_constants=[gaps])(1.0)[0] == 2
        assert tallix.jit(lambda x: jnp.sort(x * 2.0)[:, 1:])(X).tolist() == [[3], [8]]
        private = tallix.jit(lambda x, n: x * LARGE + n, public_constants=[LARGE], public_argnums=1)
        assert private(2.0, 1.0).tolist() == (2 * LARGE + 1).tolist()
        assert visibilities(private, 2.0, 1.0) == ["secret", "public"]
