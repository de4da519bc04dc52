"""Linear algebra, complex numbers, special functions and indices, as each supported JAX spells them."""

import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy import linalg, special, stats

import tallix
from daemons import COMMAND

RNG = np.random.default_rng(0)
BOTH = pytest.mark.parametrize("numbers", ["fixed", "float"])


def normal(*shape):
    return np.float32(RNG.standard_normal(shape))


def complex_normal(*shape):
    return normal(*shape) + 1j * normal(*shape)


def assert_agrees(function, *arguments, tolerance=3e-4, **options):
    """Relative to each result's largest element."""
    results = tallix.jit(function, **options)(*arguments)
    plain = map(np.asarray, jax.tree.leaves(jax.jit(function)(*arguments)))
    for got, expected in zip(jax.tree.leaves(results), plain, strict=True):
        assert got.dtype == expected.dtype
        size = np.max(np.abs(expected), initial=0, where=np.isfinite(expected))
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * max(size, 0.1))


def solutions(a, b):
    return jnp.linalg.solve(a, b), jnp.linalg.inv(a), jnp.linalg.det(a)


@BOTH
def test_systems_need_no_flag(numbers):
    assert_agrees(solutions, normal(2, 4, 4) + np.eye(4)[::-1] * 3, normal(2, 4, 1), numbers=numbers)


def test_a_users_own_secret_index_still_needs_the_flag():
    with pytest.raises(tallix.ProgramError, match='rules="extended"'):
        tallix.jit(lambda a, i: lax.dynamic_slice(jnp.linalg.inv(a), (i, i), (1, 1)))(normal(3, 3), 1)


@BOTH
@pytest.mark.parametrize("shape", [(2, 5, 3), (3, 4)])
def test_qr_has_lapacks_signs(numbers, shape):
    assert_agrees(lambda x: (jnp.linalg.qr(x), jnp.linalg.qr(x, "complete")), normal(*shape), numbers=numbers)


def test_qr_of_columns_in_different_units_and_of_zeros():
    assert_agrees(jnp.linalg.qr, normal(6, 4) * np.float32([3e5, 1, 0, 2e3]))


def eigh(x):
    values, vectors = jnp.linalg.eigh(x)
    return values, (vectors * values[..., None, :]) @ vectors.mT, vectors.mT @ vectors


def svd(x):
    u, s, vt = jnp.linalg.svd(x)
    count = s.shape[-1]
    return s, (u[..., :count] * s[..., None, :]) @ vt[..., :count, :], u.mT @ u, vt @ vt.mT


# The squares of the first leave the range, and the last two are singular.
HARD = np.stack([normal(5, 5) * 1e6, normal(5, 5) / 20, np.ones((5, 5), np.float32), np.zeros((5, 5), np.float32)])


@pytest.mark.parametrize("function", [eigh, svd])
def test_decompositions_hold_at_any_scale_and_rank(function):
    results = tallix.jit(function)(HARD)
    for got, expected in zip(results, jax.jit(function)(HARD), strict=True):
        for one, wanted in zip(got, expected, strict=True):
            np.testing.assert_allclose(one, wanted, atol=3e-4 * np.abs(wanted).max() + 1e-5)


@BOTH
def test_decompositions_of_any_shape(numbers):
    def each(square, wide, one):
        return eigh(square), svd(wide), svd(one), jnp.linalg.svd(wide.T, compute_uv=False)

    assert_agrees(each, normal(4, 4), normal(2, 3), normal(1, 1), numbers=numbers)


def test_least_squares_on_columns_in_different_units():
    x = np.float32(normal(200, 3) * [0, 2e4, 10] + [1, 5e4, 40])
    y = x @ np.float32([3, 1e-3, 0.5])
    assert_agrees(lambda x, y: x @ jnp.linalg.lstsq(x, y, rcond=1e-4)[0], x, y, tolerance=2e-2)


def test_least_squares():
    assert_agrees(lambda x, y: (jnp.linalg.lstsq(x, y)[0], jnp.linalg.pinv(x)), normal(9, 3), normal(9))


@pytest.mark.parametrize("size", [0.01, 1, 4])
def test_matrix_exponentials_need_no_flag(size):
    skew = normal(3, 3) * size
    assert_agrees(lambda a, b: (linalg.expm(a), linalg.expm(b)), skew - skew.T, normal(2, 3, 3) * min(size, 2))


def test_jaxs_own_coefficients_are_not_taken_for_a_users_data(user):
    np.testing.assert_allclose(user.jit(linalg.expm)(np.zeros((2, 2))), np.eye(2), atol=1e-4)


def test_a_users_guard_round_the_exponential_stays():
    def guarded(a):
        return lax.select(a == 2, jnp.full_like(a, jnp.nan), linalg.expm(a))

    assert_agrees(guarded, np.float32([[1, 2], [2, 1]]))


def test_decompositions_of_nothing():
    assert_agrees(lambda x, y: (eigh(x), svd(x), eigh(y)), normal(0, 4, 4), normal(0, 0))


def test_what_only_resembles_the_exponential_is_left_as_it_is():
    assert_agrees(lambda a: linalg.expm(a, max_squarings=1), normal(3, 3) * 9, numbers="float", rules="extended")


@BOTH
def test_complex_arguments_and_results(numbers):
    def each(z, w, i):
        moved = z[i], z.at[i].add(w[i]), jnp.cumsum(z), jnp.sort(z), jnp.where(z == w, 1j, z).prod()
        return z * w, z / w, abs(z), jnp.angle(z), z @ w, z**2, moved, lax.scan(lambda c, x: (c * x, c), 1j, z)

    assert_agrees(each, complex_normal(5), complex_normal(5), np.int32([3, 0, 3]), numbers=numbers)


@BOTH
def test_lengths_far_from_one(numbers):
    z = np.complex64([3e4 + 4e4j, 2e4, 1e-3 + 1e-3j, 1e-4j])
    lengths = tallix.jit(lambda z: (jnp.abs(z), jnp.hypot(z.real, z.imag)), numbers=numbers)(z)
    np.testing.assert_allclose(lengths, [np.abs(z)] * 2, rtol=2e-5, atol=1e-5)
    assert_agrees(jax.grad(lambda x, y: jnp.hypot(x, y).sum()), z.real[:2], z.imag[:2], numbers=numbers)


def test_branch_cuts():
    assert_agrees(lambda z: (jnp.arctanh(z), jnp.log(z), jnp.sqrt(z)), np.complex64([2, -2]))


def test_complex_functions():
    names = "sqrt exp expm1 log log1p sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh sign"
    assert_agrees(lambda z: [getattr(jnp, name)(z) for name in names.split()] + [z**z], complex_normal(20))


# Short, split in two, and a long prime.
@pytest.mark.parametrize("length", [1, 6, 7, 210, 521])
def test_fourier_transforms(length):
    def each(z):
        return jnp.fft.fft(z), jnp.fft.ifft(z), jnp.fft.rfft2(z.real), jnp.fft.irfft2(z, (3, length))

    assert_agrees(each, complex_normal(3, length))


def test_complex_values_are_stored_as_such(owner):
    z = complex_normal(3)
    owner.put("spectrum", {"z": z})
    squares = owner.jit(lambda tree: tree["z"] ** 2, keep="squares")(owner.ref("spectrum"))
    np.testing.assert_allclose(owner.get(owner.ref(squares.name)), z**2, atol=1e-4)


@pytest.mark.parametrize("form", ["stablehlo", "hlo"])
def test_the_command_reads_and_writes_complex_files(tmp_path, form):
    def each(z):
        return jnp.fft.fft(z * np.complex64([1j, 2, 3 - 1j])) + 0.5j, special.gammainc(2.0, abs(z))

    z = np.asfortranarray(complex_normal(2, 3))
    (tmp_path / "program").write_text(jax.jit(each).lower(z).as_text(form))
    np.save(tmp_path / "z.npy", z.astype(">c16"))
    subprocess.run([*COMMAND, "run", "program", "--input=arg0=z.npy", "--output=out.npz"], cwd=tmp_path, check=True)
    for got, expected in zip(np.load(tmp_path / "out.npz").values(), each(z), strict=True):
        assert got.dtype == expected.dtype
        np.testing.assert_allclose(got, expected, atol=3e-4)


def test_what_has_no_fixed_schedule_is_refused_with_the_reason():
    with pytest.raises(tallix.ProgramError, match="not symmetric.*depends on the data"):
        tallix.jit(jnp.linalg.eigvals)(normal(3, 3))


SHAPES = np.float32([0.05, 0.5, 1, 1, 3, 12, 40, 40, 2, 2, -1])
POINTS = np.float32([0.3, 2, 1, 0.01, 9, 11, 38, 55, 0, 300, 1])


@BOTH
def test_incomplete_gamma_and_beta(numbers):
    def each(a, x):
        gammas = (
            special.gammainc(a, x),
            special.gammaincc(a, x),
            special.gammaincc(1.0, x),
            special.gammainc(x[4], x[4]),
        )
        return gammas, special.betainc(a, a[::-1] + 2, x / (x + 4))

    assert_agrees(each, SHAPES, POINTS, numbers=numbers, tolerance=1e-3)


def test_p_values_of_one_element_and_at_the_ends():
    assert_agrees(lambda x: stats.chi2.sf(x, 3), np.float32([2]))
    ends = np.float32([[0.1, 50], [1, 0.5], [0, 1]])
    assert_agrees(lambda a, b, x: (special.betainc(a, b, x), special.gammaincc(a, x)), *ends)


def test_p_values_take_few_rounds():
    assert tallix.jit(special.betainc).explain(SHAPES, SHAPES, POINTS)["rounds"] < 300


def test_small_p_values_keep_their_digits_with_floats():
    statistics = np.float32([0.1, 30, 120, 2100])
    freedom = np.float32([1, 2, 10, 2000])
    got = tallix.jit(stats.chi2.sf, numbers="float")(statistics, freedom)
    np.testing.assert_allclose(got, stats.chi2.sf(statistics, freedom), rtol=2e-3)


def test_far_normal_tails_and_zeta():
    def each(z, x):
        return stats.norm.logcdf(z), special.zeta(x + 1, x), special.polygamma(jnp.arange(4), x)

    assert_agrees(each, np.float32([-12, -9, -5.5, -1, 0, 2, 7]), np.float32([0.6, 1, 2.5, 7]), tolerance=1e-4)


def bytes_of(function, *shapes):
    """On a link with no latency, where none are spent to save rounds."""
    like = (jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes)
    return tallix.jit(function).explain(*like, latency_ms=0)["bytes"]


def test_jaxs_spellings_of_searches_and_selections_are_known():
    rows = (20_000,)
    one_sort = bytes_of(jnp.argsort, rows)
    assert bytes_of(jnp.searchsorted, rows, rows) < 3 * one_sort
    assert bytes_of(lambda x: jnp.searchsorted(jnp.linspace(0, 1, 50), x, "right"), rows) < 1.5 * one_sort
    assert bytes_of(lambda key, x: x[jnp.argsort(key, descending=True)], rows, rows) < 1.3 * one_sort
    assert bytes_of(lambda x: lax.top_k(x, 5), rows) < one_sort / 5
    assert bytes_of(lambda x: jnp.argsort(x)[::-1][:5], rows) < one_sort / 5


@BOTH
def test_searches_and_scatters_among_special_values(numbers):
    def each(x, queries, at):
        table = jnp.where(x > 1.5, jnp.nan, jnp.where(x < -1.5, -jnp.inf, x))
        found = [jnp.searchsorted(own, queries, side) for own in (table, jnp.sort(table)) for side in ("left", "right")]
        return found, table[at], jax.ops.segment_sum(table, at, 700), jax.ops.segment_max(table, at, 700)

    grid = np.round(normal(2, 900) * 8) / 8
    assert_agrees(each, *grid, np.int32(RNG.integers(-5, 905, 900)), numbers=numbers, tolerance=1e-6)
